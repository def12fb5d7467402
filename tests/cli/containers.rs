//! A file of records is read as records, and written back as it was.

use std::io::Read;

use crate::corpora::{gzip, lines};
use crate::support::sandbox::Sandbox;

/// What is kept of a file, which must be the same in a folder, in a file and in place.
#[track_caller]
fn cleaned(name: &str, content: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    let outputs = [
        ("out/".into(), format!("out/{name}")),
        (format!("b-{name}"), format!("b-{name}")),
        (name.into(), name.into()),
    ];
    let [first, second, third] = outputs.map(|(output, file): (String, String)| {
        sandbox.run(&format!("dedup {name} {flags} -o {output}")).ok();
        std::fs::read(sandbox.path(&file)).unwrap()
    });
    assert!(first == second && second == third, "{name}");
    first
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn an_array_loses_only_the_removed_items() {
    let [a, b] = [r#"{"text": "a ], \"b\\", "n": [{}, NaN]}"#, r#"{"text": "上 {c"}"#];
    for [opening, comma, closing] in
        [["[", ",", "]"], [" [\r\n  ", ",\r\n  ", "\r\n]\r\n"], ["[ ", "\n, ", " ]\n"]]
    {
        let array = |items: &[&str]| format!("{opening}{}{closing}", items.join(comma));
        for (items, kept) in [([a, a, b], [a, b]), ([a, b, b], [a, b]), ([b, a, b], [b, a])] {
            assert_eq!(cleaned("a.json", array(&items), ""), array(&kept).as_bytes());
            assert_eq!(cleaned("a.json", utf16(&array(&items)), ""), utf16(&array(&kept)));
        }
        let sandbox = Sandbox::new();
        sandbox.write("1.json", array(&[a, b]));
        sandbox.write("2.json", "[]");
        sandbox.write("3.json", array(&[r#""more""#, b]));
        sandbox.write("held.txt", "a b");
        let kept =
            sandbox.out("dedup 1.json 2.json 3.json --against held.txt -o - --removed gone.json");
        let count = |text: &str| {
            serde_json::from_str::<Vec<serde_json::Value>>(&text.replace("NaN", "0")).unwrap().len()
        };
        assert_eq!((count(&kept), count(&sandbox.read("gone.json"))), (2, 2));
        assert_eq!(sandbox.feed("dedup --jsonl -o -", array(&[b, b])).ok().out, array(&[b]));
    }
    // The second byte of this character is a backslash.
    let item = &b"{\"text\": \"\x95\x5c\"}"[..];
    let kept = cleaned("a.json", [b"[", item, b",", item, b"]"].concat(), "--encoding shift_jis");
    assert_eq!(kept, [b"[", item, b"]"].concat());
}

#[test]
fn a_broken_array_is_an_error_with_its_line() {
    let sandbox = Sandbox::new();
    for (end, cause) in [
        ("", "cut short"),
        (",\n{\"text\": \"b", "cut short"),
        (",\n]", "line 3: its JSON has a comma too many"),
        ("\n{\"text\": \"b\"}]", "line 3: its JSON has a comma too many or too few"),
        ("]\n[{\"text\": \"b\"}]", "goes on after its end"),
        (",\n{\"text\": b}]", "line 3: not a JSON object"),
        (",\n7]", "line 3: not a JSON object"),
    ] {
        sandbox.write("a.json", format!("[\n{{\"text\": \"a\"}}{end}"));
        sandbox.refuses("dedup a.json -o a.json", 1, cause);
    }
}

#[test]
fn objects_that_are_spread_over_lines_are_records_of_a_named_field() {
    let object = |text| format!("{{\n  \"body\": \"{text}\"\n}}\n");
    let kept =
        cleaned("a.json", [object("a"), object("a"), object("b")].concat(), "--text-field body");
    assert_eq!(kept, (object("a") + &object("b")).as_bytes());
}

#[test]
fn a_table_is_known_by_its_name_and_may_lack_a_header() {
    assert_eq!(cleaned("a.csv", "ID;Text\n1;a\n2;a\n", ""), b"ID;Text\n1;a\n");
    assert_eq!(
        cleaned("a.tsv", "1\ta, b, c\n2\ta, b, c\n", "--no-header --text-field 2"),
        b"1\ta, b, c\n"
    );
    assert_eq!(
        cleaned("a.csv", "\n1,\"a\nb\"\n2,a b\n", "--no-header --text-field 2"),
        b"\n1,\"a\nb\"\n"
    );
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.feed("dedup --no-header --text-field 2 --id-field 1", "x;a\ny;a\n").ok().out,
        "0\tx\n0\ty\n"
    );
    sandbox.feed("dedup --no-header", "1,a\n").fails(1, "only [\"1\", \"2\"]");
}

#[test]
fn records_without_the_text_field_give_one_error_that_lists_their_fields() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl", lines([1, 2]).concat());
    sandbox.write("in/b.jsonl", "{\"title\": \"a\", \"body\": \"b\"}\n".repeat(30));
    for input in ["in", "in/b.jsonl"] {
        let outcome = sandbox.run(&format!("dedup {input}"));
        assert_eq!(outcome.err.lines().count(), 1, "{}", outcome.err);
        outcome.fails(
            1,
            "in/b.jsonl: no record has a field \"text\", and the first has [\"body\", \"title\"]",
        );
    }
    sandbox.run("dedup in --skip-invalid").ok().says("kept 32");
}

#[test]
fn xz_and_bzip2_are_read_and_written() {
    let sandbox = Sandbox::new();
    let [a, a2, b] = lines([1, 1, 2]);
    type Codec = fn(Vec<u8>) -> Box<dyn Read>;
    let codecs: [(_, Codec, Codec); 2] = [
        (
            "xz",
            |bytes| Box::new(liblzma::read::XzEncoder::new(std::io::Cursor::new(bytes), 1)),
            |bytes| Box::new(liblzma::read::XzDecoder::new(std::io::Cursor::new(bytes))),
        ),
        (
            "bz2",
            |bytes| {
                Box::new(bzip2::read::BzEncoder::new(
                    std::io::Cursor::new(bytes),
                    bzip2::Compression::fast(),
                ))
            },
            |bytes| Box::new(bzip2::read::BzDecoder::new(std::io::Cursor::new(bytes))),
        ),
    ];
    for (extension, encoder, decoder) in codecs {
        let through = |codec: Codec, bytes: Vec<u8>| {
            let mut out = Vec::new();
            codec(bytes).read_to_end(&mut out).unwrap();
            out
        };
        // Parallel compressors write several streams.
        let packed =
            [through(encoder, a.clone().into()), through(encoder, format!("{a2}{b}").into())]
                .concat();
        let name = format!("a.jsonl.{extension}");
        let expected = format!("{a}{b}");
        assert_eq!(through(decoder, cleaned(&name, &packed, "")), expected.as_bytes());
        assert_eq!(sandbox.feed("dedup --jsonl -o -", &packed).ok().out, expected);
        sandbox.feed("dedup --jsonl -o -", &packed[..packed.len() - 9]).fails(1, "standard input");
        sandbox.feed(&format!("dedup --jsonl -o {name}"), &expected).ok();
        assert_eq!(
            through(decoder, std::fs::read(sandbox.path(&name)).unwrap()),
            expected.as_bytes()
        );
        sandbox
            .feed("load a.hdx", through(encoder, "5\t95252712af93a816\n".into()))
            .ok()
            .says("has 1 entry");
    }
}

#[test]
fn an_output_is_what_its_name_says_or_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.jsonl", lines([1, 1]).concat());
    sandbox.write("in/b.jsonl", lines([2]).concat());
    sandbox.write("a.csv", "id,text\n1,some words\n");
    sandbox.write("a.json", "[{\"text\": \"some words\"}]");
    for (input, output) in [
        ("in", "b.csv"),
        ("in", "b.jsonl.lz4"),
        ("in", "b.zip"),
        ("in", "b.tar.gz"),
        ("in", "b.wet"),
        ("a.csv", "b.jsonl.gz"),
        ("a.csv", "b.tsv"),
        ("a.csv", "b.xlsx"),
        ("a.json", "b.jsonl"),
    ] {
        sandbox.refuses(
            &format!("dedup {input} -o {output}"),
            2,
            "would not hold what its name says",
        );
    }
    sandbox.run("dedup in -o clean --removed gone.v2").ok();
    assert!(sandbox.path("clean/b.jsonl").is_file() && sandbox.path("gone.v2/a.jsonl").is_file());
    sandbox.run("dedup in/a.jsonl -o kept").ok();
    assert!(sandbox.path("kept").is_file());
}

fn warc_record(kind: &str, uri: &str, text: &str) -> String {
    let length = text.len();
    format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {uri}\r\nContent-Length: {length}\r\n\r\n{text}\r\n\r\n"
    )
}

#[test]
fn each_page_of_a_wet_file_is_a_document() {
    let text = "one two\r\n\r\nWARC/1.0\nthree é";
    let [info, a, b] = [("warcinfo", ""), ("conversion", "urn:a"), ("conversion", "urn:b")]
        .map(|(kind, uri)| warc_record(kind, uri, text));
    let all = format!("{info}{a}{b}{info}");
    assert_eq!(cleaned("a.warc.wet", &all, ""), format!("{info}{a}{info}").as_bytes());
    let packed = cleaned("a.warc.wet.gz", gzip(&all), "");
    assert_eq!(
        std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap(),
        info,
        "a member for each"
    );

    let sandbox = Sandbox::new();
    sandbox.write("a.wet.gz", gzip(&all));
    assert_eq!(sandbox.run("dedup a.wet.gz").ok().says("as WET").out, "0\turn:a\n0\turn:b\n");
    for broken in [&all[..all.len() - 10], &all.replacen("Length: 2", "Length: 1", 2)] {
        sandbox.write("a.wet", broken);
        sandbox.refuses("dedup a.wet -o a.wet", 1, "malformed or cut short");
    }
}

#[test]
fn a_given_encoding_holds_even_where_the_bytes_would_pass_for_utf8() {
    let sandbox = Sandbox::new();
    sandbox.write("marked.txt", "\u{feff}学校\n");
    sandbox.write("declared.html", "<meta charset=utf-8>学校");
    let expected = sandbox.feed("hash", "学校").ok().out.replace('-', "");
    for (name, content, flags) in [
        ("a.txt", &b"\xd1\xa7\xd0\xa3"[..], ""),
        ("a.txt", b"\xd1\xa7\xd0\xa3\n", "--lines"),
        ("a.csv", b"text\n\xd1\xa7\xd0\xa3\n", ""),
        ("a.jsonl", b"{\"text\": \"\xd1\xa7\xd0\xa3\"}\n", ""),
    ] {
        sandbox.write(name, content);
        assert!(
            sandbox.out(&format!("hash {name} {flags} --encoding gbk")).ends_with(&expected),
            "{name}"
        );
    }
    for name in ["marked.txt", "declared.html"] {
        assert!(sandbox.out(&format!("hash {name} --encoding gbk")).ends_with(&expected), "{name}");
    }
}
