//! Opening a source that should hold text.

use std::io::Read;

use super::fields::Fields;
use super::source::{Counter, Fault, Source, Splitting};
use crate::documents::notice::Problem;
use crate::message::{Message, Phrase, Setting, message};
use crate::records::encoding::Encoding;
use crate::records::input::{Input, Peeked};
use crate::records::warc;

/// Enough for a byte-order mark and each signature below.
const START_BYTES: usize = 10;

/// The bytes after the byte-order mark, decompressed.
pub struct TextInput {
    pub input: Input<'static>,
    /// The first few bytes, which are still to be read.
    pub start: Vec<u8>,
    /// The byte-order mark, if there is one.
    pub mark: Vec<u8>,
    /// The encoding that the mark stands for, or else the one that was given.
    pub encoding: Encoding,
}

impl TextInput {
    pub fn open(source: &Source, fields: &Fields, counter: &Counter) -> Result<Self, Fault> {
        let failed = |cause| Fault::of_read(&source.location, cause);
        let is_enough = |start: &[u8]| start.len() >= START_BYTES || start.contains(&b'\n');
        let (input, _) = source.open(counter).map_err(failed)?;
        let peeked = Peeked::new(input, is_enough).map_err(failed)?;
        if let Some(format) = other_format(&peeked, source) {
            return Err(Fault::Unusable(Problem::OtherFormat(format)));
        }

        let Peeked { mut start, mut input } = peeked;
        let (encoding, mark_bytes) = Encoding::marked(&start).unwrap_or((fields.encoding, 0));
        let mut mark = Vec::from_iter(start.drain(..mark_bytes));
        // The input still starts with what was peeked at, so the mark is taken from it too.
        input.read_exact(&mut mark).map_err(failed)?;
        Ok(Self { input, start, mark, encoding })
    }
}

/// What a corpus may be stored as that would otherwise pass for a binary file, or for one document.
fn other_format(peeked: &Peeked, source: &Source) -> Option<Message> {
    let is_archive = peeked.start.starts_with(warc::SIGNATURE) || source.extension() == "warc";
    if is_archive && source.splitting != Splitting::Wet {
        Some("a web archive, of which only the text in a file named .wet is read".into())
    } else if peeked.is_parquet() && source.extension() == "parquet" {
        Some("Parquet, which is read by rows and never as a whole".into())
    } else if peeked.is_parquet() {
        Some(message!["Parquet; give it a name in .parquet, or ", Phrase::Set(Setting::TextFields)])
    } else {
        None
    }
}
