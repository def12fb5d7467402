//! What `export` writes, `load` reads back whole, with no flags.

use std::collections::BTreeMap;

use fastrand::Rng;
use hamdex::{AnyId, AnyIndex, Id, IdKind, Item, Options, Width};

use crate::support::sandbox::{Outcome, Sandbox};

const FORMATS: [(&str, &str); 6] = [
    ("tsv", "tsv"),
    ("jsonl", "jsonl"),
    ("parquet", "parquet"),
    ("npy", "npy"),
    ("raw", "raw"),
    ("raw-be", "bin"),
];

/// Each could be taken for something else: a number, a fingerprint, a header, or another format.
const AWKWARD_IDS: [&str; 20] = [
    "",
    " a ",
    "id",
    "hash",
    "total",
    "007",
    "1.5e+10",
    "95252712af93a816",
    "a,b",
    "\"q",
    "a\tb\nc",
    "C:\\temp\\new.jpg",
    "{\"id\":1}",
    "[",
    "PAR1",
    "PK\u{3}\u{4}",
    "---",
    "\\N",
    "\u{feff}é",
    "a;b|c d",
];
const AWKWARD_NAMES: [&str; 9] =
    ["owner", "hash", "url", "a b", "a_b", "face", "multi", "fingerprints", "7"];

type Items = BTreeMap<AnyId, Item>;

fn fingerprint(style: u8, bytes: usize, rng: &mut Rng) -> Vec<u8> {
    let byte = |place| match style {
        0 if place + 1 < bytes => 0,
        1 => rng.u8(..10) * 16 + rng.u8(..10),
        2 => rng.u8(..2) * 16 + rng.u8(..2),
        3 => rng.u8(..2),
        _ => rng.u8(..),
    };
    (0..bytes).map(byte).collect()
}

fn id(style: u8, row: u64, rng: &mut Rng) -> AnyId {
    match style {
        0 | 1 => AnyId::Number(row),
        2 => AnyId::Number(rng.u64(..) >> rng.u32(..64)),
        3 => AnyId::Text(row.to_string()),
        4 => AnyId::Text(format!("{:016x}", rng.u64(..))),
        5 => AnyId::Text(rng.choice(AWKWARD_IDS).unwrap().into()),
        _ => AnyId::Text(format!("{}{row}", rng.choice(AWKWARD_IDS).unwrap())),
    }
}

fn make_index(sandbox: &Sandbox, rng: &mut Rng) {
    let bits = rng.choice([32, 48, 64, 64, 64, 96, 128, 144, 224, 256, 1024]).unwrap();
    let id_style = rng.u8(..7);
    let value_style = rng.u8(..8);
    let is_multi = rng.u8(..3) == 0;
    let has_data = rng.u8(..3) == 0;
    let attribute_count = rng.choice([0, 0, 1, 3]).unwrap();
    let names = rng.choose_multiple(AWKWARD_NAMES, attribute_count);
    let most_fingerprints = if is_multi { rng.usize(1..4) } else { 1 };

    let options = Options::new().tables(0).multi(is_multi).attributes(names.clone());
    let ids = if id_style < 3 { IdKind::Number } else { IdKind::Text };
    let width = Width::new(bits).unwrap();
    let index =
        AnyIndex::create_with(sandbox.path("a.hdx"), &options.width(width).ids(ids)).unwrap();
    let mut writer = index.write().unwrap();
    for row in 0..rng.choice([0, 1, 1, 2, 3, 40, 40, 1100]).unwrap() {
        let count = rng.usize(1..=most_fingerprints);
        let mut item = Item::new((0..count).map(|_| fingerprint(value_style, width.bytes(), rng)));
        for &name in &names {
            item = item.attribute(name, rng.i64(..) >> rng.u32(..64));
        }
        if has_data {
            item.data = (0..rng.usize(..20)).map(|_| rng.u8(..)).collect();
        }
        writer.insert_item(id(id_style, row, rng).to_ref(), &item).unwrap();
    }
    writer.commit().unwrap();
}

