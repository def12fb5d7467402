//! Corpora as they are stored: shards, compression, tables, pages and pipes, in and out.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::proof::records;
use crate::support::sandbox::{Sandbox, prose};

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

/// The text of a file, which must be compressed as its name says.
pub fn read(sandbox: &Sandbox, name: &str) -> String {
    let file = std::fs::File::open(sandbox.path(name)).unwrap();
    let mut text = String::new();
    let mut input: Box<dyn Read> = match name.rsplit('.').next() {
        Some("gz") => Box::new(MultiGzDecoder::new(file)),
        Some("zst") => Box::new(zstd::Decoder::new(file).unwrap()),
        _ => Box::new(file),
    };
    input.read_to_string(&mut text).unwrap();
    text
}

/// Records whose texts come from these seeds.
pub fn lines<const N: usize>(seeds: [u64; N]) -> [String; N] {
    let all = records(&seeds.map(|seed| prose(seed, 50)));
    Vec::from_iter(all.split_inclusive('\n').map(String::from)).try_into().unwrap()
}

#[test]
fn shards_are_written_back_one_for_one() {
    let sandbox = Sandbox::new();
    let [a, b, a2, c, b2] = lines([1, 2, 1, 3, 2]);
    sandbox.write("in/part-0.json.gz", gzip(&format!("{a}{b}")));
    sandbox.write("in/part-1.json.gz", gzip(&a2));
    sandbox.write("in/sub/part-2.jsonl.zst", zstd(&format!("{c}{b2}")));
    sandbox.write("in/_SUCCESS", "");
    assert_eq!(sandbox.out("dedup in --jsonl"), "0\t0\n0\t2\n1\t1\n1\t4\n");
    assert_eq!(sandbox.out("dedup in --jsonl --include *.gz"), "0\t0\n0\t2\n");
    // The second run does not read what the first has written.
    for output in ["in/clean/", "in/clean/", "out/"] {
        let command = format!("dedup in --jsonl --include part-* -o {output}");
        if output == "out/" {
            std::fs::remove_dir_all(sandbox.path("in/clean")).unwrap();
        }
        sandbox.run(&command).ok().says("read 5, kept 3, removed 2");
        let shards = ["part-0.json.gz", "part-1.json.gz", "sub/part-2.jsonl.zst"];
        let written = shards.map(|name| read(&sandbox, &format!("{output}{name}")));
        assert_eq!(written, [format!("{a}{b}"), String::new(), c.clone()]);
    }
    sandbox.run("dedup in --jsonl --include part-* -o all.jsonl.zst").ok();
    assert_eq!(read(&sandbox, "all.jsonl.zst"), format!("{a}{b}{c}"));
    sandbox.run("dedup in --jsonl --include part-* -o in/").ok();
    assert_eq!(read(&sandbox, "in/sub/part-2.jsonl.zst"), c);
}

#[test]
fn compressed_input_is_read_from_files_and_pipes() {
    let sandbox = Sandbox::new();
    let [a, a2] = lines([1, 1]);
    let both = format!("{a}{a2}");
    sandbox.write("corpus.jsonl.zst", zstd(&both));
    assert_eq!(sandbox.out("dedup corpus.jsonl.zst"), "0\t0\n0\t1\n");
    for bytes in [gzip(&both), zstd(&both)] {
        assert_eq!(sandbox.feed("dedup --jsonl -o -", &bytes).ok().out, a);
        sandbox.feed("dedup --jsonl -o -", &bytes[..bytes.len() - 9]).fails(1, "standard input");
    }
    sandbox.write("junk/a.bin", b"\0\x01");
    sandbox.run("dedup junk").fails(1, "no document could be read");
    sandbox.feed("load a.hdx", zstd("5\t95252712af93a816\n")).ok().says("added 1");
}

#[test]
fn parquet_is_written_only_as_parquet() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", lines([1, 1]).concat());
    sandbox.run("dedup in.jsonl -o kept.parquet").fails(2, "Parquet");
    sandbox.run("add a.hdx in.jsonl --bits 256").ok();
    let mut export = sandbox.command(crate::support::sandbox::HAMDEX);
    let bytes = export.args(["export", "a.hdx", "--format", "parquet"]).output().unwrap().stdout;
    sandbox.write("a.parquet", &bytes);
    sandbox.run("load b.hdx a.parquet").ok();
    sandbox.feed("load c.hdx", &bytes).ok();
    assert_eq!(
        ["b", "c"].map(|name| sandbox.out(&format!("export {name}.hdx"))),
        [0; 2].map(|_| sandbox.out("export a.hdx"))
    );
    sandbox.run("dedup a.parquet --text-field id -o kept.jsonl").fails(2, "Parquet");
    assert!(sandbox.files().iter().all(|name| !name.contains("kept")));
}

