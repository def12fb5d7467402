//! From the strings, numbers, lists and objects that the text fields reach to one record.

use std::fmt::{self, Write};

use super::node::{Content, Node, Outcome, hex};
use super::page::{Pages, Text, declared_encoding};
use super::path::plain_spelling;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Problem};
use crate::records::encoding::Encoding;
use crate::text::Record;

/// What stands between the parts of a list or an object.
const NESTED_GAP: char = ' ';

/// A record so far.
pub struct Gathered {
    encoding: Encoding,
    pages: Pages,
    record: Record,
    pub is_page: bool,
    /// For exact comparison, the length of each part and how they nest.
    division: Option<String>,
}

impl Gathered {
    pub fn new(encoding: Encoding, pages: Pages, is_exact: bool) -> Self {
        let division = is_exact.then(String::new);
        Self { encoding, pages, record: Record::default(), is_page: false, division }
    }

    /// A list counts by its items, and an object by its keys and values in the order of the keys.
    /// A null member counts as absent, since a table cannot tell the two apart.
    pub fn push_content<'a, N: Node<'a>>(
        &mut self,
        content: Content<'a, N>,
        node: N,
        gap: char,
    ) -> Outcome {
        match content {
            Content::Null if gap == NESTED_GAP => {
                self.push_text("null", gap)?;
                self.mark(format_args!("n"));
            }
            Content::Null => {}
            Content::Text(text) => self.push_page(Text::of(text, self.pages), gap)?,
            Content::Bytes(bytes) => {
                let encoding = declared_encoding(bytes, self.pages).unwrap_or(self.encoding);
                match Text::decode(bytes, encoding, self.pages) {
                    Err(_) if gap == NESTED_GAP => self.push_value(&hex(bytes), gap)?,
                    text => self.push_page(text?, gap)?,
                }
            }
            Content::Number(number) if self.division.is_some() => self.push_value(&number, gap)?,
            Content::Number(number) => self.push_value(&plain_spelling(&number), gap)?,
            Content::List => {
                self.push_text("", gap)?;
                self.mark(format_args!("["));
                node.for_each_item(&mut |item| {
                    self.push_content(item.content()?, item, NESTED_GAP)
                })?;
                self.mark(format_args!("]"));
            }
            Content::Object(mut members) => {
                self.push_text("", gap)?;
                self.mark(format_args!("{{"));
                members.sort_by(|a, b| a.0.cmp(&b.0));
                members.dedup_by(|a, b| a.0 == b.0);
                for (key, value) in members {
                    let content = value.content()?;
                    if !matches!(content, Content::Null) {
                        self.push_text(&key, NESTED_GAP)?;
                        self.push_content(content, value, NESTED_GAP)?;
                    }
                }
                self.mark(format_args!("}}"));
            }
        }
        Ok(())
    }

    pub fn end_field(&mut self, position: usize) {
        self.record.end_field(position);
        self.mark(format_args!(";"));
    }

    /// Joining makes one text of `("a\nb", "c")` and `("a", "b\nc")`, so the division follows it, after a NUL.
    pub fn finish(mut self) -> Record {
        if let Some(division) = &self.division
            && division.split_terminator([',', ';']).count() > 2
            && !self.record.text.is_empty()
        {
            self.record.push_text(division, '\0');
        }
        self.record.finished()
    }

    fn push_page(&mut self, text: Text, gap: char) -> Outcome {
        self.is_page |= text.is_page;
        if text.markup != 0 {
            self.record.markup = (self.record.markup.wrapping_mul(31) ^ text.markup).max(1);
        }
        self.push_value(&text.words, gap)
    }

    fn push_value(&mut self, value: &str, gap: char) -> Outcome {
        self.make_room(value).map(|()| self.record.push_value(value, gap))
    }

    fn push_text(&mut self, text: &str, gap: char) -> Outcome {
        self.make_room(text).map(|()| self.record.push_text(text, gap))
    }

    fn make_room(&mut self, text: &str) -> Outcome {
        self.mark(format_args!("{},", text.len()));
        let fits = self.record.text.len() + text.len() <= MAX_DOCUMENT_BYTES;
        if fits { Ok(()) } else { Err(Problem::TooLarge) }
    }

    #[inline]
    fn mark(&mut self, mark: fmt::Arguments) {
        if let Some(division) = &mut self.division {
            _ = division.write_fmt(mark);
        }
    }
}
