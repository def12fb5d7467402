//! A line or record of a text input with its bytes as they are stored, or what lies between those.

use std::sync::Arc;

use super::csv::Header;
use super::fields::{Fields, Found};
use super::json;
use super::page::DocumentText;
use crate::AnyId;
use crate::documents::notice::Problem;
use crate::id::check_length;
use crate::records::cells::{Cells, without_break};
use crate::records::encoding::Encoding;
use crate::records::warc;

/// What a [`Unit`] is to its file.
pub enum Role {
    /// A line of plain text.
    Line,
    /// A record of JSON Lines.
    JsonLine,
    /// An array's item or an object that is spread over lines, after so many bytes of spaces and a comma.
    JsonValue { gap: usize },
    /// A row of a table.
    Csv { cells: Cells, header: Arc<Header> },
    /// A WET file's record of a page.
    Conversion(warc::Header),
    /// The start of a line that is over the limit.
    TooLarge,
    /// More of that line.
    Rest,
    /// A table's header or a line above it; an array's `[`.
    Header,
    /// What follows the last JSON value.
    Footer,
    /// A line between records.
    Blank,
    /// Any other record of a WET file.
    Aside,
}

/// A stretch of a text input. Together, the units are all its bytes after the byte-order mark.
pub struct Unit {
    /// The line on which its content starts.
    pub line: u64,
    pub bytes: Vec<u8>,
    pub encoding: Encoding,
    pub role: Role,
    /// Whether it is the last line, and has no line break.
    pub is_unended: bool,
}

impl Unit {
    pub fn is_document(&self) -> bool {
        !matches!(self.role, Role::Rest | Role::Header | Role::Footer | Role::Blank | Role::Aside)
    }

    /// Its bytes without what divides it from the JSON value before it.
    pub fn content(&self) -> &[u8] {
        match self.role {
            Role::JsonValue { gap } => &self.bytes[gap..],
            _ => &self.bytes,
        }
    }

    /// Parses it. What is no document has no text.
    pub fn read(&self, fields: &Fields) -> Found {
        match &self.role {
            Role::Line => self.read_plain_line(fields),
            Role::JsonLine => self.read_json(json::read_line, fields),
            Role::JsonValue { .. } => self.read_json(json::read_value, fields),
            Role::Csv { cells, header } => header.find(cells, fields),
            Role::Conversion(header) => self.read_conversion(header, fields),
            Role::TooLarge => Found::failed(Problem::TooLarge),
            _ => Found::failed(Problem::Empty),
        }
    }

    fn read_plain_line(&self, fields: &Fields) -> Found {
        let line = self.encoding.to_utf8(&self.bytes);
        let utf8 = Encoding::default();
        Found::plain(DocumentText::unless_binary(without_break(&line), utf8, fields.pages))
    }

    fn read_json(&self, read: fn(&str, &Fields) -> Found, fields: &Fields) -> Found {
        match self.encoding.decode(self.content()) {
            Some(record) => read(&record, fields),
            None => Found::malformed(Problem::Encoding.message()),
        }
    }

    fn read_conversion(&self, header: &warc::Header, fields: &Fields) -> Found {
        // A crawl has addresses of any length, and one that is too long for an id is no reason to stop.
        let uri = header.uri.clone().filter(|uri| check_length(uri).is_ok());
        let content = &self.bytes[header.content.clone()];
        let text = DocumentText::decode(content, self.encoding, fields.pages);
        Found { id: uri.map(AnyId::Text), ..Found::plain(text) }
    }
}
