//! A write changes what it names, and pairs that match in several fingerprints.

use crate::support::sandbox::Sandbox;

const VIDEOS: &str = "\
id,hash,owner,state,title
cat,00000000000000ff,7,1,A cat
cat,ff00000000000000,7,1,
dog,00000000ffff0000,8,1,A dog
owl,0f0f0f0f0f0f0f0f,7,1,
";
const CAT: [&str; 2] = ["cat 00000000000000ff 7 1 QSBjYXQ=", "cat ff00000000000000 7 1"];
const DOG: &str = "dog 00000000ffff0000 8 1 QSBkb2c=";
const OWL: &str = "owl 0f0f0f0f0f0f0f0f 7 1";

fn loaded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("videos.csv", VIDEOS);
    sandbox.out("load v.hdx videos.csv --multi --attribute owner --attribute state --data title");
    sandbox
}

/// The rows of an export, without its header.
fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let exported = sandbox.out(&format!("export {arguments}"));
    exported.lines().skip(1).map(|line| line.trim_end().replace('\t', " ")).collect()
}

#[test]
fn update_changes_only_what_it_sets() {
    let sandbox = loaded();
    sandbox.run("update v.hdx cat --set state=2").ok().says("updated 1 entry");
    sandbox.run("update v.hdx --where owner=7 --set owner=1970-01-02").ok().says("updated 2");
    sandbox.feed("update v.hdx --set data=", "dog\n").ok().says("updated 1 entry");
    sandbox.run("update v.hdx dog owl --where owner>8 --set data=Hoo").ok().says("updated 1");
    assert_eq!(
        rows(&sandbox, "v.hdx"),
        [
            "cat 00000000000000ff 86400 2 QSBjYXQ=",
            "cat ff00000000000000 86400 2",
            "dog 00000000ffff0000 8 1",
            "owl 0f0f0f0f0f0f0f0f 86400 1 SG9v",
        ]
    );
}

#[test]
fn a_bad_update_changes_nothing() {
    let sandbox = loaded();
    sandbox.run("update v.hdx cat emu --set state=2").fails(1, "v.hdx has no id \"emu\"");
    sandbox.run("update v.hdx cat --set stat=2").fails(1, "there is no attribute \"stat\"");
    sandbox.run("update v.hdx --where stat=1 --set state=2").fails(1, "no attribute \"stat\"");
    sandbox.run("update v.hdx cat --set state=2,owner=3").fails(2, "repeat --set");
    sandbox.run("update v.hdx cat --set state=2 --set state=3").fails(2, "twice");
    sandbox.run("update v.hdx cat").fails(2, "--set");
    assert_eq!(rows(&sandbox, "v.hdx"), [CAT[0], CAT[1], DOG, OWL]);
}

#[test]
fn a_load_keeps_what_its_file_lacks() {
    let sandbox = loaded();
    sandbox.write("new.csv", "id,hash,state\ncat,1111111111111111,5\n");
    sandbox.run("load v.hdx new.csv").ok().says("no column \"owner\", so each id keeps its value");
    sandbox.write("more.tsv", "cat\t222222222222222a\ndog\t333333333333333b\n");
    sandbox.run("load v.hdx more.tsv --append").ok().says("added 0");
    assert_eq!(
        rows(&sandbox, "v.hdx"),
        [
            "cat 1111111111111111 7 5 QSBjYXQ=",
            "cat 222222222222222a 7 5",
            DOG,
            "dog 333333333333333b 8 1",
            OWL
        ]
    );
}

#[test]
fn empty_data_erases_and_null_does_not() {
    let sandbox = loaded();
    let lines = [
        r#"{"id":"cat","hash":"00000000000000ff","title":""}"#,
        r#"{"id":"dog","hash":"00000000ffff0000","title":null}"#,
    ];
    sandbox.write("titles.jsonl", lines.join("\n"));
    sandbox.out("load v.hdx titles.jsonl --data title");
    assert_eq!(rows(&sandbox, "v.hdx"), ["cat 00000000000000ff 7 1", DOG, OWL]);
}

#[test]
fn an_export_carries_erased_data_in_every_format() {
    for format in ["tsv", "jsonl", "parquet"] {
        let sandbox = loaded();
        sandbox.out("backup v.hdx erased.hdx");
        sandbox.out("update erased.hdx cat --set data=");
        let exported = sandbox.spawn(&format!("export erased.hdx --format {format}"));
        sandbox.feed("load v.hdx", exported.wait_with_output().unwrap().stdout).ok();
        assert_eq!(rows(&sandbox, "v.hdx")[0], "cat 00000000000000ff 7 1", "{format}");
    }
}

