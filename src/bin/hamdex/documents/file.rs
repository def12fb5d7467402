//! A whole file as one document.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use hamdex::text::visible_text;

use super::problem::{MAX_DOCUMENT_BYTES, Problem, warn_if_records};
use crate::input;

/// The name in lower case without `.gz`, and whether it had that.
fn plain_name(path: &Path) -> (String, bool) {
    let name = path.to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").map_or((name.clone(), false), |plain| (plain.to_owned(), true))
}

/// Unzips by the name, and turns UTF-16 with a byte-order mark into UTF-8.
pub fn decoded(path: &Path, bytes: impl Read + Send + 'static) -> impl Read + Send + 'static {
    let bytes: Box<dyn Read + Send> = match plain_name(path).1 {
        true => Box::new(MultiGzDecoder::new(bytes)),
        false => Box::new(bytes),
    };
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn as_text(bytes: &[u8]) -> Result<&str, Problem> {
    if bytes.contains(&0) {
        Err(Problem::Binary)
    } else {
        str::from_utf8(bytes).map_err(|_| Problem::Encoding)
    }
}

/// The file's text; of an HTML page, the visible text.
pub fn read_file(path: &Path) -> Result<String, Problem> {
    let size = input::size(path);
    if size > Some(MAX_DOCUMENT_BYTES as u64) {
        return Err(Problem::TooLarge);
    }
    let mut source =
        input::open(path).map_err(|error| Problem::Unreadable(error.root_cause().to_string()))?;
    if size.is_none() {
        source = Box::new(input::Pump::new(source));
    }
    let mut bytes = Vec::with_capacity(size.unwrap_or(0) as usize + 1);
    let read = decoded(path, source).take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Problem::Unreadable(error.to_string()))? > MAX_DOCUMENT_BYTES {
        return Err(Problem::TooLarge);
    }

    if input::is_stdin(path) {
        warn_if_records("standard input", &bytes);
    }
    let text = as_text(&bytes)?;
    let name = plain_name(path).0;
    let start = text.trim_start().as_bytes();
    let opens = |tag: &&str| {
        start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
    };
    let is_html = [".html", ".htm", ".xhtml"].iter().any(|suffix| name.ends_with(suffix))
        || ["<!doctype html", "<html"].iter().any(opens);
    if is_html {
        Ok(visible_text(text))
    } else {
        String::from_utf8(bytes).map_err(|_| Problem::Encoding)
    }
}
