//! A whole file as one document.

use std::io::Read;

use html5gum::{Token, Tokenizer};

use super::decode::Decoder;
use super::notice::{MAX_DOCUMENT_BYTES, Problem};
use super::source::{Counter, Source};
use crate::input::split_name;
use crate::text::visible_text;

/// A page must declare its encoding within this many bytes.
const DECLARATION_BYTES: usize = 4096;

/// The file's text; of an HTML page, the visible text.
pub fn read(source: &Source, decoder: Decoder, counter: &Counter) -> Result<String, Problem> {
    let size = source.size().unwrap_or(0);
    if size > MAX_DOCUMENT_BYTES as u64 {
        return Err(Problem::TooLarge);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let input = source.open(counter).and_then(|(input, _)| decoder.stream(input));
    let read = input
        .and_then(|(input, _)| input.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Problem::Unreadable(error.to_string()))? > MAX_DOCUMENT_BYTES {
        return Err(Problem::TooLarge);
    }

    let opens = |tag: &&str| {
        bytes
            .trim_ascii_start()
            .get(..tag.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
    };
    if matches!(&*split_name(&source.path).1, "html" | "htm" | "xhtml")
        || ["<!doctype html", "<html"].iter().any(opens)
    {
        let label = declared_encoding(&bytes[..bytes.len().min(DECLARATION_BYTES)]);
        return Ok(visible_text(&decoder.or_declared(label.as_deref()).text(&bytes)?));
    }
    decoder.text(&bytes).map(Into::into)
}

/// From `<meta charset>`, `<meta http-equiv="content-type">` or an XML declaration.
fn declared_encoding(start: &[u8]) -> Option<Vec<u8>> {
    let after = |text: &[u8], key: &[u8]| {
        let text = text.to_ascii_lowercase();
        let rest = &text[memchr::memmem::find(&text, key)? + key.len()..];
        rest.split(|byte| b"=\"'; ?".contains(byte))
            .find(|label| !label.is_empty())
            .map(<[u8]>::to_vec)
    };
    let mut tokens = Tokenizer::new(start).flatten();
    let declared = |token| match token {
        Token::StartTag(tag) if **tag.name == *b"meta" => {
            let attribute = |name: &[u8]| tag.attributes.get(name).map(|value| value.to_vec());
            attribute(b"charset").or_else(|| {
                attribute(b"http-equiv").and(after(&attribute(b"content")?, b"charset"))
            })
        }
        // An HTML tokenizer takes the declaration for a comment.
        Token::Comment(text) if text.starts_with(b"?xml") => after(&text, b"encoding"),
        Token::StartTag(tag) if **tag.name == *b"body" => Some(Vec::new()),
        _ => None,
    };
    tokens.find_map(declared)
}