#[test]
fn what_a_file_gives_is_never_passed_over() {
    let sandbox = loaded();
    let bare = r#"{"id":"cat","hash":"00000000000000ff"}"#.to_owned() + "\n";
    for (key, value) in [("owner", "9"), ("data_base64", "\"SG9v\"")] {
        let late = format!(r#"{{"id":"dog","hash":"00000000000000fe","{key}":{value}}}"#);
        let cause = format!("line 1001: it has the key {key:?}");
        sandbox.feed("load v.hdx", bare.repeat(1000) + &late).fails(1, &cause);
    }
    sandbox.feed("load v.hdx", "id\tfingerprint\tOwner\ndog\t00000000ffff0000\t9\n").ok();
    sandbox.feed("load v.hdx", "id,hash,Data_Base64\ndog,00000000ffff0000,SG9v\n").ok();
    assert_eq!(rows(&sandbox, "v.hdx --where owner=9"), ["dog 00000000ffff0000 9 1 SG9v"]);
}

#[test]
fn only_a_new_id_needs_all_attributes() {
    let sandbox = loaded();
    sandbox.write("new.csv", "id,hash,state\ncat,1111111111111111,5\nemu,2222222222222222,5\n");
    let cause = "line 3: the attribute \"owner\" is missing, which the new id \"emu\" needs";
    sandbox.run("load v.hdx new.csv").fails(1, cause);
    sandbox.run("load v.hdx new.csv --attribute owner").fails(1, "there is no column \"owner\"");
    sandbox.write("bare.u64", [7; 8]);
    sandbox.run("load v.hdx bare.u64").fails(1, "bare.u64: the attribute \"owner\" is missing");
    assert_eq!(rows(&sandbox, "v.hdx"), [CAT[0], CAT[1], DOG, OWL]);

    sandbox.out("load v.hdx new.csv --attribute owner=9");
    let expected = ["cat 1111111111111111 9 5 QSBjYXQ=", "emu 2222222222222222 9 5"];
    assert_eq!(rows(&sandbox, "v.hdx --where owner=9"), expected);
}

#[test]
fn a_copy_gets_a_further_attribute() {
    let sandbox = loaded();
    sandbox.run("load v.hdx videos.csv --attribute seen=3").fails(1, "hamdex load NEW v.hdx");
    sandbox.out("load new.hdx v.hdx --attribute seen=3");
    assert_eq!(
        sandbox.info("new.hdx")["attributes"],
        serde_json::json!(["owner", "state", "seen"])
    );
    assert_eq!(
        rows(&sandbox, "new.hdx --where owner=7"),
        [
            "cat 00000000000000ff 7 1 3 QSBjYXQ=",
            "cat ff00000000000000 7 1 3",
            "owl 0f0f0f0f0f0f0f0f 7 1 3"
        ]
    );

    sandbox.write("v.tsv", sandbox.out("export v.hdx"));
    sandbox.out("load from-export.hdx v.tsv --attribute seen=3");
    assert_eq!(rows(&sandbox, "from-export.hdx"), rows(&sandbox, "new.hdx"));
}

#[test]
fn appending_needs_a_multi_index() {
    let sandbox = Sandbox::new();
    sandbox.write("one.tsv", "1\t00000000000000ff\n");
    sandbox.out("load plain.hdx one.tsv");
    sandbox.run("load plain.hdx one.tsv --append").fails(1, "--append needs");
    sandbox.out("load new.hdx one.tsv --append");
    sandbox.out("load new.hdx one.tsv --append");
    assert_eq!(sandbox.info("new.hdx")["fingerprints"], 2);
}

#[test]
fn one_shared_frame_joins_no_videos() {
    let sandbox = Sandbox::new();
    let frames = "\
film	0000000000000000,00000000000000ff,ff00000000000000
copy	0000000000000000,00000000000000fe,ff00000000000003
fade	0000000000000000,0000000000000001,0000000000000002
black	0000000000000000,0000000000000000,0000000000000000
";
    sandbox.feed("load v.hdx --multi", frames).ok();
    assert_eq!(sandbox.out("pairs v.hdx --radius 2").lines().count(), 6);
    assert_eq!(sandbox.out("pairs v.hdx --radius 2 --matched 3"), "copy\tfilm\t0\n");
    assert_eq!(sandbox.out("clusters v.hdx --radius 2 --matched 2"), "0\tcopy\n0\tfilm\n");
    assert_eq!(sandbox.out("pairs v.hdx --radius 1 --matched 3"), "");
    sandbox.run("pairs v.hdx --radius 2 --matched 0").fails(2, "--matched");
}
