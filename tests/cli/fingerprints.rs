//! The commands that take and give fingerprints.

use crate::support::sandbox::{Sandbox, random_raw};

fn small_index() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .feed("load a.hdx", "5\t0x7\n6\t0x1\n9\t0x3\n2\tffffffffffffffff\n")
        .ok()
        .says("read 4, added 4, replaced 0");
    sandbox
}

#[test]
fn queries_by_radius_by_k_and_by_both() {
    let sandbox = small_index();
    assert_eq!(sandbox.out("query a.hdx 0"), "0\t6\t1\n0\t9\t2\n0\t5\t3\n0\t2\t64\n");
    assert_eq!(sandbox.out("query a.hdx 0 -1 --radius 2"), "0\t6\t1\n0\t9\t2\n1\t2\t0\n");
    assert_eq!(sandbox.out("query a.hdx 18446744073709551615 10 -k 1"), "0\t2\t0\n1\t6\t2\n");
    assert_eq!(
        sandbox.out("query a.hdx 0 -k 3 --radius 1 --json"),
        "{\"query\":0,\"id\":6,\"distance\":1}\n"
    );
    assert_eq!(sandbox.out("query a.hdx ff00 --radius 1"), "");
    assert_eq!(sandbox.feed("query a.hdx -k 1", "name,hash\nx,0x3\n").ok().out, "x\t9\t0\n");
    sandbox.write("queries.u64", [1u64.to_le_bytes(), 7u64.to_le_bytes()].concat());
    assert_eq!(
        sandbox.run("query a.hdx --file queries.u64 -k 1 --explain").ok().says("query 1: plan").out,
        "0\t6\t0\n1\t5\t0\n"
    );
    sandbox.run("query a.hdx nope").fails(2, "nope");
    sandbox.run("query a.hdx 0 --radius 65").fails(2, "64 bits");
}

#[test]
fn pairs_clusters_and_the_histogram() {
    let sandbox = small_index();
    let mut pairs: Vec<_> =
        sandbox.out("pairs a.hdx --radius 1").lines().map(String::from).collect();
    pairs.sort();
    assert_eq!(pairs, ["5\t9\t1", "6\t9\t1"]);
    assert_eq!(sandbox.out("clusters a.hdx --radius 1"), "0\t5\n0\t6\n0\t9\n");
    sandbox.feed("load b.hdx --tables 2", "x\tfffffffffffffffe\n").ok();
    assert_eq!(
        sandbox.out("pairs a.hdx --against b.hdx -r 1 --json"),
        "{\"a\":2,\"b\":\"x\",\"distance\":1}\n"
    );
    sandbox.feed("load wide.hdx", "ab".repeat(16)).ok();
    sandbox.run("pairs a.hdx --against wide.hdx -r 1").fails(1, "128-bit");
    sandbox.run("clusters a.hdx --similarity 0.95").ok().says("radius 13 at 64 bits");
    sandbox.run("pairs a.hdx --radius 30").ok().says("--bits 128");
    sandbox.run("pairs a.hdx").fails(2, "--radius");
    let histogram = sandbox.out("histogram a.hdx");
    assert!(
        histogram.starts_with("0\t0\t1.000\t\n1\t3\t0.999\t██") && histogram.contains("\n61\t1\t"),
        "{histogram}"
    );
}

#[test]
fn rows_without_ids_go_on_after_the_highest_ever_held() {
    let sandbox = small_index();
    sandbox.run("remove a.hdx 9 6 77").ok().says("removed 2 entries; 1 absent");
    sandbox.feed("remove a.hdx", "5\r\n\n2\n").ok();
    sandbox.run("remove a.hdx 007").fails(1, "007");
    sandbox.write("one.txt", "0xa\n0xb\n");
    sandbox.write("two.u64", 12u64.to_le_bytes());
    sandbox.run("load a.hdx one.txt two.u64").ok();
    assert_eq!(sandbox.out("export a.hdx --notation decimal"), "10\t10\n11\t11\n12\t12\n");
    sandbox.feed("load a.hdx", "11,0xff\n").ok().says("read 1, added 0, replaced 1");
    sandbox.feed("load a.hdx", format!("{},0xff\n", u64::MAX)).ok();
    sandbox.run("load a.hdx one.txt").fails(1, "highest id");
}

#[test]
fn a_failed_load_changes_nothing_and_leaves_no_new_file() {
    let sandbox = small_index();
    let before = sandbox.out("export a.hdx");
    sandbox.write("late.txt", "00000000000000ff\n".repeat(5000) + "oops\n");
    sandbox.write("ragged.u64", [0; 9]);
    for index in ["a.hdx", "new.hdx"] {
        sandbox.run(&format!("load {index} late.txt")).fails(1, "late.txt, line 5001: \"oops\"");
        sandbox.run(&format!("load {index} ragged.u64")).fails(1, "multiple of 8");
        sandbox.run(&format!("load {index} absent.txt")).fails(1, "absent.txt");
    }
    sandbox.feed("load a.hdx", "ab".repeat(16)).fails(1, "32 hex digits");
    sandbox.feed("load a.hdx", "x.jpg,0xff").fails(1, "--ids text");
    sandbox.run("load a.hdx --bits 128").fails(1, "64 bits");
    sandbox.run("load new.hdx --tables 9").fails(2, "2 to 8");
    sandbox.run("load late.txt ragged.u64").fails(1, "not a hamdex index");
    sandbox.run("query absent.hdx 0").fails(1, "no such file");
    assert_eq!(sandbox.out("export a.hdx"), before);
    assert_eq!(sandbox.files(), ["a.hdx", "late.txt", "ragged.u64"]);
    sandbox
        .run("load new.hdx late.txt --skip-invalid")
        .ok()
        .says("skipped 1 invalid row")
        .says("line 5001")
        .says("added 5000");
}

