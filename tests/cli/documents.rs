//! The commands that take documents.

use serde_json::json;

use crate::support::sandbox::{Sandbox, prose};

fn folder() -> Sandbox {
    let sandbox = Sandbox::new();
    let text = prose(1, 400);
    sandbox.write("docs/a.txt", &text);
    sandbox.write(
        "docs/deep/b.html",
        format!("<html><script>{}</script><p>{text} more</p>", prose(2, 900)),
    );
    sandbox.write("docs/c.txt", prose(3, 400));
    sandbox.write(
        "docs/d.txt",
        Vec::from_iter(
            format!("\u{feff}{}", text.to_uppercase()).encode_utf16().flat_map(u16::to_le_bytes),
        ),
    );
    sandbox.write("docs/.git/e.txt", &text);
    sandbox.write("docs/empty.txt", "");
    sandbox.write("docs/dots.txt", "...");
    sandbox.write("docs/image.png", b"\x89PNG\0\0");
    sandbox.write("docs/latin.txt", b"caf\xe9");
    sandbox
}

#[test]
#[cfg(unix)]
fn dedup_walks_a_folder_and_reports_what_it_skips() {
    let sandbox = folder();
    for recipe in ["word-pairs", "words", "pypi-simhash"] {
        let outcome = sandbox.run(&format!("dedup docs docs/a.txt --recipe {recipe} -s 0.94")).ok();
        let outcome = outcome
            .says("empty.txt: it has no text")
            .says("dots.txt")
            .says("image.png: it is binary")
            .says("latin.txt");
        assert_eq!(outcome.out, "0\tdocs/a.txt\n0\tdocs/d.txt\n0\tdocs/deep/b.html\n");
    }
    assert!(sandbox.out("dedup docs --hidden").contains(".git/e.txt"));
    sandbox.run("dedup absent").fails(1, "absent");
    sandbox.run("dedup docs --output -").fails(2, "--lines");
}

#[test]
fn dedup_writes_a_corpus_back_with_the_first_of_each_group() {
    let sandbox = Sandbox::new();
    let texts =
        [prose(1, 300), prose(2, 300), prose(1, 301), String::new(), String::new(), prose(2, 300)];
    let records = texts.each_ref().map(|text| format!("{}\r\n", json!({"body": text})));
    sandbox.write("corpus.jsonl", records.concat());
    assert_eq!(sandbox.out("dedup corpus.jsonl --text-field body"), "0\t0\n0\t2\n1\t1\n1\t5\n");
    sandbox.run("dedup corpus.jsonl").fails(1, "--text-field");
    sandbox
        .run("dedup corpus.jsonl --text-field body -o corpus.jsonl")
        .ok()
        .says("2 duplicates in 2 groups");
    let kept = [0, 1, 3, 4];
    assert_eq!(
        std::fs::read_to_string(sandbox.path("corpus.jsonl")).unwrap(),
        kept.map(|line| &*records[line]).concat()
    );
    assert_eq!(
        sandbox.feed("dedup --lines -o -", texts.join("\n")).ok().out,
        kept.map(|line| format!("{}\n", texts[line])).concat()
    );
}

#[test]
fn records_count_by_their_content() {
    let sandbox = Sandbox::new();
    let records = "\u{feff}{\"id\":18446744073709551615,\"text\":{\"a\":\"x y\",\"b\":[1,2]}}\n\n\
                   { \"TEXT\" : { \"b\": [1, 2], \"a\": \"x\\u0020y\" }, \"id\": \"two\" }\n\
                   {\"text\":{\"a\":\"x y\",\"b\":[1,3]}}\n";
    let out = sandbox.feed("hash --jsonl", records).ok().out;
    let (ids, fingerprints): (Vec<_>, Vec<_>) =
        out.lines().map(|line| line.split_once('\t').unwrap()).unzip();
    assert_eq!(ids, ["18446744073709551615", "two", "0"]);
    assert!(fingerprints[0] == fingerprints[1] && fingerprints[1] != fingerprints[2]);

    let nested = sandbox
        .feed("hash --text-field a.b --id-field n --json", "{\"n\":3,\"a\":{\"b\":\"x y\"}}")
        .ok()
        .out;
    assert_eq!(nested.replace(":3,", ":\"-\","), sandbox.feed("hash --json", "X, y").ok().out);
    sandbox
        .feed("hash --jsonl", format!("{records}{{\"text\":\n"))
        .fails(1, "standard input, line 5");
    assert_eq!(
        sandbox
            .feed("hash --jsonl --skip-invalid", format!("{records}nope\n"))
            .ok()
            .says("line 5")
            .out,
        out
    );
}