/// With whether the index is multi.
fn items(sandbox: &Sandbox, name: &str) -> (Items, bool) {
    let index = AnyIndex::open_read_only(sandbox.path(name)).unwrap();
    let view = index.snapshot().unwrap();
    (view.query().items().map(Result::unwrap).collect(), view.info().multi)
}

fn export(sandbox: &Sandbox, flags: &str) -> Option<Vec<u8>> {
    let output = sandbox.spawn(&format!("export a.hdx {flags}")).wait_with_output().unwrap();
    assert!(output.status.success() || output.status.code() == Some(1) && output.stdout.is_empty());
    output.status.success().then_some(output.stdout)
}

/// Returns how many exports in a format without columns came back.
fn round_trips(seed: u64) -> usize {
    let sandbox = Sandbox::new();
    let rng = &mut Rng::with_seed(seed);
    make_index(&sandbox, rng);
    let (expected, is_multi) = items(&sandbox, "a.hdx");
    let mut bare_successes = 0;
    for (number, (format, extension)) in FORMATS.into_iter().enumerate() {
        let has_columns = number < 3;
        let case = format!("seed {seed}, {format}");
        let Some(bytes) = export(&sandbox, &format!("--format {format}")) else {
            assert!(!has_columns, "{case}");
            continue;
        };
        let file = format!("out.{extension}");
        sandbox.write(&file, &bytes);
        let mut load = |index: &str| match rng.bool() {
            true => sandbox.run(&format!("load {index} {file}")),
            false => sandbox.feed(&format!("load {index}"), &bytes),
        };
        let new = format!("{format}.hdx");
        let Outcome { status, err, .. } = load(&new);
        if status != Some(0) {
            assert!(status == Some(1) && !has_columns, "{case}: {err}");
            continue;
        }
        let (found, is_found_multi) = items(&sandbox, &new);
        assert!(found == expected, "{case}: {err}");
        if has_columns {
            assert!(is_found_multi == is_multi || expected.is_empty(), "{case}");
            let Outcome { status, err, .. } = load("a.hdx");
            assert!(status == Some(0) && items(&sandbox, "a.hdx").0 == expected, "{case}: {err}");
        } else {
            bare_successes += 1;
        }
    }

    // Another notation may need its flag again, but is never misread.
    let notation = rng.choice(["decimal", "signed", "bits", "base64"]).unwrap();
    let format = rng.choice(["tsv", "jsonl"]).unwrap();
    let bytes = export(&sandbox, &format!("--format {format} --notation {notation}")).unwrap();
    if sandbox.feed("load spelt.hdx", bytes).status == Some(0) {
        assert!(items(&sandbox, "spelt.hdx").0 == expected, "seed {seed}, {format} in {notation}");
    }
    bare_successes
}

#[test]
fn indexes_of_every_shape_come_back_in_every_format_or_are_refused() {
    assert!((0..50).map(round_trips).sum::<usize>() > 0);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_shapes() {
    assert!((50..1050).map(round_trips).sum::<usize>() > 0);
}

fn with_videos() -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = "id,hash,owner,title\ncat,95252712af93a816,7,A cat\ncat,95252712af93a817,7,\n";
    sandbox.feed("load v.hdx --multi --attribute owner --data title", rows).ok();
    sandbox
}

#[test]
fn an_export_has_a_header_only_where_it_needs_one() {
    let sandbox = with_videos();
    let videos = "id\tfingerprints\towner\tdata_base64\n\
        cat\t95252712af93a816\t7\tQSBjYXQ=\ncat\t95252712af93a817\t7\t\n";
    assert_eq!(sandbox.out("export v.hdx"), videos);
    let bare = "id\tfingerprints\ncat\t95252712af93a816\ncat\t95252712af93a817\n";
    assert_eq!(sandbox.out("export v.hdx --fingerprints-only"), bare);

    for (number, (flags, row, header)) in [
        ("", "7\t95252712af93a816\n", ""),
        ("", "a.jpg\t00000000000000ff\n", ""),
        ("--ids text", "7\t95252712af93a816\n", "id:text\tfingerprint:64:hex\n"),
        ("--bits 32", "7\taf93a816\n", "id\tfingerprint:32:hex\n"),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.feed(&format!("load {number}.hdx {flags}"), row).ok();
        assert_eq!(sandbox.out(&format!("export {number}.hdx")), [header, row].concat());
    }
    sandbox.feed("load 0.hdx", sandbox.out("export 3.hdx")).fails(1, "32 bits, not 64");
}

