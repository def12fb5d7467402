//! A run says what it understood, and a text is the same in every container.

use serde_json::json;

use crate::corpora::{gzip, lines, read, zstd};
use crate::support::sandbox::{Sandbox, prose};

/// What `hash` makes of the documents, without their ids.
#[track_caller]
fn hashes(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let out = sandbox.out(&format!("hash {arguments} --recipe shingles"));
    out.lines().map(|line| line.split_once('\t').unwrap().1.into()).collect()
}

/// Asserts that `content`, read with these flags, holds exactly these texts.
#[track_caller]
fn assert_holds(name: &str, content: impl AsRef<[u8]>, flags: &str, texts: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox.write("expected", texts.join("\n"));
    assert_eq!(hashes(&sandbox, &format!("{name} {flags}")), hashes(&sandbox, "expected --lines"));
}

#[test]
fn shards_named_json_are_records_if_they_have_the_text_field() {
    let sandbox = Sandbox::new();
    let [a, b, a2, b2] = lines([1, 2, 1, 2]);
    let long = format!("{}\n", json!({"text": prose(3, 30_000)}));
    sandbox.write("c4/0.json.gz", gzip(&format!("{long}{a}{b}")));
    sandbox.write("c4/1.json", &a2);
    sandbox.write("c4/2.json.gz", gzip(&b2));
    sandbox.write("c4/about.json", "{\"name\": \"a corpus\"}\n");
    sandbox.run("dedup c4 -o out/").ok().says("removed 2").says(
        "input: 6 documents from 4 files: 5 from 3 as JSON Lines, 1 from 1 as a whole file; text from \"text\"",
    );
    assert_eq!(["out/1.json", "out/2.json.gz"].map(|name| read(&sandbox, name)), ["", ""]);

    // A folder with a file for each document stays that.
    sandbox.write("each/a.json", &a);
    sandbox.write("each/b.json", &a);
    assert_eq!(sandbox.out("dedup each"), "0\teach/a.json\n0\teach/b.json\n");
}

#[test]
fn many_records_are_never_one_document_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json.gz", gzip("{\"body\": \"one\"}\n{\"body\": \"two\"}\n"));
    sandbox.write("in/b.txt", lines([1, 2]).concat());
    sandbox.write("in/c.json", "[\n {\"text\": \"one\"},\n {\"text\": \"two\"}\n]\n");
    sandbox.write("in/d.csv", "text\none\n");
    (0..3).for_each(|seed| sandbox.write(&format!("in/{seed}.md"), prose(seed, 9)));
    for command in ["dedup in", "hash in", "add a.hdx in"] {
        let outcome = sandbox.run(command).ok().says("8 documents from 7 files");
        outcome
            .says("2 from 1 as a JSON array, 1 from 1 as CSV or TSV, 5 from 5 as whole files")
            .says("a.json.gz has records without the text field")
            .says("b.txt looks like JSON Lines");
    }
}

#[test]
fn the_reference_is_counted_and_its_layout_is_its_own() {
    let sandbox = Sandbox::new();
    let text = "a short question";
    sandbox.write("train.jsonl", format!("{}\n", json!({"n": 1, "text": text, "body": text})));
    sandbox.write("train.csv", format!("text\n{text}\n"));
    sandbox.write("train.txt", format!("{text}\n"));
    sandbox
        .write("test.jsonl", format!("{}\n{{\"text\":\"b\"}}\n", json!({"text": text, "q": text})));
    sandbox.write("test.tsv", format!("q\n{text}\n"));
    sandbox.write("test.txt", format!("{text}\nanother one\n"));
    for (arguments, reference) in [
        ("train.jsonl --against test.txt --lines", "2 documents from 1 file, as lines"),
        (
            "train.jsonl --text-field body --against test.txt --lines",
            "2 documents from 1 file, as lines",
        ),
        ("train.txt --lines --against test.jsonl", "2 documents from 1 file, as JSON Lines"),
        ("train.csv --csv --against test.jsonl", "2 documents from 1 file, as JSON Lines"),
        ("train.jsonl --id-field n --against test.jsonl", "2 documents from 1 file, as JSON Lines"),
        (
            "train.txt --lines --against test.jsonl --against-field q",
            "1 document from 1 file, as JSON",
        ),
        (
            "train.jsonl --jsonl --against test.tsv --against-field q",
            "1 document from 1 file, as CSV",
        ),
    ] {
        let outcome = sandbox.run(&format!("dedup {arguments}")).ok();
        outcome.says("removed 1").says(&format!("reference: {reference}"));
    }
    sandbox
        .run("dedup train.jsonl --against test.jsonl --against-field x")
        .fails(1, "--against-field");

    for flags in ["", "--text-field body"] {
        let outcome = sandbox.run(&format!("dedup train.jsonl {flags} --against test.txt")).ok();
        outcome.says("test.txt is read as one document; pass --lines").says("reference: 1 doc");
    }
    for empty in ["none.jsonl", "none.txt"] {
        sandbox.write(empty, "");
        sandbox
            .run(&format!("dedup train.jsonl --against {empty} -o out.jsonl"))
            .fails(1, "has no document");
    }
    assert!(!sandbox.path("out.jsonl").exists());
}

