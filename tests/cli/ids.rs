//! Queries by id, lists of ids, ranges, and loading one index into another.

use crate::support::sandbox::Sandbox;

fn indexes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx", "5\t0x7\n6\t0x1\n9\t0x3\n2\t0xff\n7\t0x3\n").ok();
    let names = [r"C:\new\t.jpg", "tab\t", "x ", "x"];
    let record = |(hash, id)| format!("{}\n", serde_json::json!({"id": id, "hash": hash}));
    sandbox.feed("load t.hdx", names.iter().enumerate().map(record).collect::<String>()).ok();
    sandbox
}

#[test]
fn a_stored_entry_is_left_out_of_its_own_hits() {
    let sandbox = indexes();
    assert_eq!(
        sandbox.out("query a.hdx --id 9 --id 2 -k 2"),
        "9\t7\t0\n9\t5\t1\n2\t5\t5\n2\t7\t6\n"
    );
    assert_eq!(
        sandbox.out("query a.hdx --all -k 1"),
        "2\t5\t5\n5\t7\t1\n6\t7\t1\n7\t9\t0\n9\t7\t0\n"
    );
    assert_eq!(
        sandbox.out("query a.hdx --all -r 0 --json").lines().next(),
        Some(r#"{"query":7,"id":9,"distance":0}"#)
    );
    assert_eq!(
        sandbox.run("query t.hdx --id x -k 1 --explain").ok().says("query x: plan").out,
        "x\ttab\\t\t1\n"
    );
    sandbox.run("query a.hdx --id 8").fails(1, "no entry with the id \"8\"");
    sandbox.run("query a.hdx --id 09").fails(1, "not a plain number");
    sandbox.run("query a.hdx --all 0").fails(2, "cannot be used");
}

#[test]
fn lists_choose_the_ids_before_the_nearest_are_counted() {
    let sandbox = indexes();
    sandbox.write("some.txt", "\u{feff}2\r\n\r\n 5 \r\n404\r\n");
    sandbox.write("none.txt", "");
    assert_eq!(sandbox.out("query a.hdx 0 -k 1 --only some.txt"), "0\t5\t3\n");
    assert_eq!(sandbox.out("query a.hdx ff -k 1 --except some.txt"), "0\t7\t6\n");
    assert_eq!(
        sandbox.feed("query a.hdx --id 9 --only some.txt --except -", "5").ok().out,
        "9\t2\t6\n"
    );
    assert_eq!(sandbox.out("query a.hdx --all -r 1 --only some.txt"), "7\t5\t1\n9\t5\t1\n");
    assert_eq!(sandbox.out("query a.hdx 0 --only none.txt"), "");
    let listed = sandbox.feed("query t.hdx 0 --only -", "C:\\new\\t.jpg\ntab\\t\nx \n").ok().out;
    assert_eq!(listed, "0\tC:\\\\new\\\\t.jpg\t0\n0\ttab\\t\t1\n0\tx \t1\n");
    sandbox.feed("query a.hdx 0 --only -", "5\nid\n").fails(1, "standard input, line 2");
    sandbox.run("query a.hdx --only -").fails(2, "standard input");
    sandbox.run("query a.hdx 0 --only absent.txt").fails(1, "absent.txt");
}

#[test]
fn a_space_belongs_to_an_id_that_is_removed() {
    let sandbox = indexes();
    sandbox.feed("remove t.hdx", "x \n").ok();
    let left = sandbox.out("export t.hdx");
    assert!(left.contains("\nx\t") && !left.contains("x "), "{left}");
}

#[test]
fn a_range_includes_its_start_but_not_its_end() {
    let sandbox = indexes();
    let ids = || sandbox.out("export a.hdx").lines().map(|line| &line[..1]).collect::<String>();
    for (range, removed, left) in
        [("6..6", 0, "25679"), ("6..9", 2, "259"), ("..5", 1, "59"), ("9..", 1, "5")]
    {
        sandbox
            .run(&format!("remove a.hdx --range {range}"))
            .ok()
            .says(&format!("removed {removed} "));
        assert_eq!(ids(), left);
    }
    for range in ["9..1", "5", "1..=9", "a..b", "1..9 5"] {
        sandbox.run(&format!("remove a.hdx --range {range}")).fails(2, "--range");
    }
    sandbox.run("remove t.hdx --range 1..").fails(1, "number ids");
    sandbox.run("check a.hdx").ok().says("1 entry");
}

#[test]
fn a_new_index_takes_after_the_one_that_is_loaded_and_others_must_agree() {
    let sandbox = indexes();
    let wide = |id: &str| format!("{id}\t{}\n", "c3".repeat(18));
    sandbox.feed("load b.hdx --recipe words --tables 5", wide("b")).ok();
    sandbox.feed("load c.hdx --recipe word-pairs", wide("c")).ok();
    sandbox.write("more.tsv", wide("7"));
    sandbox.run("load new.hdx more.tsv b.hdx").ok().says("added 2");
    let new = sandbox.info("new.hdx");
    let old = sandbox.info("b.hdx");
    assert!(["bits", "ids", "recipe", "tables"].iter().all(|fact| new[fact] == old[fact]), "{new}");
    sandbox.run("load new.hdx new.hdx").ok().says("replaced 2");
    sandbox.run("load new.hdx c.hdx").fails(1, "c.hdx was made with the recipe word-pairs@1");
    sandbox.run("load other.hdx b.hdx c.hdx").fails(1, "recipe");
    sandbox.run("load other.hdx b.hdx --recipe word-pairs").fails(1, "recipe");
    sandbox.run("load a.hdx b.hdx").fails(1, "b.hdx holds 144-bit");
    sandbox.run("load a.hdx t.hdx").fails(1, "t.hdx has text ids");
    assert_eq!(sandbox.out("export new.hdx"), wide("7") + &wide("b"));
    assert!(!sandbox.path("other.hdx").exists());

    let old = format!("{}/tests/fixtures/v1/aged-128-text.hdx", env!("CARGO_MANIFEST_DIR"));
    std::fs::copy(old, sandbox.path("old.hdx")).unwrap();
    sandbox.run("load moved.hdx old.hdx").ok();
    assert!(
        sandbox.info("moved.hdx")["format"] == 3
            && sandbox.out("export moved.hdx") == sandbox.out("export old.hdx")
    );
}
