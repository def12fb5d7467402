//! Seeded property tests of reading and writing files of fingerprints.

use fastrand::Rng;
use hamdex::formats::{Column, Format, Notation, ReadOptions, Reader, Writer};

use crate::formats::{A, B, read_with, with};
use crate::support::reference::{TestBits, TestId};

fn round_trips<F: TestBits, I: TestId>(id: fn(&mut Rng) -> I) {
    let mut rng = Rng::with_seed(14);
    for round in 0..400 {
        let value = |rng: &mut Rng| match round % 3 {
            0 => F::from_bytes([0; 32]).flipped(rng.u32(0..3), rng),
            _ => F::random(rng),
        };
        let entries: Vec<(I, F)> =
            (0..rng.usize(..6)).map(|_| (id(&mut rng), value(&mut rng))).collect();
        let notation = [
            Notation::Hex,
            Notation::SignedDecimal,
            Notation::Decimal,
            Notation::Bits,
            Notation::Base64,
        ][round / 3 % 5];
        for format in
            [Format::Delimited, Format::JsonLines, Format::Npy, Format::Raw, Format::RawBigEndian]
        {
            let mut bytes = Vec::new();
            let mut writer =
                Writer::new(&mut bytes, format, notation, entries.len() as u64).unwrap();
            entries.iter().for_each(|(id, fingerprint)| writer.write(id, *fingerprint).unwrap());
            let has_ids = matches!(format, Format::Delimited | Format::JsonLines);
            let options = with(|options| {
                options.ids = I::KIND;
                // Beside a large id, a tiny decimal looks like the id.
                if format == Format::Delimited && notation != Notation::Hex && round % 3 == 0 {
                    options.fingerprint_column = Some(Column::Position(2));
                }
                // Random hex, which is what `export` writes, needs no other flag.
                if !has_ids || notation != Notation::Hex || round % 3 == 0 {
                    options.format = Some(format);
                    options.notation = Some(notation);
                    options.bits = Some(F::BITS);
                }
            });
            let case = format!("{format:?}, {notation:?}: {:?}", String::from_utf8_lossy(&bytes));
            let read = Reader::new("input", &*bytes, &options)
                .and_then(|mut reader| reader.entries(0).collect());
            let read: Vec<(I, F)> = read.unwrap_or_else(|error| panic!("{case}: {error}"));
            assert!(
                read.iter().map(|entry| entry.1).eq(entries.iter().map(|entry| entry.1)),
                "{case}"
            );
            assert!(!has_ids || read == entries, "{case}");
        }
    }
}

fn awkward_text(rng: &mut Rng) -> String {
    let pieces = [
        "\t",
        "\n",
        "\r",
        "\\",
        "\\t",
        "\"",
        "'",
        " ",
        ",",
        ";",
        "|",
        "\u{1b}[2J",
        "\0",
        "\u{85}",
        "\u{a0}",
        "\u{feff}",
        "\u{2028}",
        "é",
        "id",
        "hash",
        "007",
        "7",
        "ff",
        "1.2E+18",
        "{\"a\":1}",
        "95252712af93a816",
        "#",
        "=",
    ];
    (0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn what_is_written_reads_back() {
    let number = |rng: &mut Rng| rng.u64(..) >> rng.u32(..64);
    round_trips::<u64, u64>(number);
    round_trips::<u128, u64>(number);
    round_trips::<[u8; 32], u64>(number);
    round_trips::<u64, String>(awkward_text);
    round_trips::<u128, String>(awkward_text);
    round_trips::<[u8; 32], String>(awkward_text);
}

#[test]
fn no_bytes_make_a_reader_panic() {
    let table = format!("Title\nid,hash\n\"a\",0x{A:x}\n-7;{B}\n\\u12\tlSUnEq+TqBY=\n");
    let json = format!("{{\"id\":\"\\ud800\",\"hash\":{A}}}\n{{\"hash\":\"{B:x}\"}}\n");
    let seeds: [&[u8]; 5] = [
        table.as_bytes(),
        json.as_bytes(),
        include_bytes!("../fixtures/npy/bytes-8.npy"),
        b"\x1f\x8b\x08\0\0\0\0\0\0\x03KK\xe3\x02\0",
        b"\xff\xfef\0f\0\n\0",
    ];
    let mut rng = Rng::with_seed(15);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut bytes = seeds[rng.usize(..seeds.len())].to_vec();
        for _ in 0..rng.usize(..6) {
            let start = rng.usize(..=bytes.len());
            let end = bytes.len().min(start + (rng.usize(..60) >> rng.u32(..6)));
            let noise = if rng.bool() {
                awkward_text(&mut rng).into_bytes()
            } else {
                vec![rng.u8(..); rng.usize(..3)]
            };
            bytes.splice(start..end, noise);
        }
        let options = with(|options| {
            options.skip_invalid = rng.bool();
            options.notation =
                [None, None, Some(Notation::Base64), Some(Notation::Bits), Some(Notation::Decimal)]
                    [rng.usize(..5)];
            options.id_column = (rng.u8(..8) == 0).then(|| Column::Position(rng.usize(..4)));
        });
        accepted += usize::from(read_with::<u64>("input", &bytes, &options).is_ok());
        accepted += usize::from(read_with::<[u8; 32]>("input.jsonl", &bytes, &options).is_ok());
    }
    assert!(accepted > 1000, "the inputs must reach beyond the first check");
}

#[test]
fn no_random_table_is_misread_and_none_with_a_header_is_refused() {
    for seed in 0..3000 {
        let table = crate::support::tables::random_table(&mut Rng::with_seed(seed));
        let case = format!("seed {seed}: {:.300}", table.text);
        match read_with("input", table.text.as_bytes(), &ReadOptions::default()) {
            // Sixteen digits in every row are hex by rule.
            Ok(_)
                if table.is_ambiguous
                    && table.entries.iter().all(|entry| entry.1.to_string().len() == 16) => {}
            Ok(entries) => assert!(
                entries == table.entries,
                "{case}\ngave {:?}",
                &entries[..entries.len().min(3)]
            ),
            Err(error) => {
                assert!(!table.has_header || table.is_ambiguous, "{case}\n{error}");
                assert!(error.to_string().contains("`ReadOptions::"), "{case}\n{error}");
            }
        }
    }
}