#[test]
fn a_format_without_columns_is_refused_where_it_would_lose_something() {
    let sandbox = with_videos();
    sandbox.run("export v.hdx --format raw").fails(1, "the attributes would be lost");
    sandbox.feed("load a.hdx --notation hex", "a0\na1\na2\n").ok();
    assert!(export(&sandbox, "--format npy").is_some());
    sandbox.run("remove a.hdx 2").ok();
    assert!(export(&sandbox, "--format npy").is_some());
    sandbox.run("remove a.hdx 0").ok();
    sandbox.run("export a.hdx --format npy").fails(1, "pass --fingerprints-only");
    let bare = export(&sandbox, "--format raw --fingerprints-only");
    assert_eq!(bare.unwrap(), 0xa1u64.to_le_bytes());

    sandbox.feed("load d.hdx --data title", "id,hash,title\n0,0xff,A cat\n").ok();
    sandbox.run("export d.hdx --format npy").fails(1, "the data would be lost");
}

#[test]
fn a_load_that_would_drop_an_exports_attributes_is_refused() {
    let sandbox = with_videos();
    sandbox.write("v.tsv", sandbox.out("export v.hdx"));
    sandbox.feed("load a.hdx --multi", "dog,00c399e269772661\n").ok();
    sandbox.run("load a.hdx v.tsv").fails(1, "the attribute \"owner\", which a.hdx has not");
    sandbox.run("load a.hdx v.tsv --fingerprints-only").ok();
    assert_eq!(sandbox.out("export a.hdx").lines().nth(1), Some("cat\t95252712af93a816"));

    // Another file's further columns are passed over, as ever.
    for (number, rows) in [
        "id\tfingerprint\ttitle\n1\t95252712af93a816\tA cat\n",
        "id,fingerprint,year\n1,95252712af93a816,2024\n",
        "{\"id\":1,\"fingerprint\":\"95252712af93a816\",\"score\":0.5}\n",
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.feed(&format!("load {number}.hdx"), rows).ok();
        assert_eq!(sandbox.out(&format!("export {number}.hdx")), "1\t95252712af93a816\n");
    }
}

#[test]
fn an_export_that_was_saved_again_in_another_way_gives_the_same_items() {
    let videos = with_videos().out("export v.hdx");
    let narrow = "id:text\tfingerprint:32:hex\n7\taf93a816\n";
    let owned = "id\tfingerprint\towner\n7\t95252712af93a816\t1\n";
    let by_line = |export: &str, change: &dyn Fn(&str) -> String| {
        String::from_iter(export.lines().map(|line| change(line) + "\r\n"))
    };
    for export in [&videos, narrow, owned] {
        let mut saved = vec![
            format!("Our hashes\n\n{export}"),
            export.replacen("id", "ID", 1).replacen("fingerprint", " Fingerprint", 1),
            by_line(export, &|line| format!("\"{}\"\t", line.replace('\t', "\"\t\""))),
        ];
        // Without a mark, these would be any table with further columns.
        if export != owned {
            saved.extend([
                export.replace('\t', ";"),
                by_line(export, &|line| Vec::from_iter(line.rsplit('\t')).join(",")),
                by_line(export, &|line| format!("{line}\tnote")),
            ]);
        }
        for rows in saved {
            let sandbox = Sandbox::new();
            for _ in 0..2 {
                sandbox.feed("load a.hdx", &rows).ok();
                assert_eq!(sandbox.out("export a.hdx"), export, "{rows}");
            }
        }
    }
}