#[test]
fn formats_that_are_not_read_are_reported_as_what_they_are() {
    let warc = b"WARC/1.0\r\nWARC-Type: conversion\r\n\r\none two\r\n\r\nWARC/1.0\r\n".to_vec();
    for (name, content, kind) in [
        ("a.warc", warc.clone(), "a web archive"),
        ("a.warc.gz", gzip(&String::from_utf8(warc).unwrap()), "a web archive"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("in/{name}"), &content);
        for flags in ["", "--lines", "--jsonl", "--encoding latin1", "-o out.jsonl"] {
            sandbox.run(&format!("dedup in/{name} {flags}")).fails(1, kind);
            sandbox.run(&format!("dedup in {flags}")).fails(1, kind);
        }
        sandbox.write("in/b.jsonl", lines([1, 1]).concat());
        sandbox
            .run("dedup in -o out/")
            .ok()
            .says(kind)
            .says("2 documents from 1 file")
            .says("1 file skipped");
        assert_eq!(std::fs::read(sandbox.path(&format!("out/{name}"))).unwrap(), content);
    }
}

#[test]
fn a_page_is_the_same_in_a_file_a_line_and_a_field() {
    let page = "<!DOCTYPE html><title>no</title><p class=x>One <b>t</b>wo";
    assert_holds("a.jsonl", json!({"text": page}).to_string(), "", &["one two"]);
    assert_holds("a.jsonl", json!({"text": [page, page]}).to_string(), "", &["one two one two"]);
    assert_holds("a.csv", format!("text\n{page}"), "--csv", &["one two"]);
    assert_holds("a.txt", page, "--lines", &["one two"]);
    assert_holds("a.jsonl", r#"{"text": "<p>one</p>"}"#, "", &["p one p"]);
    assert_holds("a.jsonl", r#"{"text": "<p>one</p>"}"#, "--html", &["one"]);
    assert_holds("a.txt", "<p>one</p>", "--html", &["one"]);
    assert_holds(
        "a.csv",
        b"text\n<html><meta charset=utf-8>caf\xe9",
        "--encoding latin1",
        &["café"],
    );
    assert_holds("a.html", b"<meta charset=none><meta charset=latin1>caf\xe9", "", &["café"]);
}

#[test]
fn framesets_and_cdata_do_not_make_different_pages_alike() {
    let sandbox = Sandbox::new();
    for (name, seed) in [("a", 1), ("b", 2)] {
        let fallback = "<noframes><body><p>Your browser does not show frames</p></body></noframes>";
        sandbox.write(
            &format!("in/{name}.html"),
            format!("<frameset><frame src={name}>{fallback}</frameset>"),
        );
        let text =
            format!("<html><h1>A shared heading</h1><p><![CDATA[{}]]></p></html>", prose(seed, 30));
        sandbox.write(&format!("in/{name}.xhtml"), text);
    }
    sandbox.run("dedup in").ok().says("kept 4, removed 0");
    assert_holds("a.xhtml", "<p><![CDATA[a > b <i> c]]> d<!--[CDATA[ e -->", "", &["a b i c d"]);
}

#[test]
fn paths_go_through_lists() {
    let turn = |role, content: &str| json!({"role": role, "content": content});
    let chat = json!({
        "messages": [turn("system", "be brief"), turn("user", "one"), turn("bot", "two"), turn("user", "three")],
        "a.b": "literal", "a": {"b": "nested", "c": [[{"n": 1, "d": "four"}], [{"n": 2, "d": "five"}]]}
    });
    let cell =
        |value: &serde_json::Value| format!("\"{}\"", value.to_string().replace('"', "\"\""));
    let table =
        format!("a,messages,a.b\n{},{},literal\n", cell(&chat["a"]), cell(&chat["messages"]));
    for (path, text) in [
        ("messages.content", "be brief one two three"),
        ("messages[0].content", "be brief"),
        ("Messages[ROLE=user].content", "one three"),
        ("messages[2]", "content two role bot"),
        ("a.b", "literal"),
        ("a.c.d", "four five"),
        ("a.c[1][0].d", "five"),
        ("a.c[n=1.0].d", "four"),
    ] {
        assert_holds("a.jsonl", chat.to_string(), &format!("--text-field {path}"), &[text]);
        assert_holds("a.csv", &table, &format!("--text-field {path}"), &[text]);
    }

    let sandbox = Sandbox::new();
    let prompt = prose(0, 400);
    let chat =
        |seed| json!({"messages": [turn("system", &prompt), turn("user", &prose(seed, 20))]});
    sandbox
        .write("chats.jsonl", String::from_iter((1..=50).map(|seed| format!("{}\n", chat(seed)))));
    let run = |flags| sandbox.run(&format!("dedup chats.jsonl --text-field {flags}"));
    run("messages").ok().says("kept 50,");
    run("messages --loose").ok().says("kept 1,");
    run("messages[role=user].content").ok().says("kept 50,");
    run("messages[role=human].content").fails(1, "no record has a field");
    run("messages --id-field messages.role").fails(1, "several values");
}

#[test]
fn a_quote_does_not_swallow_the_rows_of_a_plain_table() {
    let sandbox = Sandbox::new();
    let plain = "id\ttext\n1\t\"Open the box\n2\tone two\n3\tone two\n4\tsome 5\" nails\n";
    sandbox.write("a.tsv", plain);
    sandbox.run("dedup a.tsv --csv").says("--no-quotes").fails(1, "a.tsv, line 2: a quote opens");
    assert_eq!(
        sandbox.out("dedup a.tsv --csv --no-quotes -o -"),
        plain.replace("3\tone two\n", "")
    );
    sandbox.write("a.tsv", plain.replace(" nails", ""));
    for command in ["dedup", "filter a.hdx -r 3"] {
        let outcome = sandbox.run(&format!("{command} a.tsv --csv")).ok();
        outcome.says("warning: a.tsv, line 2: a quoted cell").says("--no-quotes");
    }
    sandbox.write("a.tsv", plain.replace("5\"", "5"));
    sandbox.run("dedup a.tsv --csv").says("--no-quotes").fails(1, "line 2: a quote is not closed");
}

#[test]
fn tables_as_they_are_really_saved_are_read() {
    let texts = ["one two", "three"];
    assert_holds("a.csv", "\"a\nb\",text,\"c\nd\"\n1,one two,2\n3,three,4\n", "--csv", &texts);
    assert_holds("a.csv", "\"An open title\nid,text\n1,one two\n3,three\n", "--csv", &texts);
    assert_holds("a.tsv", "text\none, two\nthree\n", "--csv", &texts);
    assert_holds("a.csv", "id,text\r1,\"one\ntwo\"\r2,three\r", "--csv", &texts);
    assert_holds("a.jsonl", "{\"text\":\"one two\"}\r{\"text\":\"three\"}", "", &texts);
    assert_holds(
        "a.csv",
        b"id|text\n1|\x83\x7c\x83\x93\n",
        "--csv --encoding shift_jis",
        &["ポン"],
    );
    let kept = Sandbox::new().feed("dedup --csv -o -", "id,text\r1,a\r2,a\r3,b\r").ok().out;
    assert_eq!(kept, "id,text\r1,a\r3,b\r");
}

#[test]
fn padded_gzip_and_every_skippable_frame_of_zstd_are_read() {
    let padded = [gzip("one two\n"), vec![0; 3], gzip("three\n"), vec![0; 100_000]].concat();
    assert_holds("a.gz", padded, "--lines", &["one two", "three"]);
    for first in 0x50..=0x5f {
        let framed = [vec![first, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7], zstd("one two\n")].concat();
        assert_holds("a.zst", framed, "--lines", &["one two"]);
    }
}

#[test]
fn nesting_and_cells_have_limits() {
    let sandbox = Sandbox::new();
    let nested = |depth| format!("{{\"text\": {}\"a\"{}}}\n", "[".repeat(depth), "]".repeat(depth));
    sandbox.feed("hash --jsonl", nested(128)).ok();
    for depth in [129, 10_000_000] {
        sandbox.feed("hash --jsonl", nested(depth)).fails(1, "limit of 128 levels");
    }
    let row = |cells: usize| format!("text{}\n", ",".repeat(cells - 1));
    sandbox.feed("hash --csv", row(250_000).repeat(2)).ok();
    sandbox
        .feed("hash --csv", row(2) + &row(800_000))
        .fails(1, "line 2: it has more than the limit of 250000");
    sandbox.feed("hash --csv", row(800_000)).fails(1, "its header has more than the limit");
}

#[test]
fn a_named_table_needs_only_its_id_field() {
    let table = "key,text\na,one two three\nb,four five six\n";
    assert_holds("a.csv", table, "--id-field key", &["one two three", "four five six"]);
}
