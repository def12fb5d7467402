//! The text of a file, line or field that may be an HTML page.

use std::borrow::Cow;

use encoding_rs::Encoding;
use html5gum::{Token, Tokenizer};

use super::decode::Decoder;
use crate::documents::notice::Problem;
use crate::text::visible_text;

/// A page must declare its encoding within this many bytes.
const DECLARATION_BYTES: usize = 4096;

/// Which texts are pages.
#[derive(Clone, Copy, PartialEq)]
pub enum Pages {
    All,
    ThatStartSo,
    None,
}

#[derive(Default)]
pub struct Text<'a> {
    pub words: Cow<'a, str>,
    /// Whether any of it is the visible text of a page.
    pub is_page: bool,
}

impl<'a> Text<'a> {
    #[inline]
    pub fn of(text: Cow<'a, str>, pages: Pages) -> Self {
        let is_page =
            pages == Pages::All || pages == Pages::ThatStartSo && starts_as_page(text.as_bytes());
        Self { words: if is_page { visible_text(&text).into() } else { text }, is_page }
    }

    pub fn decode(bytes: &'a [u8], decoder: Decoder, pages: Pages) -> Result<Self, Problem> {
        let is_page = pages == Pages::All || starts_as_page(bytes);
        let declared = || declared_encoding(&bytes[..bytes.len().min(DECLARATION_BYTES)]);
        let decoder = if is_page { decoder.or_declared(declared()) } else { decoder };
        Ok(Self::of(decoder.text(bytes)?, pages))
    }

    /// [`Self::decode`] for what is not text by its place, as a field is.
    pub fn unless_binary(bytes: &'a [u8], decoder: Decoder, pages: Pages) -> Result<Self, Problem> {
        match memchr::memchr(0, bytes) {
            Some(_) => Err(Problem::Binary),
            None => Self::decode(bytes, decoder, pages),
        }
    }
}

fn starts_as_page(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let opens = |tag: &[u8]| text.get(..tag.len()).is_some_and(|own| own.eq_ignore_ascii_case(tag));
    opens(b"<!doctype html") || opens(b"<html")
}

/// The first that exists, from `<meta charset>`, `<meta http-equiv="content-type">` or an XML
/// declaration.
fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let after = |text: &[u8], key: &[u8]| {
        let text = text.to_ascii_lowercase();
        let rest = &text[memchr::memmem::find(&text, key)? + key.len()..];
        rest.split(|byte| b"=\"'; ?".contains(byte))
            .find(|label| !label.is_empty())
            .map(<[u8]>::to_vec)
    };
    let label = |token| match token {
        Token::StartTag(tag) if **tag.name == *b"meta" => {
            let attribute = |name: &[u8]| tag.attributes.get(name).map(|value| value.to_vec());
            attribute(b"charset").or_else(|| {
                attribute(b"http-equiv").and(after(&attribute(b"content")?, b"charset"))
            })
        }
        // An HTML tokenizer takes the declaration for a comment.
        Token::Comment(text) if text.starts_with(b"?xml") => after(&text, b"encoding"),
        _ => None,
    };
    let is_in_head =
        |token: &Token| !matches!(token, Token::StartTag(tag) if **tag.name == *b"body");
    let mut labels = Tokenizer::new(start).flatten().take_while(is_in_head).filter_map(label);
    labels.find_map(|label| Encoding::for_label_no_replacement(&label))
}
