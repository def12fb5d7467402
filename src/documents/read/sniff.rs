//! What the start of a file says of the records that it may hold.

use std::sync::Arc;

use super::fields::Fields;
use super::json;
use super::lines::Lines;
use super::source::{Counter, Source, is_standard};
use super::text_input::TextInput;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Notice, Place};
use crate::records::cutter::Cutter;
use crate::records::input::split_name;

/// So many records are searched for the text field.
const RECORDS_SEARCHED: usize = 16;
const MOST_KEYS_OF_RECORD: usize = 64;

#[derive(Default)]
pub struct Start {
    /// How many lines of JSON records it starts with, counted only until there are two and `has_text`.
    pub records: usize,
    pub has_text: bool,
    pub is_empty: bool,
    /// Whether it opens a JSON object.
    pub is_object: bool,
    /// Whether it opens a JSON array of objects or strings, or an empty one.
    pub is_array: bool,
    pub lists_strings: bool,
}

impl Start {
    /// A pipe shows no records, since they could not be read again.
    pub fn of(source: &Source, fields: &Fields) -> Self {
        let open = || TextInput::open(source, fields, &Counter::default()).ok();
        let Some(TextInput { input, start, encoding, .. }) = source.is_file().then(open).flatten()
        else {
            return Self::default();
        };
        if !matches!(encoding.to_utf8(&start).trim_ascii_start(), [] | [b'{' | b'[', ..]) {
            return Self::default();
        }
        let mut cutter = Cutter::new(input, encoding, false);
        let sample = encoding.to_utf8(cutter.sample().unwrap_or_default());
        let is_object = sample.trim_ascii_start().starts_with(b"{");
        let is_array = opens_array(&sample);
        let lists_strings = first_item(&sample) == Some(b'"');
        let mut seen = Self { is_object, is_array, lists_strings, ..Self::default() };
        while !seen.is_array && seen.records < if seen.has_text { 2 } else { RECORDS_SEARCHED } {
            let cut = cutter.cut_line(MAX_DOCUMENT_BYTES);
            seen.is_empty = seen.records == 0 && matches!(cut, Ok(None));
            let Ok(Some(_)) = cut else { break };
            let line = encoding.to_utf8(cutter.bytes());
            if is_record(&line) {
                seen.records += 1;
                let found = json::read_line(&String::from_utf8_lossy(&line), fields);
                seen.has_text |= found.present & 1 == 1;
            } else if !line.trim_ascii().is_empty() {
                break;
            }
        }
        seen
    }
}

/// Whether one of its first records has the first text field, as its splitting divides it.
pub fn has_text_field(source: &Source, fields: &Arc<Fields>) -> bool {
    let Ok(mut lines) = Lines::open(source, fields, &Counter::default()) else { return false };
    let units = std::iter::from_fn(|| lines.next(|| Ok(())).ok()?);
    let mut documents = units.filter(|unit| unit.is_document()).take(RECORDS_SEARCHED);
    documents.any(|unit| unit.read(fields).present & 1 == 1)
}

/// The first character within the array that `text` opens.
fn first_item(text: &[u8]) -> Option<u8> {
    text.trim_ascii_start().strip_prefix(b"[")?.trim_ascii_start().first().copied()
}

pub fn opens_array(text: &[u8]) -> bool {
    matches!(first_item(text), Some(b'{' | b'"' | b']'))
}

/// A JSON document that is spread over lines is not a record, and a style sheet has no quote.
fn is_record(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'{', members @ .., b'}'] if members.trim_ascii_start().starts_with(b"\""))
}

/// Whether `text` starts with at least so many records, and its first two lines are nothing else.
pub fn starts_with_records(text: &[u8], least: usize) -> bool {
    let lines =
        text.split(|byte| b"\n\r".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    let may_start = text.trim_ascii_start().starts_with(b"{");
    may_start && lines.clone().take(2).all(is_record) && lines.take(least).count() == least
}

/// The warning for a file that is one document, if it holds many.
pub fn doubt_about_whole(source: &Source, text: &[u8]) -> Option<fn(Place) -> Notice> {
    let is_array = opens_array(text) && text.trim_ascii_end().ends_with(b"]");
    let is_json =
        is_array || starts_with_records(text, if is_standard(&source.path) { 1 } else { 2 });
    match &*split_name(&source.path).1 {
        "csv" | "tsv" | "jsonl" | "ndjson" => Some(Notice::WithoutTextField),
        "json" => is_json.then_some(Notice::WithoutTextField),
        _ => is_json.then_some(Notice::LooksLikeRecords),
    }
}

/// Whether a `.json` file has a list of objects or of lists anywhere, as `{"data": [{…}, {…}]}` has, or
/// more keys than one record would.
pub fn wraps_records(source: &Source, text: &[u8]) -> bool {
    let opens_list =
        |bracket: usize| matches!(text[bracket + 1..].trim_ascii_start(), [b'{' | b'[', ..]);
    is_named_json(source)
        && (memchr::memchr_iter(b'[', text).any(opens_list)
            || memchr::memmem::find_iter(text, b"\":").nth(MOST_KEYS_OF_RECORD).is_some())
}

pub fn is_named_json(source: &Source) -> bool {
    split_name(&source.path).1 == "json"
}
