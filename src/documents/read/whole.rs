//! A whole file as one document, and the signs that it holds many.

use std::io::Read;

use super::fields::{Fields, Found};
use super::page::{DocumentText, Pages, declared_encoding};
use super::sniff::{opens_array, starts_with_records};
use super::source::{Counter, Fault, Source, is_standard};
use super::text_input::TextInput;
use crate::AnyId;
use crate::documents::notice::{Doubt, MAX_DOCUMENT_BYTES, Notice, Problem};
use crate::records::json::unescape_strings;

/// A JSON file with more keys is taken for many records.
const MOST_KEYS_OF_RECORD: usize = 64;

/// What the file holds. Its id is its path.
pub fn read(source: &Source, fields: &Fields, counter: &Counter) -> Found {
    let Some(name) = source.path.to_str() else {
        return Found::failed(Problem::unreadable("its name is not UTF-8"));
    };
    let mut found = Found::plain(read_text(source, fields, counter));
    found.id = Some(AnyId::Text(name.into()));

    if let Ok(record) = &mut found.record
        && !found.is_page
    {
        let text = record.text.as_bytes();
        let doubt = doubt_about(source, text);
        if !fields.means_whole_files {
            // A file of records that is nearly the same as another still has records of its own.
            record.is_verbatim = doubt.is_some() || wraps_records(source, text);
            found.doubt = doubt;
        }
        if fields.unescapes_json && (doubt.is_some() || source.is_named_json()) {
            record.text = unescape_strings(&record.text);
        }
    }
    found
}

/// The file's text; of an HTML page, the visible text.
pub fn read_text(
    source: &Source,
    fields: &Fields,
    counter: &Counter,
) -> Result<DocumentText<'static>, Problem> {
    let opened = TextInput::open(source, fields, counter).map_err(Fault::into_problem)?;
    let bytes = read_within_limit(opened.input, source.size().unwrap_or(0))?;

    // A file that is named as a page declares its encoding as one, even where its markup counts.
    let is_named_page = matches!(&*source.extension(), "html" | "htm" | "xhtml");
    let declaring = if is_named_page { Pages::All } else { fields.pages };
    let pages = if fields.pages == Pages::None { Pages::None } else { declaring };

    let declared = if opened.mark.is_empty() { declared_encoding(&bytes, declaring) } else { None };
    let text = DocumentText::unless_binary(&bytes, declared.unwrap_or(opened.encoding), pages)?;
    Ok(DocumentText { words: text.words.into_owned().into(), ..text })
}

fn read_within_limit(input: impl Read, stored_size: u64) -> Result<Vec<u8>, Problem> {
    let limit = MAX_DOCUMENT_BYTES as u64;
    if stored_size > limit {
        return Err(Problem::TooLarge);
    }
    let mut bytes = Vec::with_capacity(stored_size as usize + 1);
    let read = input.take(limit + 1).read_to_end(&mut bytes);
    read.map_err(|error| Problem::unreadable(error.to_string()))?;
    if bytes.len() > MAX_DOCUMENT_BYTES { Err(Problem::TooLarge) } else { Ok(bytes) }
}

/// The warning for a file that is one document, if it holds many.
fn doubt_about(source: &Source, text: &[u8]) -> Option<Doubt> {
    let is_array = opens_array(text) && text.trim_ascii_end().ends_with(b"]");
    let least_records = if is_standard(&source.path) { 1 } else { 2 };
    let is_json = is_array || starts_with_records(text, least_records);
    match &*source.extension() {
        "csv" | "tsv" | "jsonl" | "ndjson" => Some(Notice::WithoutTextField),
        "json" if is_json => Some(Notice::WithoutTextField),
        _ if is_json => Some(Notice::LooksLikeRecords),
        _ => None,
    }
}

/// Whether a `.json` file has a list of objects or of lists anywhere, as `{"data": [{…}, {…}]}` has, or
/// more keys than one record would.
fn wraps_records(source: &Source, text: &[u8]) -> bool {
    let opens_list =
        |bracket: usize| matches!(text[bracket + 1..].trim_ascii_start(), [b'{' | b'[', ..]);
    let has_list = || memchr::memchr_iter(b'[', text).any(opens_list);
    let has_many_keys =
        || memchr::memmem::find_iter(text, b"\":").nth(MOST_KEYS_OF_RECORD).is_some();
    source.is_named_json() && (has_list() || has_many_keys())
}
