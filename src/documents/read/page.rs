//! The text of a file, line or field that may be an HTML page.

use std::borrow::Cow;

use html5gum::{Token, Tokenizer};
use xxhash_rust::xxh3::xxh3_64;

use crate::documents::notice::Problem;
use crate::records::encoding::Encoding;
use crate::text::{Record, grams, visible_text};

/// A page must declare its encoding within this many bytes.
const DECLARATION_BYTES: usize = 4096;
/// A page that shows fewer words is told from others by its markup: it may be all script.
const LEAST_VISIBLE_WORDS: usize = 20;

/// Which texts are pages.
#[derive(Clone, Copy, PartialEq)]
pub enum Pages {
    All,
    /// Those that start with a doctype or `<html`.
    ThatStartSo,
    None,
}

impl Pages {
    fn include(self, text: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::ThatStartSo => starts_as_page(text),
            Self::None => false,
        }
    }
}

/// The text that counts of a file, a line or a field.
pub struct DocumentText<'a> {
    pub words: Cow<'a, str>,
    /// Whether it is the visible text of a page.
    pub is_page: bool,
    /// For [`Record::markup`].
    pub markup: u64,
}

impl<'a> DocumentText<'a> {
    #[inline]
    pub fn of(text: Cow<'a, str>, pages: Pages) -> Self {
        if !pages.include(text.as_bytes()) {
            return Self { words: text, is_page: false, markup: 0 };
        }
        let words = visible_text(&text);
        let shows_enough = grams::has_words(&words, LEAST_VISIBLE_WORDS);
        let markup = if shows_enough { 0 } else { xxh3_64(text.trim().as_bytes()).max(1) };
        Self { words: words.into(), is_page: true, markup }
    }

    pub fn decode(bytes: &'a [u8], encoding: Encoding, pages: Pages) -> Result<Self, Problem> {
        Ok(Self::of(encoding.decode(bytes).ok_or(Problem::Encoding)?, pages))
    }

    /// [`Self::decode`] for a file or a line, which unlike a text field may well be no text at all.
    pub fn unless_binary(
        bytes: &'a [u8],
        encoding: Encoding,
        pages: Pages,
    ) -> Result<Self, Problem> {
        let has_nul = if encoding.is_utf16() {
            let (code_units, _) = bytes.as_chunks();
            code_units.contains(&[0; 2])
        } else {
            memchr::memchr(0, bytes).is_some()
        };
        if has_nul { Err(Problem::Binary) } else { Self::decode(bytes, encoding, pages) }
    }

    pub fn into_record(self) -> Record {
        Record { markup: self.markup, ..Record::of_text(self.words.into()) }
    }
}

/// The encoding that some bytes declare, if they are a page as its server sent it.
pub fn declared_encoding(bytes: &[u8], pages: Pages) -> Option<Encoding> {
    let is_page = pages == Pages::All || starts_as_page(bytes);
    if !is_page {
        return None;
    }
    first_declaration(&bytes[..bytes.len().min(DECLARATION_BYTES)])
}

fn starts_as_page(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    let opens =
        |tag: &[u8]| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    opens(b"<!doctype html") || opens(b"<html")
}

/// The first known encoding that is declared before the page's body.
fn first_declaration(start: &[u8]) -> Option<Encoding> {
    let is_in_head =
        |token: &Token| !matches!(token, Token::StartTag(tag) if **tag.name == *b"body");
    let head = Tokenizer::new(start).flatten().take_while(is_in_head);
    head.filter_map(declared_label).find_map(|label| Encoding::declared(&label))
}

/// The label in `<meta charset>`, `<meta http-equiv="content-type">` or an XML declaration.
fn declared_label(token: Token) -> Option<Vec<u8>> {
    match token {
        Token::StartTag(tag) if **tag.name == *b"meta" => {
            let attribute = |name: &[u8]| tag.attributes.get(name).map(|value| value.to_vec());
            if let Some(label) = attribute(b"charset") {
                Some(label)
            } else if attribute(b"http-equiv").is_some() {
                label_after(&attribute(b"content")?, b"charset")
            } else {
                None
            }
        }
        // An HTML tokenizer takes the declaration for a comment.
        Token::Comment(text) if text.starts_with(b"?xml") => label_after(&text, b"encoding"),
        _ => None,
    }
}

/// The word that follows `key`, as `utf-8` does in `text/html; charset=UTF-8`.
fn label_after(text: &[u8], key: &[u8]) -> Option<Vec<u8>> {
    let text = text.to_ascii_lowercase();
    let rest = &text[memchr::memmem::find(&text, key)? + key.len()..];
    let mut words = rest.split(|byte| b"=\"'; ?".contains(byte));
    words.find(|word| !word.is_empty()).map(<[u8]>::to_vec)
}
