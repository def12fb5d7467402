//! From the strings, numbers, lists and objects that the text fields reach to one record.

use std::fmt::{self, Write};

use super::node::{Content, Member, Node, Outcome, hex, plain_spelling};
use super::page::{DocumentText, Pages, declared_encoding};
use crate::documents::notice::{MAX_DOCUMENT_BYTES, Problem};
use crate::records::encoding::Encoding;
use crate::text::Record;

/// What stands between the values that the text fields reach.
const FIELD_GAP: char = '\n';
/// What stands between the values within a list or an object.
const NESTED_GAP: char = ' ';

/// A record so far.
pub struct Gathered {
    encoding: Encoding,
    pages: Pages,
    record: Record,
    pub is_page: bool,
    /// For exact comparison, the length of each text and how they nest, as in `5,;0,[2,3,];`.
    division: Option<String>,
}

impl Gathered {
    pub fn new(encoding: Encoding, pages: Pages, is_exact: bool) -> Self {
        let division = is_exact.then(String::new);
        Self { encoding, pages, record: Record::default(), is_page: false, division }
    }

    /// Adds a value that a text field has reached.
    pub fn push_field<'a, N: Node<'a>>(&mut self, node: N) -> Outcome {
        self.push_content(node.content()?, node, FIELD_GAP)
    }

    fn push_content<'a, N: Node<'a>>(
        &mut self,
        content: Content<'a, N>,
        node: N,
        gap: char,
    ) -> Outcome {
        let is_nested = gap == NESTED_GAP;
        let is_exact = self.division.is_some();
        match content {
            Content::Null if is_nested => {
                self.push_text("null", gap)?;
                self.mark(format_args!("n"));
                Ok(())
            }
            Content::Null => Ok(()),
            Content::Text(text) => self.push_page(DocumentText::of(text, self.pages), gap),
            Content::Bytes(bytes) => {
                let encoding = declared_encoding(bytes, self.pages).unwrap_or(self.encoding);
                match DocumentText::decode(bytes, encoding, self.pages) {
                    Ok(text) => self.push_page(text, gap),
                    Err(_) if is_nested => self.push_value(&hex(bytes), gap),
                    Err(problem) => Err(problem),
                }
            }
            Content::Number(number) if is_exact => self.push_value(&number, gap),
            Content::Number(number) => self.push_value(&plain_spelling(&number), gap),
            Content::List => self.push_list(node, gap),
            Content::Object(members) => self.push_object(members, gap),
        }
    }

    /// A list counts by its items.
    fn push_list<'a, N: Node<'a>>(&mut self, list: N, gap: char) -> Outcome {
        self.push_text("", gap)?;
        self.mark(format_args!("["));
        list.for_each_item(&mut |item| self.push_content(item.content()?, item, NESTED_GAP))?;
        self.mark(format_args!("]"));
        Ok(())
    }

    /// An object counts by its keys and values, in the order of the keys. A null member counts as
    /// absent, since a table cannot tell the two apart.
    fn push_object<'a, N: Node<'a>>(
        &mut self,
        mut members: Vec<Member<'a, N>>,
        gap: char,
    ) -> Outcome {
        members.sort_by(|(key, _), (other_key, _)| key.cmp(other_key));
        members.dedup_by(|(key, _), (earlier_key, _)| key == earlier_key);

        self.push_text("", gap)?;
        self.mark(format_args!("{{"));
        for (key, value) in members {
            let content = value.content()?;
            if !matches!(content, Content::Null) {
                self.push_text(&key, NESTED_GAP)?;
                self.push_content(content, value, NESTED_GAP)?;
            }
        }
        self.mark(format_args!("}}"));
        Ok(())
    }

    pub fn end_field(&mut self, position: usize) {
        self.record.end_field(position);
        self.mark(format_args!(";"));
    }

    /// Joining makes one text of `("a\nb", "c")` and `("a", "b\nc")`, so the division follows it,
    /// after a NUL. One value of one field, which is two marks, needs none.
    pub fn finish(mut self) -> Record {
        if let Some(division) = &self.division
            && division.split_terminator([',', ';']).count() > 2
            && !self.record.text.is_empty()
        {
            self.record.push_text(division, '\0');
        }
        self.record.finished()
    }

    fn push_page(&mut self, text: DocumentText, gap: char) -> Outcome {
        self.is_page |= text.is_page;
        if text.markup != 0 {
            self.record.markup = (self.record.markup.wrapping_mul(31) ^ text.markup).max(1);
        }
        self.push_value(&text.words, gap)
    }

    fn push_value(&mut self, value: &str, gap: char) -> Outcome {
        self.make_room(value)?;
        self.record.push_value(value, gap);
        Ok(())
    }

    fn push_text(&mut self, text: &str, gap: char) -> Outcome {
        self.make_room(text)?;
        self.record.push_text(text, gap);
        Ok(())
    }

    /// Notes the length of a text that is about to be added, and refuses one that would not fit.
    fn make_room(&mut self, text: &str) -> Outcome {
        self.mark(format_args!("{},", text.len()));
        let fits = self.record.text.len() + text.len() <= MAX_DOCUMENT_BYTES;
        if fits { Ok(()) } else { Err(Problem::TooLarge) }
    }

    /// Adds to the division, if it is kept.
    #[inline]
    fn mark(&mut self, mark: fmt::Arguments) {
        if let Some(division) = &mut self.division {
            _ = division.write_fmt(mark);
        }
    }
}
