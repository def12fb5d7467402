//! What the start of a file says of the records that it may hold.

use super::cutter::Cutter;
use super::fields::Fields;
use super::json;
use super::source::{Counter, Source, is_standard};
use super::text_input::TextInput;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Notice, Place};
use crate::io::input::split_name;

/// So many records are searched for the text field.
const RECORDS_SEARCHED: usize = 16;

#[derive(Default)]
pub struct Start {
    /// How many JSON records it starts with, counted only until there are two and `has_text`.
    pub records: usize,
    pub has_text: bool,
    pub is_empty: bool,
}

impl Start {
    /// A pipe shows nothing, since it could not be read again.
    pub fn of(source: &Source, fields: &Fields) -> Self {
        let mut seen = Self::default();
        let open = || TextInput::open(source, fields.decoder, &Counter::default()).ok();
        let Some(TextInput { input, start, units, .. }) = source.is_file().then(open).flatten()
        else {
            return seen;
        };
        if !matches!(units.narrow(&start).trim_ascii_start(), [] | [b'{', ..]) {
            return seen;
        }
        let mut cutter = Cutter::new(input, units, false);
        while seen.records < if seen.has_text { 2 } else { RECORDS_SEARCHED } {
            let next = cutter.next(MAX_DOCUMENT_BYTES);
            seen.is_empty = seen.records == 0 && matches!(next, Ok(None));
            let Ok(Some((line, _))) = next else { break };
            let line = units.narrow(&line);
            if is_record(&line) {
                seen.records += 1;
                seen.has_text |= json::read(&line, fields, |found| found.present & 1 == 1);
            } else if !line.trim_ascii().is_empty() {
                break;
            }
        }
        seen
    }
}

/// A JSON document that is spread over lines is not a record, and a style sheet has no quote.
fn is_record(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'{', members @ .., b'}'] if members.trim_ascii_start().starts_with(b"\""))
}

/// Whether `text` starts with at least so many records, and its first two lines are nothing else.
pub fn starts_with_records(text: &[u8], least: usize) -> bool {
    let lines =
        text.split(|byte| b"\n\r".contains(byte)).filter(|own| !own.trim_ascii().is_empty());
    let may_start = text.trim_ascii_start().starts_with(b"{");
    may_start && lines.clone().take(2).all(is_record) && lines.take(least).count() == least
}

/// The warning for a file that is one document, if it seems to hold many.
pub fn doubt_about_whole(source: &Source, text: &[u8]) -> Option<fn(Place) -> Notice> {
    let is_array = matches!(text.trim_ascii(), [b'[', items @ .., b']']
        if matches!(items.trim_ascii(), [b'{', .., b'}'] | [b'"', .., b'"']));
    if matches!(&*split_name(&source.path).1, "csv" | "tsv") {
        Some(Notice::LooksLikeTable)
    } else if starts_with_records(text, if is_standard(&source.path) { 1 } else { 2 }) {
        Some(Notice::LooksLikeRecords)
    } else {
        is_array.then_some(Notice::LooksLikeArray)
    }
}
