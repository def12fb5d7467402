//! The records of a WET file, in which Common Crawl publishes the text of its pages.
//!
//! ```text
//! WARC/1.0 | lines of `Name: value` | an empty line | Content-Length bytes | two line breaks
//! ```

use std::ops::Range;

pub const SIGNATURE: &[u8] = b"WARC/1.";
const MAX_HEADER_BYTES: usize = 1 << 20;

/// What a record's header says.
#[derive(Clone)]
pub struct Header {
    /// Whether its content is the text of a page.
    pub is_conversion: bool,
    pub uri: Option<String>,
    /// Within the record.
    pub content: Range<usize>,
}

#[derive(Default)]
pub struct Scanner {
    /// The bytes of the current record so far, and those of its header.
    length: usize,
    head: Vec<u8>,
    header: Option<Header>,
    breaks_after_content: usize,
    is_malformed: bool,
}

impl Scanner {
    /// For [`Cutter::cut_by`](super::cutter::Cutter::cut_by).
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() && self.breaks_after_content < 2 && !self.is_malformed {
            let position = self.length + at;
            match &self.header {
                Some(Header { content, .. }) if position < content.end => {
                    at += (content.end - position).min(bytes.len() - at);
                    continue;
                }
                Some(_) if bytes[at] == b'\n' => self.breaks_after_content += 1,
                Some(_) => self.is_malformed = bytes[at] != b'\r',
                None => self.extend_head(bytes[at]),
            }
            at += 1;
        }
        self.length += at;
        (self.breaks_after_content == 2 || self.is_malformed).then_some(at)
    }

    fn extend_head(&mut self, byte: u8) {
        self.head.push(byte);
        let is_after_empty_line = self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n");
        if is_after_empty_line && !self.head.trim_ascii().is_empty() {
            self.header = parse(&self.head);
            self.is_malformed = self.header.is_none();
        }
        self.is_malformed |= self.head.len() > MAX_HEADER_BYTES;
    }

    /// The header of the record that has been cut, unless that is malformed or cut short.
    pub fn finish(&mut self) -> Option<Header> {
        let Self { length, header, is_malformed, .. } = std::mem::take(self);
        header.filter(|header| !is_malformed && header.content.end <= length)
    }
}

fn parse(head: &[u8]) -> Option<Header> {
    let text = String::from_utf8_lossy(head);
    let field = |wanted: &str| {
        let mut fields = text.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    };
    let length = field("Content-Length")?.parse().ok()?;
    head.trim_ascii_start().starts_with(SIGNATURE).then_some(Header {
        is_conversion: field("WARC-Type")?.eq_ignore_ascii_case("conversion"),
        // Version 1.0's grammar has the brackets, and its examples do not.
        uri: field("WARC-Target-URI").map(|uri| uri.trim_matches(['<', '>']).into()),
        content: head.len()..head.len().checked_add(length)?,
    })
}