#[test]
fn an_index_uses_its_own_recipe_and_refuses_another() {
    let sandbox = folder();
    sandbox.run("add a.hdx docs --recipe words --language de --bits 128").ok().says("added 4");
    assert_eq!(sandbox.info("a.hdx")["recipe"], "words@1:german");
    assert_eq!(
        sandbox.out("query a.hdx --document docs/c.txt -r 5").replace('\\', "/").replace("//", "/"),
        "docs/c.txt\tdocs/c.txt\t0\n"
    );
    sandbox.feed("add a.hdx --lines", "Katzen\n\nHunde\n").ok();
    assert_eq!(sandbox.out("query a.hdx --text Hund --text Katze -k 1"), "0\t2\t0\n1\t0\t0\n");
    sandbox.run("add a.hdx docs --recipe word-pairs").fails(1, "words@1:german");
    sandbox.run("query a.hdx --text x --recipe words").fails(1, "words@1:english");
    sandbox.run("query a.hdx --text ...").fails(1, "no text");
    sandbox.run("hash docs --recipe pypi-simhash --bits 256").fails(2, "64 or 128");

    sandbox.feed("load kept.hdx", "10e120c0061e220d\n").ok();
    sandbox.run("query kept.hdx --text abcde").fails(1, "--recipe");
    sandbox.run("load kept.hdx --recipe pypi-simhash").ok();
    assert_eq!(sandbox.out("query kept.hdx --text abcde"), "0\t0\t0\n");
}

#[test]
fn documents_are_not_lost_or_merged_in_silence() {
    let sandbox = Sandbox::new();
    let records = "{\"id\":5,\"text\":\"a\"}\n{\"text\":\"b\"}\n{\"id\":6,\"text\":\"c\"}\n";
    sandbox.feed("add a.hdx --jsonl", records).fails(1, "line 3: the id 6");
    sandbox.feed("hash", records).ok().says("--jsonl");
    sandbox.feed("filter a.hdx -r 3", records).ok().says("--jsonl");
    let lines =
        ["one\rtwo\r", "one\ntwo\n"].map(|text| sandbox.feed("hash --lines", text).ok().out);
    assert_eq!(lines[0], lines[1]);
}

#[test]
fn compare_prints_distance_and_similarity() {
    let sandbox = folder();
    assert_eq!(sandbox.out("compare docs/a.txt docs/d.txt"), "0\t1.000\n");
    let unrelated: serde_json::Value =
        serde_json::from_str(&sandbox.out("compare docs/a.txt docs/c.txt --bits 256 --json"))
            .unwrap();
    assert!(
        unrelated["distance"].as_u64() > Some(100) && unrelated["similarity"].as_f64() < Some(0.3)
    );
    sandbox.run("compare docs/a.txt docs/empty.txt").fails(1, "no text");
}

#[test]
fn a_gigabyte_document_is_refused_by_the_limit() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.txt")).unwrap().set_len(1 << 30).unwrap();
    sandbox.run("hash huge.txt").fails(1, "limit of 128 MiB");
    sandbox.run("hash huge.txt --lines").fails(1, "line 1: it is over the limit of 128 MiB");
    sandbox.run("hash .").ok().says("huge.txt: it is over the limit");
}