#[test]
fn tables_keep_their_header_and_every_other_cell() {
    let sandbox = Sandbox::new();
    let text = prose(1, 50);
    for (name, separator) in [("a.csv", ","), ("b.csv", ";"), ("c.tsv", "\t")] {
        let rows = [
            "ID,Title,Body\r\n".to_owned(),
            format!("007,\"=Say \"\"hi\"\"\",\"{text}\nend\"\r\n"),
            format!("8,{},{text} end\r\n", prose(2, 50)),
        ]
        .map(|row| row.replace(',', separator));
        sandbox.write(name, rows.concat());
        assert_eq!(sandbox.out(&format!("dedup {name} --text-field body")), "0\t007\n0\t8\n");
        assert_eq!(
            sandbox.out(&format!("dedup {name} --text-field body -o -")),
            rows[..2].concat()
        );
        assert_eq!(sandbox.out(&format!("dedup {name} --text-field title --text-field body")), "");
        let filter = format!("filter {name}.hdx {name} --text-field body --jaccard 0.7");
        assert_eq!(sandbox.out(&filter), rows[..2].concat());
        sandbox.run(&format!("dedup {name}")).says("\"Body\"").fails(1, "--text-field");
    }
}

#[test]
fn the_audit_leads_to_records_whose_ids_are_missing_or_repeated() {
    let sandbox = Sandbox::new();
    let text = prose(1, 50);
    for record in [json!({"text": text}), json!({"id": "x", "text": text})] {
        sandbox.write("a.jsonl", format!("{record}\n"));
        sandbox.write("b.jsonl", format!("\n{record}\n"));
        let audit = sandbox.out("dedup a.jsonl b.jsonl --audit -");
        assert!(audit.ends_with("\t1.0000\tb.jsonl:2\ta.jsonl:1\n"), "{audit}");
    }
    sandbox.run("dedup a.jsonl --audit a.jsonl").fails(2, "is an input");
    sandbox.run("dedup a.jsonl --against a.jsonl").fails(2, "reference");
    sandbox.run("dedup a.jsonl --against b.jsonl -o b.jsonl").fails(2, "reference");
}

