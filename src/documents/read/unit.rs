//! A line or record of a text input with its bytes as they are stored, or what lies between those.

use std::sync::Arc;

use super::csv::Header;
use super::fields::{Fields, Found};
use super::json;
use super::page::Text;
use crate::AnyId;
use crate::documents::notice::Problem;
use crate::id::check_length;
use crate::records::cells::{Cells, without_break};
use crate::records::encoding::Encoding;
use crate::records::warc;

pub enum Role {
    Line,
    JsonLine,
    /// An array's item or an object that is spread over lines, after so many bytes of spaces and a comma.
    JsonValue {
        gap: usize,
    },
    Csv(Cells, Arc<Header>),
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

pub struct Unit {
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

    pub fn read(&self, fields: &Fields) -> Found {
        let read_json =
            |read: fn(&str, &Fields) -> Found| match self.encoding.decode(self.content()) {
                Some(record) => read(&record, fields),
                None => Found::malformed(Problem::Encoding.to_string()),
            };
        match &self.role {
            Role::Line => {
                let line = self.encoding.to_utf8(&self.bytes);
                let text =
                    Text::unless_binary(without_break(&line), Encoding::default(), fields.pages);
                Found::plain(text)
            }
            Role::JsonLine => read_json(json::read_line),
            Role::JsonValue { .. } => read_json(json::read_value),
            Role::Csv(cells, header) => header.find(cells, fields),
            Role::Conversion(header) => {
                // A crawl has addresses of any length, and one that is too long for an id is no reason to stop.
                let uri = header.uri.clone().filter(|uri| check_length(uri).is_ok());
                let text =
                    Text::decode(&self.bytes[header.content.clone()], self.encoding, fields.pages);
                Found { id: uri.map(AnyId::Text), ..Found::plain(text) }
            }
            Role::TooLarge => Found::plain(Err(Problem::TooLarge)),
            _ => Found::plain(Err(Problem::Empty)),
        }
    }
}
