//! Opening a source that should hold text.

use std::io::Read;

use super::fields::Fields;
use super::source::{Counter, Fault, Source, Splitting};
use crate::documents::notice::Problem;
use crate::records::encoding::Encoding;
use crate::records::input::{Input, Peeked, split_name};
use crate::records::warc;

/// Enough for a byte-order mark and each signature below.
const START_BYTES: usize = 10;

/// The bytes after the byte-order mark, decompressed.
pub struct TextInput {
    pub input: Input<'static>,
    /// The first few, which are still to be read.
    pub start: Vec<u8>,
    pub mark: Vec<u8>,
    /// That of the mark, or else the one that was given.
    pub encoding: Encoding,
}

impl TextInput {
    pub fn open(source: &Source, fields: &Fields, counter: &Counter) -> Result<Self, Fault> {
        let failed = |cause| Fault::of_read(&source.place, cause);
        let is_enough = |start: &[u8]| start.len() >= START_BYTES || start.contains(&b'\n');
        let (input, _) = source.open(counter).map_err(failed)?;
        let peeked = Peeked::new(input, is_enough).map_err(failed)?;
        if let Some(kind) = other_format(&peeked, source) {
            return Err(Fault::Unusable(Problem::OtherFormat(kind)));
        }
        let Peeked { mut start, mut input } = peeked;
        let (encoding, mark_bytes) = Encoding::marked(&start).unwrap_or((fields.encoding, 0));
        let mut mark = Vec::from_iter(start.drain(..mark_bytes));
        input.read_exact(&mut mark).map_err(failed)?;
        Ok(Self { input, start, mark, encoding })
    }
}

/// What a corpus may be stored as that would otherwise pass for a binary file, or for one document.
fn other_format(peeked: &Peeked, source: &Source) -> Option<&'static str> {
    let is_archive =
        peeked.start.starts_with(warc::SIGNATURE) || split_name(&source.path).1 == "warc";
    if is_archive && source.splitting != Splitting::Wet {
        Some("a web archive, of which only the text in a file named .wet is read")
    } else if peeked.is_parquet() && split_name(&source.path).1 == "parquet" {
        Some("Parquet, which is read by rows and never as a whole")
    } else if peeked.is_parquet() {
        Some("Parquet; give it a name in .parquet, or set `DocumentOptions::text_fields`")
    } else {
        None
    }
}
