//! Tables of random values, written in every way that users write them.

use fastrand::Rng;

pub struct Table {
    pub text: String,
    pub has_header: bool,
    /// Whether every value is all digits, and no longer than hex.
    pub is_ambiguous: bool,
    pub entries: Vec<(String, u64)>,
}

fn base64(value: u64) -> String {
    let digits = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digit =
        |place: u32| digits[(u128::from(value) << 2 >> (60 - 6 * place) & 63) as usize] as char;
    (0..11).map(digit).chain(['=']).collect()
}

fn id(style: u8, row: usize, rng: &mut Rng) -> String {
    let pieces = [
        ",",
        ";",
        "|",
        " ",
        "\"",
        "'",
        "é",
        "(a)",
        "row)",
        "hash",
        "007",
        "-",
        "2024",
        "ff",
        "95252712af93a816",
    ];
    match style {
        0 => row.to_string(),
        1 => (1_700_000_000 + 7 * row).to_string(),
        2 => format!("photo{row}.jpg"),
        3 => format!("https://example.org/{row}?a=1,2;b"),
        4 => format!(r"C:\temp\new{row}.jpg"),
        _ => format!(
            "({}{row} row)",
            String::from_iter((0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]))
        ),
    }
}

pub fn random_table(rng: &mut Rng) -> Table {
    let separator = ["\t", ",", ";", "|", " "][rng.usize(..5)];
    let notation = rng.u8(..8);
    let style = rng.u8(..6);
    let has_header = rng.bool();
    let is_swapped = rng.bool();
    let quotes_all = rng.u8(..4) == 0;
    let count = 1 + (rng.usize(..2000) >> rng.u32(..12));
    // Some values have lost many leading zeros.
    let value = |rng: &mut Rng| rng.u64(..) >> if rng.u8(..8) == 0 { rng.u32(..16) } else { 0 };
    let entries = Vec::from_iter((0..count).map(|row| (id(style, row, rng), value(rng))));
    let written = |value: u64| match notation {
        0 => format!("{value:016x}"),
        1 => format!("{value:X}"),
        2 => format!("{value:#x}"),
        3 => value.to_string(),
        4 => (value as i64).to_string(),
        5 => format!("{value:064b}"),
        6 => format!("p:{value:016x}"),
        _ => base64(value),
    };
    let end = if rng.bool() { "\n" } else { "\r\n" };
    let line = |id: &str, value: &str| {
        let quote = |cell: &str| match quotes_all || cell.contains(separator) || cell.contains('"')
        {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.to_owned(),
        };
        (if is_swapped { [value, id] } else { [id, value] }).map(quote).join(separator) + end
    };
    let mut text = String::new();
    if has_header {
        text += ["", "", "Hashes of 2024\n\n", "My files, by name\n"][rng.usize(..4)];
        let names =
            [("id", "simhash"), ("Path", "PHash"), ("doc_id", "fingerprint"), ("url", "value")]
                [rng.usize(..4)];
        text += &line(names.0, names.1);
    }
    text.extend(entries.iter().map(|(id, value)| line(id, &written(*value))));
    let is_digits =
        |cell: String| cell.len() <= 16 && cell.bytes().all(|byte| byte.is_ascii_digit());
    Table {
        text,
        has_header,
        is_ambiguous: entries.iter().all(|entry| is_digits(written(entry.1))),
        entries,
    }
}
