//! Several fingerprints, attributes and data, through the command.

use crate::support::sandbox::{HAMDEX, Outcome, Sandbox};

const FRAMES: &str = "\
video,face,time,hash,title
cat,7,100,00000000000000ff,\"A cat, asleep\"
dog,8,-5,00000000000000fe,A dog
cat,7,100,ff00000000000000,
owl,7,300,0f0f0f0f0f0f0f0f,
cat,7,100,00000000000000fc,\"A cat, asleep\"
dog,8,-5,ff00000000000001,A dog
";
const FLAGS: &str = "--multi --attribute face --attribute time";

fn loaded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("frames.csv", FRAMES);
    sandbox.run(&format!("load v.hdx frames.csv {FLAGS} --data title")).ok().says("added 3");
    sandbox
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.replace('\t', " ")).collect()
}

#[test]
fn queries_speak_of_ids() {
    let sandbox = loaded();
    let info = sandbox.info("v.hdx");
    assert_eq!(
        (&info["entries"], &info["fingerprints"], &info["multi"]),
        (&3.into(), &6.into(), &true.into())
    );
    assert_eq!(info["attributes"], serde_json::json!(["face", "time"]));
    let ask = |arguments: &str| lines(&sandbox.out(arguments));
    assert_eq!(
        ask("query v.hdx 00000000000000fe -k 2 --show time --show data"),
        ["0 dog 0 -5 A dog", "0 cat 1 100 A cat, asleep"]
    );
    assert_eq!(
        ask("query v.hdx 00000000000000fe -k 1 --where face!=8 --where time<=100"),
        ["0 cat 1"]
    );
    assert_eq!(
        ask("query v.hdx --id dog -k 1 --json --show face"),
        [r#"{"query":"dog","id":"cat","distance":1,"face":7}"#]
    );
    assert_eq!(ask("query v.hdx --all --radius 3"), ["cat dog 1", "dog cat 1"]);
    assert_eq!(
        ask("query v.hdx 00000000000000ff 00000000000000fc ff00000000000003 --together --radius 1"),
        ["dog 3 1", "cat 2 0"]
    );
    assert_eq!(ask("query v.hdx --id cat --together --radius 1 --show time"), ["dog 3 1 -5"]);
    assert_eq!(ask("pairs v.hdx --radius 3"), ["cat dog 1"]);
    assert_eq!(ask("clusters v.hdx --radius 32 --where face=7"), ["0 cat", "0 owl"]);
    assert!(ask("pairs v.hdx --radius 3 --where face=7").is_empty());
}

#[test]
fn items_survive_every_copy() {
    let sandbox = loaded();
    sandbox.write("more.jsonl", r#"{"id":"raw","fingerprint":"1111111111111111","face":0,"time":-9223372036854775808,"data_base64":"/wAKCQ=="}"#);
    sandbox.out("load v.hdx more.jsonl --data data_base64");
    let exported = sandbox.out("export v.hdx");
    assert_eq!(
        lines(&exported)[..3],
        [
            "id fingerprints face time data_base64",
            "cat 00000000000000ff 7 100 QSBjYXQsIGFzbGVlcA==",
            "cat ff00000000000000 7 100 "
        ]
    );
    for (format, data) in [("tsv", "data_base64"), ("jsonl", "data_base64"), ("parquet", "data")] {
        let bytes = sandbox
            .spawn(&format!("export v.hdx --format {format}"))
            .wait_with_output()
            .unwrap()
            .stdout;
        sandbox.write(&format!("out.{format}"), bytes);
        sandbox.out(&format!("load {format}.hdx out.{format} {FLAGS} --data {data}"));
    }
    for command in ["backup v.hdx backup.hdx", "load new.hdx v.hdx", "compact v.hdx"] {
        sandbox.out(command);
    }
    for name in ["tsv", "jsonl", "parquet", "backup", "new", "v"] {
        assert_eq!(sandbox.out(&format!("export {name}.hdx")), exported, "{name}");
    }
    sandbox.run("query v.hdx 1111111111111111 --show data").fails(1, "--show data_base64");
    assert_eq!(
        sandbox.out("query v.hdx 1111111111111111 -k 1 --show data_base64"),
        "0\traw\t0\t/wAKCQ==\n"
    );
    assert_eq!(
        sandbox
            .spawn("export v.hdx --format npy --where face=8 --fingerprints-only")
            .wait_with_output()
            .unwrap()
            .stdout
            .len(),
        128 + 16
    );
}

#[test]
fn a_table_as_users_save_it_gives_the_same_items() {
    let sandbox = loaded();
    let variants = [
        FRAMES.replace('\n', "\r\n"),
        FRAMES.replace(',', ";").replace("; ", ", "),
        format!(
            "\u{feff}Frames of 2026\n\n{}",
            FRAMES.replace("face,time", "Face,TIME").replace(",100,", ", 100.0 ,")
        ),
    ];
    for (number, variant) in variants.iter().enumerate() {
        sandbox.feed(&format!("load {number}.hdx {FLAGS} --data title"), variant).ok();
        assert_eq!(sandbox.out(&format!("export {number}.hdx")), sandbox.out("export v.hdx"));
    }
}

#[test]
fn remove_and_export_take_conditions() {
    let sandbox = loaded();
    let spaced = sandbox
        .command(HAMDEX)
        .args(["export", "v.hdx", "--where", " time >= 300"])
        .spawn()
        .unwrap();
    assert_eq!(lines(&Outcome::of(spaced).ok().out)[1..], ["owl 0f0f0f0f0f0f0f0f 7 300 "]);
    sandbox.run("remove v.hdx dog owl --where face=7").ok().says("removed 1 entry");
    sandbox.run("remove v.hdx --where time<0").ok().says("removed 1 entry");
    assert_eq!(sandbox.info("v.hdx")["fingerprints"], 3);
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let sandbox = loaded();
    let before = sandbox.out("export v.hdx");
    let rows = [
        (
            "cat,9,100,00000000000000f0,",
            "line 8: rows of one item disagree on \"face\": 7 and then 9",
        ),
        ("cat,7,100,00000000000000f0,A lion", "line 8: rows of one item have different data"),
        ("hen,,100,00000000000000f0,", "line 8: the attribute \"face\" is missing"),
        ("hen,7,9223372036854775808,00000000000000f0,", "line 8: the attribute \"time\" is"),
        ("hen,7,1.5,00000000000000f0,", "not an integer"),
    ];
    for (row, cause) in rows {
        sandbox.write("bad.csv", format!("{FRAMES}{row}\n"));
        sandbox.run("load v.hdx bad.csv --data title").says("bad.csv").fails(1, cause);
        sandbox.run("load v.hdx bad.csv --data title --skip-invalid").ok().says("skipped 1");
    }
    sandbox.write("bare.tsv", "hen\t00000000000000f0\n");
    let refusals = [
        ("load v.hdx bare.tsv", 1, "no column \"face\""),
        ("load v.hdx frames.csv --attribute size", 1, "no attribute \"size\""),
        ("load v.hdx frames.csv --data body", 1, "no column \"body\""),
        ("load n.hdx frames.csv --multi --attribute hash", 1, "frames.csv"),
        ("query v.hdx 00000000000000ff --where size=1", 1, "no attribute \"size\""),
        (
            "query v.hdx 00000000000000ff --radius 0 --where face=0 --show size",
            1,
            "no attribute \"size\"",
        ),
        ("query v.hdx 00000000000000ff --where face=>1", 2, "expected"),
        ("query v.hdx 00000000000000ff --together", 2, "--radius"),
        ("remove v.hdx --where size=1", 1, "no attribute"),
        ("export v.hdx --where size=1", 1, "no attribute"),
        ("remove v.hdx --where time<1.5", 2, "integer"),
    ];
    refusals
        .into_iter()
        .for_each(|(arguments, status, cause)| sandbox.run(arguments).fails(status, cause));
    assert_eq!(sandbox.out("export v.hdx"), before);
    assert!(!sandbox.path("n.hdx").exists());
}
