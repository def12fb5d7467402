//! Escaping text, so that an id survives in a tab-separated row and a cell is safe to show.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Displays text so that it cannot break a row or steer a terminal.
///
/// Tab, newline, carriage return and backslash become `\t`, `\n`, `\r` and `\\`. Other control
/// characters and Unicode's line separators become `\u` and four hex digits.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_escape = |c: char| c.is_control() || matches!(c, '\\' | '\u{2028}' | '\u{2029}');
        let mut rest = self.0;
        while let Some((start, character)) = rest.char_indices().find(|&(_, c)| needs_escape(c)) {
            f.write_str(&rest[..start])?;
            f.write_char('\\')?;
            match character {
                '\t' => f.write_char('t'),
                '\n' => f.write_char('n'),
                '\r' => f.write_char('r'),
                '\\' => f.write_char('\\'),
                other => write!(f, "u{:04x}", u32::from(other)),
            }?;
            rest = &rest[start + character.len_utf8()..];
        }
        f.write_str(rest)
    }
}

/// An id as a cell that reads back the same. `\&` stands for nothing, and shields an end that a
/// reader would trim or take for a quote, and an id that it would take for a Windows path.
pub(super) struct Shielded<'a>(pub &'a str);

impl fmt::Display for Shielded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_space = |c: char| c.is_whitespace() && !c.is_control();
        let id = self.0;
        let has_fragile_start =
            id.is_empty() || id.starts_with(|c| is_space(c) || matches!(c, '"' | '\u{feff}'));
        let looks_like_path = || {
            id.contains(['\t', '\n', '\r', '\\']) && may_be_windows_path(&Escaped(id).to_string())
        };

        let before = if has_fragile_start || looks_like_path() { "\\&" } else { "" };
        let after = if id.ends_with(is_space) { "\\&" } else { "" };
        write!(f, "{before}{}{after}", Escaped(id))
    }
}

/// [`Escaped`], behind `\&` if a spreadsheet would take the text for a formula or an open quote.
#[cfg(feature = "documents")]
pub(crate) fn for_spreadsheets(text: &str) -> String {
    let is_negative =
        text.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    let is_misread = text.trim_start().starts_with(['"', '=', '+', '-', '@']) && !is_negative;
    format!("{}{}", if is_misread { "\\&" } else { "" }, Escaped(text))
}

/// The inverse of [`Escaped`]; `\&` stands for nothing. Returns `None` if a backslash starts no
/// escape, as in most Windows paths.
pub fn unescape(cell: &str) -> Option<Cow<'_, str>> {
    if !cell.contains('\\') {
        return Some(cell.into());
    }
    let mut text = String::new();
    let mut rest = cell;
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let (kind, after) = escape.split_at_checked(1)?;
        rest = after;
        match kind {
            "t" => text.push('\t'),
            "n" => text.push('\n'),
            "r" => text.push('\r'),
            "\\" => text.push('\\'),
            "&" => {}
            "u" => {
                let (digits, after_code) = rest.split_at_checked(4)?;
                // `from_str_radix` would take a sign.
                if digits.starts_with('+') {
                    return None;
                }
                rest = after_code;
                text.push(char::from_u32(u32::from_str_radix(digits, 16).ok()?)?);
            }
            _ => return None,
        }
    }
    Some((text + rest).into())
}

/// Whether it has a slash, or a point before a letter as an extension has.
pub(super) fn is_file_name(cell: &[u8]) -> bool {
    cell.contains(&b'/')
        || cell.windows(2).any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic())
}

/// Whether its backslashes are single, as in `C:\temp\new` or `photos\new.jpg`.
fn may_be_windows_path(cell: &str) -> bool {
    let path = cell.strip_prefix(r"\\").unwrap_or(cell);
    // Only control characters and line separators are ever written as codes.
    let has_odd_code =
        path.split(r"\u").skip(1).any(|code| !code.starts_with("00") && !code.starts_with("202"));
    let has_letter_escape = [r"\t", r"\n", r"\r"].iter().any(|escape| path.contains(escape));
    let is_no_path = ["/", r"\\", r"\&"].iter().any(|mark| path.contains(mark));
    let has_drive = path.get(1..3) == Some(r":\");
    (has_odd_code || has_letter_escape)
        && !is_no_path
        && (has_drive || is_file_name(path.as_bytes()))
}

/// As [`unescape`], but also `None` if the escapes are more likely the backslashes of a Windows path.
pub(super) fn unescape_unless_path(cell: &str) -> Option<Cow<'_, str>> {
    unescape(cell).filter(|text| text.len() == cell.len() || !may_be_windows_path(cell))
}

/// A cell as an error message shows it: quoted, escaped and short.
pub(super) fn quoted(cell: &[u8]) -> String {
    const SHOWN_BYTES: usize = 80;
    let shown = String::from_utf8_lossy(&cell[..cell.len().min(SHOWN_BYTES)]);
    format!("\"{}{}\"", Escaped(&shown), if cell.len() > SHOWN_BYTES { "…" } else { "" })
}