#[test]
fn numbers_to_prefer_by_are_never_ordered_as_text() {
    let sandbox = Sandbox::new();
    let scored = |scores: [&str; 3]| {
        String::from_iter(scores.map(|n| format!("{}\n", json!({"text": "a", "n": n}))))
    };
    let command = "dedup --jsonl --prefer max:n --audit audit.jsonl";
    assert_eq!(sandbox.feed(command, scored(["", "9.5", "10"])).ok().out, "0\t2\n0\t0\n0\t1\n");
    assert!(read(&sandbox, "audit.jsonl").starts_with(r#"{"id":0,"kept":2,"similarity":1.0000"#));
    sandbox.feed(command, scored(["1", "9,5", "10"])).fails(1, "line 2: the comma in \"9,5\"");
}

#[test]
fn a_failed_run_leaves_every_input_as_it_was() {
    let sandbox = Sandbox::new();
    let good = lines([1, 1]).concat();
    sandbox.write("in/a.jsonl", &good);
    sandbox.write("in/b.jsonl", format!("{good}{{broken\n"));
    sandbox.run("dedup in -o in/ --audit audit.tsv").fails(1, "b.jsonl, line 3");
    assert_eq!((read(&sandbox, "in/a.jsonl"), sandbox.files()), (good, vec!["in".to_owned()]));
}

#[test]
#[cfg(unix)]
fn links_are_written_through_and_read_once() {
    let sandbox = Sandbox::new();
    let [a, a2] = lines([1, 1]);
    sandbox.write("docs/in.jsonl", format!("{a}{a2}"));
    sandbox.write("real.jsonl", "old");
    for (target, link) in [("real.jsonl", "link.jsonl"), ("docs", "link-to-docs")] {
        std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
    }
    sandbox.run("dedup docs link-to-docs -o link.jsonl").ok().says("read 2,");
    assert!(sandbox.path("link.jsonl").is_symlink() && read(&sandbox, "real.jsonl") == a);
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_is_killed_while_it_writes_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.txt",
        String::from_iter((0..30_000).map(|seed| prose(seed % 15_000, 20) + "\n")),
    );
    // The audit is written first, and the run then waits for a reader of its output.
    let mut child = sandbox.spawn("dedup in.txt --lines --audit audit.tsv -o -");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(sandbox.files(), ["in.txt"]);
}

#[test]
fn records_as_python_writes_them_come_back_byte_for_byte() {
    let first = r#"{"text": "cut \ud83d off here", "score": NaN, "range": [-Infinity, 1e999]}"#;
    let input = format!("{first}\n{}\n", r#"{"score": NaN, "text": "Cut off here"}"#);
    assert_eq!(
        Sandbox::new().feed("dedup --jsonl --loose -o -", input).ok().out,
        format!("{first}\n")
    );
}

#[test]
fn an_oversized_line_is_reported_and_kept() {
    let sandbox = Sandbox::new();
    let long = "a".repeat((128 << 20) + 5);
    sandbox.write("in.txt", format!("one two\n{long}\none two\nthree\n"));
    for command in ["dedup in.txt --lines -o -", "filter a.hdx in.txt -r 3"] {
        let outcome = sandbox.run(command).ok().says("in.txt, line 2: it is over the limit");
        assert!(outcome.out == format!("one two\n{long}\nthree\n"));
    }
}

#[test]
fn only_what_a_page_shows_counts() {
    let sandbox = Sandbox::new();
    let groups = |pages: [String; 2]| {
        sandbox.write("a.html", &pages[0]);
        sandbox.write("b.html", &pages[1]);
        sandbox.out("dedup a.html b.html").lines().count() / 2
    };
    let same = prose(3, 20);
    let shared = prose(0, 2000);
    let bodies = [prose(1, 100), prose(2, 100)];
    let pages = |page: &dyn Fn(&str) -> String| bodies.each_ref().map(|body| page(body));
    assert_eq!(
        groups(pages(&|body| format!("<main><h1>Daily news</h1></main><article>{body}</article>"))),
        0
    );
    assert_eq!(groups(pages(&|body| format!("<nav>{shared}</nav><main>{body}</main>"))), 0);
    for closed in ["<svg><title/></svg>", "<style/>", "<script/>"] {
        assert_eq!(
            groups(pages(&|body| format!("{closed}<p>{body}</p><script>{shared}</script>"))),
            0
        );
        assert_eq!(
            groups(pages(&|body| format!("{closed}<p>{same}</p><script>{body}</script>"))),
            1
        );
    }
    assert_eq!(groups(pages(&|body| format!("<p hidden>{body}</p><p>{same}</p>"))), 1);
}

#[test]
fn text_is_decoded_as_it_is_marked_or_told() {
    let sandbox = Sandbox::new();
    sandbox.write("twin.html", "<meta charset=utf-8><p>Un café crème");
    sandbox.write("page.html", b"<meta charset=\"iso-8859-1\"><p>Un caf\xe9 cr\xe8me");
    sandbox.write("plain.txt", b"Un caf\xe9 cr\xe8me");
    let command = "dedup twin.html page.html plain.txt --jaccard 1 --loose";
    assert_eq!(sandbox.run(command).ok().says("--encoding").out, "0\ttwin.html\n0\tpage.html\n");
    assert_eq!(sandbox.out(&format!("{command} --encoding latin1")).lines().count(), 3);
    sandbox.run(&format!("{command} --encoding klingon")).fails(2, "klingon");
}

#[test]
fn filter_reads_folders_and_remembers_records_that_share_an_id() {
    let sandbox = Sandbox::new();
    let record = |id: &str, seed| format!("{}\n", json!({"id": id, "text": prose(seed, 50)}));
    let first = record("x", 1) + &record("x", 2);
    sandbox.write("in/a.jsonl", &first);
    sandbox.write("in/b.jsonl.gz", gzip(&(record("y", 1) + &record("z", 2))));
    assert_eq!(sandbox.run("filter in/a.hdx in -r 3 --id-field id").ok().says("\"x\"").out, first);
    assert_eq!(sandbox.out("filter in/a.hdx in -r 3 --id-field id"), "");
}

#[test]
fn a_similarity_gives_a_new_filter_the_widest_fingerprints_allowed() {
    let sandbox = Sandbox::new();
    let widths = [
        ("", 256),
        ("--recipe pypi-simhash", 128),
        ("--tables 4", 128),
        ("--tables 2", 64),
        ("--bits 64", 64),
    ];
    for (number, (flags, bits)) in widths.into_iter().enumerate() {
        sandbox.feed(&format!("filter {number}.hdx -s 0.95 {flags}"), "one two\n").ok();
        assert_eq!(sandbox.info(&format!("{number}.hdx"))["bits"], bits);
    }
    // At 64 bits, hundreds of these match by chance.
    let unrelated = String::from_iter((0..30_000).map(|seed| prose(seed, 12) + "\n"));
    sandbox.feed("filter new.hdx --similarity 0.95", unrelated).ok().says("kept 30000 of 30000");
}
