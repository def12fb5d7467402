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
    /// Where its content lies within the record.
    pub content: Range<usize>,
}

/// Finds where each record ends, and reads its header on the way.
#[derive(Default)]
pub struct Scanner {
    /// How many bytes the current record has so far.
    length: usize,
    /// The bytes of its header, which is parsed once it is whole.
    head: Vec<u8>,
    header: Option<Header>,
    breaks_after_content: usize,
    is_malformed: bool,
}

impl Scanner {
    /// How many of these bytes complete the record, for [`Cutter::cut_by`](super::cutter::Cutter::cut_by).
    pub fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() && !self.has_ended() {
            let offset = self.length + at;
            match &self.header {
                Some(Header { content, .. }) if offset < content.end => {
                    at += (content.end - offset).min(bytes.len() - at);
                    continue;
                }
                Some(_) if bytes[at] == b'\n' => self.breaks_after_content += 1,
                Some(_) => self.is_malformed = bytes[at] != b'\r',
                None => self.extend_head(bytes[at]),
            }
            at += 1;
        }
        self.length += at;
        self.has_ended().then_some(at)
    }

    fn has_ended(&self) -> bool {
        self.breaks_after_content == 2 || self.is_malformed
    }

    fn extend_head(&mut self, byte: u8) {
        self.head.push(byte);
        let is_after_empty_line = self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n");
        if is_after_empty_line && !self.head.trim_ascii().is_empty() {
            self.header = parse_header(&self.head);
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

/// `None` if it lacks the signature, the type or a length.
fn parse_header(head: &[u8]) -> Option<Header> {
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