#[test]
fn export_then_load_gives_the_same_index() {
    let sandbox = Sandbox::new();
    let ids = ["tab\t", "line\nbreak", "\u{1b}[31m", "back\\slash", " \"quoted\" ", "", "007"];
    for bits in [64, 128, 256] {
        sandbox
            .feed(&format!("load number{bits}.hdx --format raw --bits {bits}"), random_raw(1, 40))
            .ok();
        let record = |(id, digit): (&str, char)| {
            format!(
                "{}\n",
                serde_json::json!({"id": id, "hash": format!("{digit}c").repeat(bits / 8)})
            )
        };
        sandbox
            .feed(
                &format!("load text{bits}.hdx"),
                ids.into_iter().zip('1'..).map(record).collect::<String>(),
            )
            .ok();
        let forms = [
            ("", ""),
            ("--json", ""),
            ("--notation signed", ""),
            ("--format npy", ""),
            ("--format raw", "--format raw --bits"),
        ];
        for (kind, forms) in [("number", &forms[..]), ("text", &forms[..3])] {
            for (position, (written, read)) in forms.iter().enumerate() {
                let exported = sandbox
                    .spawn(&format!("export {kind}{bits}.hdx {written}"))
                    .wait_with_output()
                    .unwrap()
                    .stdout;
                let copy = format!("{kind}{bits}-{position}.hdx");
                let width = if read.is_empty() { String::new() } else { bits.to_string() };
                sandbox.feed(&format!("load {copy} {read} {width}"), exported).ok();
                assert_eq!(
                    sandbox.out(&format!("export {copy}")),
                    sandbox.out(&format!("export {kind}{bits}.hdx"))
                );
                assert_eq!(
                    (&sandbox.info(&copy)["bits"], &sandbox.info(&copy)["ids"]),
                    (&bits.into(), &kind.into())
                );
            }
        }
    }
    let hits = sandbox.out("query text64.hdx 0");
    assert!(
        hits.lines().count() == ids.len()
            && hits.lines().all(|row| row.split('\t').count() == 3 && !row.contains('\u{1b}'))
    );
    assert!(
        hits.contains("\ttab\\t\t")
            && hits.contains("line\\nbreak")
            && hits.contains("back\\\\slash")
    );
}

#[test]
fn check_and_compact() {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx --format raw", random_raw(2, 20_000)).ok();
    sandbox
        .feed("remove a.hdx -", (1000..20_000).map(|id| format!("{id}\n")).collect::<String>())
        .ok();
    sandbox.run("compact a.hdx").ok();
    sandbox.run("check a.hdx").ok().says("1000 entries");
    let mut bytes = std::fs::read(sandbox.path("a.hdx")).unwrap();
    assert!(bytes.len() < 200_000);
    // Some of the full leaves may be free pages.
    let is_full_leaf =
        |page: &&mut [u8]| page[0] == 1 && page[4000..].iter().any(|&byte| byte != 0);
    for page in bytes.chunks_mut(4096).filter(is_full_leaf) {
        page[2000] ^= 1;
    }
    sandbox.write("a.hdx", bytes);
    sandbox.run("check a.hdx").fails(1, "damaged");
    sandbox.run("query a.hdx 0 --verify").fails(1, "damaged");
}

#[test]
fn a_load_warns_of_repeated_ids_and_of_hex_that_may_be_bits() {
    let sandbox = Sandbox::new();
    for (index, ids) in [("n.hdx", ["1", "2"]), ("t.hdx", ["x.jpg", "y.jpg"])] {
        let load = |ids: &[&str]| {
            let rows = String::from_iter(ids.iter().map(|id| format!("{id},0xff\n")));
            sandbox.feed(&format!("load {index}"), format!("id,hash\n{rows}")).ok()
        };
        load(&ids).says("took 1 line for a title, header or frame");
        assert!(!load(&ids).err.contains("repeated"));
        load(&[ids[0], ids[1], ids[0]]).says("1 row repeated an earlier id");
    }
    let bits = "10".repeat(16);
    sandbox.feed("load a.hdx", &bits).ok().says("of 128 bits").says("pass --notation bits");
    sandbox.feed("load b.hdx --notation bits", &bits).ok().says("of 32 bits");
}

#[test]
fn every_line_is_read_or_counted() {
    let sandbox = Sandbox::new();
    let table = "Photos\n file | hash\n------+-----\n a | 95252712af93a816\n(1 row)\n";
    sandbox.feed("load a.hdx", table).ok().says("took 4 lines for a title, header or frame");
    assert_eq!(sandbox.info("a.hdx")["entries"], 1);
}
