//! What the start of a file says of the records that it may hold.

use std::sync::Arc;

use super::fields::Fields;
use super::json;
use super::lines::Lines;
use super::source::{Counter, Source};
use super::text_input::TextInput;
use crate::documents::notice::MAX_DOCUMENT_BYTES;
use crate::records::cutter::Cutter;

/// So many records are searched for the text field.
const RECORDS_SEARCHED: usize = 16;

/// What JSON a file starts with. By default it starts with none.
#[derive(Default)]
pub struct FileStart {
    /// How many lines of JSON records it starts with, counted only until there are two and `has_text`.
    pub records: usize,
    /// Whether one of those has the first text field.
    pub has_text: bool,
    /// Whether it has nothing but blank lines.
    pub is_empty: bool,
    /// Whether it opens a JSON object.
    pub is_object: bool,
    /// Whether it opens a JSON array of objects or strings, or an empty one.
    pub is_array: bool,
    /// Whether the first item of that array is a string.
    pub lists_strings: bool,
}

impl FileStart {
    /// A pipe shows no records, since they could not be read again.
    pub fn of(source: &Source, fields: &Fields) -> Self {
        if !source.is_file() {
            return Self::default();
        }
        let Ok(opened) = TextInput::open(source, fields, &Counter::default()) else {
            return Self::default();
        };
        let TextInput { input, start, encoding, .. } = opened;
        let may_be_json =
            matches!(encoding.to_utf8(&start).trim_ascii_start(), [] | [b'{' | b'[', ..]);
        if !may_be_json {
            return Self::default();
        }

        let mut cutter = Cutter::new(input, encoding, false);
        let sample = encoding.to_utf8(cutter.sample().unwrap_or_default());
        let mut seen = Self {
            is_object: sample.trim_ascii_start().starts_with(b"{"),
            is_array: opens_array(&sample),
            lists_strings: first_item(&sample) == Some(b'"'),
            ..Self::default()
        };
        if !seen.is_array {
            seen.count_records(&mut cutter, fields);
        }
        seen
    }

    fn count_records(&mut self, cutter: &mut Cutter, fields: &Fields) {
        let encoding = cutter.encoding;
        while !self.has_seen_enough() {
            let cut = cutter.cut_line(MAX_DOCUMENT_BYTES);
            self.is_empty = self.records == 0 && matches!(cut, Ok(None));
            let Ok(Some(_)) = cut else { break };

            let line = encoding.to_utf8(cutter.bytes());
            if is_record(&line) {
                self.records += 1;
                let found = json::read_line(&String::from_utf8_lossy(&line), fields);
                self.has_text |= found.present.has_text(0);
            } else if !line.trim_ascii().is_empty() {
                break;
            }
        }
    }

    fn has_seen_enough(&self) -> bool {
        let enough = if self.has_text { 2 } else { RECORDS_SEARCHED };
        self.records >= enough
    }
}

/// Whether one of its first records has the first text field, as its splitting divides it.
pub fn has_text_field(source: &Source, fields: &Arc<Fields>) -> bool {
    let Ok(mut lines) = Lines::open(source, fields, &Counter::default()) else { return false };
    let mut searched = 0;
    while searched < RECORDS_SEARCHED
        && let Ok(Some(unit)) = lines.next(|| Ok(()))
    {
        if unit.is_document() {
            if unit.read(fields).present.has_text(0) {
                return true;
            }
            searched += 1;
        }
    }
    false
}

/// The first character within the array that `text` opens.
fn first_item(text: &[u8]) -> Option<u8> {
    text.trim_ascii_start().strip_prefix(b"[")?.trim_ascii_start().first().copied()
}

/// Whether `text` opens a JSON array of objects or strings, or an empty one.
pub fn opens_array(text: &[u8]) -> bool {
    matches!(first_item(text), Some(b'{' | b'"' | b']'))
}

/// Whether a line is one JSON object. The quote of its first key tells it from a style sheet's rule.
fn is_record(line: &[u8]) -> bool {
    let [b'{', members @ .., b'}'] = line.trim_ascii() else { return false };
    members.trim_ascii_start().starts_with(b"\"")
}

/// Whether `text` has at least so many lines, and the first two of its lines are records.
pub fn starts_with_records(text: &[u8], least: usize) -> bool {
    if !text.trim_ascii_start().starts_with(b"{") {
        return false;
    }
    let lines =
        text.split(|byte| b"\n\r".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    lines.clone().take(2).all(is_record) && lines.take(least).count() == least
}
