//! Fingerprints as users already have them.

use std::io::{Read, Write};

use hamdex::formats::{
    Column, Format, MAX_ROW_BYTES, Notation, ReadOptions, Reader, Writer, parse_fingerprint_bytes,
};
use hamdex::{AnyId, Error, IdKind, Index, Options, Width};

use crate::support::reference::{TestBits, temporary};

pub const A: u64 = 0x9525_2712_af93_a816;
pub const B: u64 = 0x00c3_99e2_6977_2661;

pub fn with(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

pub fn read_with<F: TestBits>(
    name: &str,
    bytes: &[u8],
    options: &ReadOptions,
) -> Result<Vec<(String, F)>, Error> {
    Reader::new(name, bytes, options)?.entries(0).collect()
}

#[track_caller]
fn read<F: TestBits>(text: &str) -> Vec<(String, F)> {
    read_with("input", text.as_bytes(), &ReadOptions::default())
        .unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

#[track_caller]
fn values<F: TestBits>(text: &str) -> Vec<F> {
    read(text).into_iter().map(|entry| entry.1).collect()
}

/// Reads at the width that the file shows, as the command line does.
#[track_caller]
pub fn assert_refused(bytes: impl AsRef<[u8]>, phrases: &[&str]) {
    let drain = |mut reader: Reader| match reader.bits() {
        Some(128) => reader.entries::<u128, String>(0).try_for_each(|entry| entry.map(drop)),
        Some(256) => reader.entries::<[u8; 32], String>(0).try_for_each(|entry| entry.map(drop)),
        _ => reader.entries::<u64, String>(0).try_for_each(|entry| entry.map(drop)),
    };
    let message = Reader::new("input", bytes.as_ref(), &ReadOptions::default())
        .and_then(drain)
        .unwrap_err()
        .to_string();
    assert!(
        message.starts_with("input") && phrases.iter().all(|phrase| message.contains(phrase)),
        "{message}"
    );
}

pub fn named<F>(entries: [(&str, F); 2]) -> [(String, F); 2] {
    entries.map(|(id, fingerprint)| (id.to_owned(), fingerprint))
}

#[test]
fn hex_may_be_unpadded_prefixed_or_upper_case() {
    assert_eq!(values::<u64>("ff\n0xFF\n00000000000000ff\n"), [0xff; 3]);
}

#[test]
fn decimal_may_be_signed_or_unsigned() {
    assert_eq!(values::<u64>("-1\n18446744073709551615\n"), [u64::MAX; 2]);
    assert_eq!(values::<u64>("-9223372036854775808\n9223372036854775807\n"), [1 << 63, !(1 << 63)]);
    assert_eq!(values::<u128>(&format!("{}\n-2\n", u128::MAX / 3)), [u128::MAX / 3, u128::MAX - 1]);
    assert_refused("18446744073709551615\n18446744073709551616\n", &["line 2"]);
    assert_refused("-1\n-9223372036854775809\n", &["line 2"]);
}

#[test]
fn the_notation_belongs_to_the_column() {
    assert_eq!(values::<u64>("1234567890123456\n95252712af93a816\n"), [0x1234_5678_9012_3456, A]);
    assert_eq!(values::<u64>("1234567890123456\n"), [0x1234_5678_9012_3456]);
    assert_eq!(
        values::<u64>("1234567890123456\n12345678901234567890\n"),
        [1234567890123456, 12345678901234567890]
    );
    assert_refused(
        "12345678901234567890\n1234567890123456789\n123456789012345678a\n",
        &["line 3", "decimal"],
    );
    assert_refused("1234567890123456\n".repeat(1500) + "12345678901234567\n", &["line 1501"]);
}

#[test]
fn short_digits_need_the_flag() {
    assert_refused("10\n255\n", &["ReadOptions::notation"]);
    assert_refused("1\t10\n2\t255\n", &["ReadOptions::notation"]);
    for (notation, value) in [(Notation::Hex, 16u64), (Notation::Decimal, 10)] {
        let entries =
            read_with("input", b"7\t10\n", &with(|options| options.notation = Some(notation)));
        assert_eq!(entries.unwrap(), [("7".into(), value)]);
    }
}

#[test]
fn values_that_a_spreadsheet_has_rounded_are_refused() {
    assert_refused("1.23457E+18\n", &["line 1", "spreadsheet"]);
    assert_refused("id;hash\n1;12345678901234567890\n2;1,23457E+18\n", &["line 3", "spreadsheet"]);
    assert_refused("1234567890123450000\n9876543210987650000\n", &["spreadsheet"]);
    assert_refused("id,hash\n1.23457E+18,95252712af93a816\n", &["line 2", "spreadsheet"]);
}

#[test]
fn a_narrower_value_is_not_padded() {
    let wide = "ab".repeat(32);
    assert_refused(
        format!("{wide}\n\n{}\n{wide}\n", "ab".repeat(16)),
        &["line 3", "32 hex digits"],
    );
    assert_refused(format!("{}\n{A:x}\n", "ab".repeat(16)), &["line 2", "16 hex digits"]);
    assert_refused(format!("{A:x}\n{A:x}0\n"), &["line 2", "17 hex digits"]);
    assert!(
        read_with::<u128>("input", format!("{A}\n").as_bytes(), &with(|o| o.bits = Some(128)))
            .is_err()
    );
}

#[test]
fn ids_007_and_7_stay_apart() {
    let text = format!("007,{A:016x}\n7,{B:016x}\n");
    let mut reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
    assert_eq!(reader.ids(), Some(IdKind::Text));
    assert!(
        reader
            .entries::<u64, u64>(0)
            .next()
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("IdKind::Text")
    );
    assert_eq!(read(&text), named([("007", A), ("7", B)]));
}

#[test]
fn each_source_is_read_as_it_writes() {
    let sources = [
        format!("{A:016x}\n{B:016x}\n"),
        format!("{A}\n{B}\n"),
        format!("{A:x}\n{B:x}\n"),
        format!("{}\n{}\n", A as i64, B as i64),
        format!("\\x{A:016x}\n\\\\x{B:016x}\n"),
        format!("{A:064b}\n{B:064b}\n"),
        "lSUnEq+TqBY=\nAMOZ4ml3JmE=\n".into(),
        "lSUnEq+TqBY\nAMOZ4ml3JmE\n".into(),
    ];
    for source in sources {
        assert_eq!(values::<u64>(&source), [A, B], "{source}");
    }
    let first = "f8".repeat(32);
    let second = "01".repeat(32);
    assert_eq!(values::<[u8; 32]>(&format!("{first}\n{second}\n")), [[0xf8; 32], [1; 32]]);
    let pdq = format!("{first},100,a.jpg\n{second},100,b, the second.jpg\n");
    assert_eq!(read(&pdq), named([("a.jpg", [0xf8; 32]), ("b, the second.jpg", [1; 32])]));
    let as_hex = read_with::<[u8; 32]>(
        "input",
        second.as_bytes(),
        &with(|options| options.bits = Some(256)),
    );
    assert_eq!(as_hex.unwrap()[0].1, [1; 32], "the index's width makes 64 zeros and ones hex");
}

#[test]
fn the_way_a_table_was_saved_changes_nothing() {
    let tables = [
        "a.jpg\t@\nb.jpg\t#",
        "@,a.jpg\n#,b.jpg\n",
        "\u{feff}id,hash\r\na.jpg,@\r\n\r\n,\r\nb.jpg,#\r\n",
        "id,hash\ra.jpg,@\rb.jpg,#\r",
        "Photo hashes, 2024;;\n\nPHash;Size;File Name\n@;12;a.jpg\n#;12;b.jpg\n",
        "2024\nid,fingerprint\na.jpg,@\nb.jpg,#\n",
        "My photos\na.jpg,@,red\nb.jpg,#,red\n",
        "sep=;\nDatei;Prüfsumme\na.jpg;@\nb.jpg;#\n",
        "\"id\",\"hash\"\r\n\"a.jpg\",\"@\"\r\n\"b.jpg\",\"#\"\r\n",
        " a.jpg , @ \n \"b.jpg\", \"#\"\n",
        " file  | hash\n-------+-----\n a.jpg | @\n b.jpg | #\n(2 rows)\n",
        "\"file\" \"phash\"\n\"1\" \"a.jpg\" \"@\"\n\"2\" \"b.jpg\" \"#\"\n",
        "0,1\na.jpg,X'@'\nb.jpg,X'#'\n",
        "file,hash_size,value\na.jpg,8,@\nb.jpg,8,#\n",
        "  @   a.jpg\n  #   b.jpg\n",
        ",path,phash\n0,a.jpg,=\"@\"\n1,b.jpg,'#\n",
        "id,note,hash\na.jpg,\"two\nlines\",@\nb.jpg,,#\n",
        "{\"id\":\"a.jpg\",\"hash\":\"@\"}\r\n\n{\"n\":1, \"Hash\": \"#\", \"ID\": \"b.jpg\"}",
    ];
    for table in tables {
        let text = table.replace('@', &format!("{A:016x}")).replace('#', &format!("{B:016X}"));
        let expected = named([("a.jpg", A), ("b.jpg", B)]);
        assert_eq!(read(&text), expected, "{table:?}");

        let utf16: Vec<u8> = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zipped.write_all(text.as_bytes()).unwrap();
        for bytes in [utf16, zipped.finish().unwrap()] {
            assert_eq!(
                read_with("input", &bytes, &ReadOptions::default()).unwrap(),
                expected,
                "{table:?}"
            );
        }
    }
    assert_eq!(read(&format!("a,b\n1,{A:016x}\n2,{B:016x}\n")), named([("1", A), ("2", B)]));
    assert_eq!(
        read(&format!("C:\\new\\A.jpg\t{A:x}\nC:\\new\t{B:x}\n")),
        named([("C:\\new\\A.jpg", A), ("C:\\new", B)])
    );
}

#[test]
fn json_numbers_keep_every_digit() {
    let text = format!("{{\"id\":{},\"simhash\":{A}}}\n{{\"id\":1,\"simhash\":10}}\n", u64::MAX);
    assert_eq!(read(&text), named([(&u64::MAX.to_string(), A), ("1", 10)]));
    assert_refused("{\"fingerprint\":1}\n{\"fingerprint\":1.2345e18}\n", &["line 2", "rounded"]);
    assert_refused("{\"fingerprint\":1}\n\n{\"fingerprint\":\n", &["line 3", "JSON"]);
}

#[test]
fn doubt_names_the_flag_that_settles_it() {
    let both = format!("name,dhash,phash\nx,{A:016x},{B:016x}\n");
    assert_refused(&both, &["ReadOptions::fingerprint_column"]);
    let chosen = with(|options| options.fingerprint_column = Some(Column::Named("PHASH".into())));
    assert_eq!(read_with("input", both.as_bytes(), &chosen).unwrap(), [("x".into(), B)]);

    let scored = format!("{A:016x},9,a.jpg\n{B:016x},9,b.jpg\n");
    assert_refused(&scored, &["ReadOptions::id_column"]);
    for (column, ids) in [(Column::Position(3), ["a.jpg", "b.jpg"]), (Column::Absent, ["0", "1"])] {
        let entries = read_with(
            "input",
            scored.as_bytes(),
            &with(|options| options.id_column = Some(column)),
        );
        assert_eq!(entries.unwrap(), named([(ids[0], A), (ids[1], B)]));
    }
    assert_refused(
        format!("{A:016x} my a.jpg\n{B:016x} your b.jpg\n"),
        &["ReadOptions::id_column"],
    );
    assert_refused(
        format!("file,hashed_at,value\na.jpg,1700013766299481,{A}\n"),
        &["ReadOptions::fingerprint_column"],
    );
    assert_refused(
        format!("album_id,image,phash\n5,a.jpg,{A:x}\n5,b.jpg,{B:x}\n"),
        &["ReadOptions::id_column"],
    );
    assert_refused(format!("[\"{A:x}\", \"{B:x}\"]"), &["JSON Lines"]);
    assert_refused([0, 1, 2, 200, 3, 0, 9, 7], &["`ReadOptions::format` to raw"]);
}

#[test]
fn a_bad_row_is_named_wherever_it_stands() {
    let good = format!("1\t{A:016x}\r\n");
    assert_refused(format!("0\tzzzz\r\n{good}{good}"), &["line 1", "zzzz"]);
    assert_refused(format!("9525271zaf93a816\n{A:x}\n"), &["line 1"]);
    assert_refused(format!("a.jpg,\nb.jpg,{A:x}\n"), &["line 1", "missing"]);
    assert_refused(format!("first,\nsecond,\nthird,{A:x}\n"), &["line 1", "missing"]);
    assert_refused(format!("a.jpg,oops\nb.jpg,{A:x}\n"), &["line 1"]);
    assert_refused(format!("{good}\r\n\r\n2\t\r\n"), &["line 4", "missing"]);
    assert_refused(format!("{good}{good}\t{B:016x}"), &["line 3", "id is missing"]);
    assert_refused(format!("hash,file\n{A:x},a,b.jpg\n"), &["line 2", "cells"]);
    assert_refused(format!("hash,file\n{A:x},\"a.jpg\n{B:x},b.jpg\n"), &["quote"]);
    assert_refused([b"caf\xe9.jpg,", format!("{A:x}").as_bytes()].concat(), &["line 1", "UTF-8"]);

    let text = format!("{good}2\tnope\n{}", "3\t\n".repeat(9)) + &good.repeat(20);
    let mut reader =
        Reader::new("input", text.as_bytes(), &with(|options| options.skip_invalid = true))
            .unwrap();
    assert_eq!(reader.entries::<u64, u64>(0).map(Result::unwrap).count(), 21);
    assert_eq!((reader.skipped().0, reader.skipped().1.len()), (10, 5));
}

#[test]
fn oversized_rows_and_ids_are_refused_without_reading_on() {
    assert_refused(
        format!("{}\t{A:x}\n", "x".repeat(hamdex::MAX_ID_BYTES + 1)),
        &["line 1", "limit"],
    );
    for rows in [0, 2000] {
        let start = format!("{A:x}\n").repeat(rows);
        let endless = start.as_bytes().chain(std::io::repeat(b'f'));
        let reader = Reader::new("input", endless, &ReadOptions::default());
        let error = reader
            .and_then(|mut reader| reader.entries::<u64, u64>(0).collect::<Result<Vec<_>, _>>())
            .unwrap_err();
        let expected =
            format!("line {}: a row is over the limit of {} MiB", rows + 1, MAX_ROW_BYTES >> 20);
        assert!(error.to_string().contains(&expected), "{error}");
    }
}

#[test]
fn an_id_and_its_value_are_not_taken_for_one_mistyped_value() {
    let text = "id,simhash\n0,-3443056892918362807\n1,477798940955470180\n2,114193119877264\n";
    assert_eq!(
        values::<u64>(text),
        [-3443056892918362807_i64 as u64, 477798940955470180, 114193119877264]
    );
    assert_eq!(read(&format!("5 {A:x}\n")), [("5".into(), A)]);
}

#[test]
fn windows_paths_stand_as_they_are_and_exports_like_them_load_back() {
    // Each path, and what it would be if its backslashes were escapes.
    let paths = [
        (r"C:\temp\new.jpg", "C:\temp\new.jpg"),
        (r"C:\temp", "C:\temp"),
        (r"photos\new.jpg", "photos\new.jpg"),
        (r"users\u1234.jpg", "users\u{1234}.jpg"),
        (r"\\nas\raw.jpg", "\\nas\raw.jpg"),
    ];
    for (path, unescaped) in paths {
        assert_eq!(read(&format!("{path}\t{A:x}\n")), [(path.into(), A)]);
        for id in [path, unescaped].map(String::from) {
            let mut bytes = Vec::new();
            Writer::new(&mut bytes, Format::Delimited, Notation::Hex, 1)
                .unwrap()
                .write(&id, A)
                .unwrap();
            assert_eq!(read(str::from_utf8(&bytes).unwrap()), [(id, A)]);
        }
    }
}

#[test]
fn a_frame_is_passed_over_and_a_row_in_brackets_is_not() {
    assert_eq!(read(&format!("(a) hall,{A:x},front row)\n")), [("(a) hall".into(), A)]);
    let text = format!("Photos\n file | hash\n------+-----\n a | {A:x}\n(1 row)\n");
    let mut reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
    assert_eq!(reader.entries::<u64, String>(0).map(Result::unwrap).count(), 1);
}

#[test]
fn a_label_is_no_id_and_must_not_change() {
    let pdq = format!("pdq {}\npdq {}\n", "f8".repeat(32), "0e".repeat(32));
    assert_eq!(read(&pdq), named([("0", [0xf8; 32]), ("1", [0x0e; 32])]));
    assert_eq!(values::<u64>(&format!("p:{A:016x}\np:{B:016x}\n")), [A, B]);
    assert_refused(format!("p:{A:016x}\nd:{B:016x}\n"), &["line 2", "labelled \"d:\""]);
}

#[test]
fn a_null_is_a_missing_value() {
    assert_refused(format!("a\t\\N\nb\t{A:x}\n"), &["line 1", "missing"]);
    assert_refused(format!("first\t\\N\nsecond\t{A:x}\n"), &["line 1", "missing"]);
}

#[test]
fn a_total_is_no_entry_and_an_empty_column_is_not_passed_over() {
    let text = format!("id,simhash\n1,{A}\n2,{B}\nTotal,{}\n", A + B);
    let mut reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
    assert_eq!(reader.ids(), Some(IdKind::Number));
    let error = reader.entries::<u64, u64>(0).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("line 4: the id \"Total\""), "{error}");
    assert_refused("id,simhash\n1700013766299481,\n", &["line 2", "missing"]);
}

#[test]
fn an_exponent_is_read_only_if_nothing_can_have_rounded_it() {
    assert_eq!(values::<u64>("1.0747039046998140950E+19\n"), [A]);
    // As `numpy.savetxt`, a spreadsheet and `%.18g` write that value.
    for rounded in
        ["1.0747039046998140928e+19", "1.0747039046998100000E+19", "1.07470390469981409e+19"]
    {
        assert_refused(rounded, &["line 1", "rounded"]);
    }
}

#[test]
fn digits_that_could_be_read_two_ways_get_a_warning() {
    let bits = "10".repeat(24);
    let cases = [("1234567890123456", "to decimal"), (&bits, "to bits"), ("0234567890123456", "")];
    for (text, advice) in cases {
        let reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
        let warning = reader.warning().map(ToString::to_string);
        assert_eq!(warning.as_ref().map_or("", |w| &w[w.rfind("to ").unwrap()..]), advice);
    }
}

#[test]
fn entries_of_run_time_types_have_the_width_and_ids_of_the_file() {
    let entries = |text: String| {
        let mut reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
        Vec::from_iter(reader.entries::<Vec<u8>, AnyId>(7).map(Result::unwrap))
    };
    let named = entries(format!("a.jpg\t{}\n", "f8".repeat(18)));
    assert_eq!(named, [(AnyId::Text("a.jpg".into()), vec![0xf8; 18])]);
    let bytes = A.to_be_bytes().to_vec();
    assert_eq!(entries(format!("id,hash\n5,{A:x}\n")), [(AnyId::Number(5), bytes.clone())]);
    assert_eq!(entries(format!("{A:x}\n")), [(AnyId::Number(7), bytes)]);
    assert_eq!(entries(String::new()), []);
}

#[test]
fn rows_without_ids_are_loaded_after_the_highest() {
    let index: Index<u64> = temporary(&Options::new());
    index.insert(6, 0).unwrap();
    let text = format!("{A:016x}\n{B:016x}\n");
    let mut reader = Reader::new("input", text.as_bytes(), &ReadOptions::default()).unwrap();
    let mut loader = index.load().unwrap();
    reader.load_into(&mut loader).unwrap();
    loader.commit().unwrap();
    assert!(index.snapshot().unwrap().iter().map(Result::unwrap).eq([(6, 0), (7, A), (8, B)]));
}

#[test]
fn one_value_is_parsed_at_a_width_that_is_known_at_run_time() {
    let parse = |text, notation| parse_fingerprint_bytes(text, Width::new(40).unwrap(), notation);
    assert_eq!(parse("0x0102030405", None).unwrap(), [1, 2, 3, 4, 5]);
    assert_eq!(parse("258", Some(Notation::Decimal)).unwrap(), [0, 0, 0, 1, 2]);
    assert!(matches!(parse("0x010203040506", None), Err(Error::InvalidArgument(_))));
}
