//! Opening a source that should hold text.

use std::io::Read;

use super::decode::{Decoder, Units};
use super::source::{Counter, Fault, Source};
use crate::documents::notice::Problem;
use crate::io::input::{Input, Peeked, split_name};

/// Enough for a byte-order mark and each signature below.
const START_BYTES: usize = 10;

/// The bytes after the byte-order mark, decompressed.
pub struct TextInput {
    pub input: Input<'static>,
    /// The first few, which are still to be read.
    pub start: Vec<u8>,
    pub mark: Vec<u8>,
    pub units: Units,
}

impl TextInput {
    pub fn open(source: &Source, decoder: Decoder, counter: &Counter) -> Result<Self, Fault> {
        let failed = |cause| Fault::of_read(&source.place, cause);
        let is_enough = |start: &[u8]| start.len() >= START_BYTES || start.contains(&b'\n');
        let (input, _) = source.open(counter).map_err(failed)?;
        let peeked = Peeked::new(input, is_enough).map_err(failed)?;
        if let Some(kind) = other_format(&peeked, &split_name(&source.path).1) {
            return Err(Fault::Unusable(Problem::OtherFormat(kind)));
        }
        let Peeked { mut start, mut input } = peeked;
        let (units, mark_bytes) = decoder.units(&start);
        let mut mark = Vec::from_iter(start.drain(..mark_bytes));
        input.read_exact(&mut mark).map_err(failed)?;
        Ok(Self { input, start, mark, units })
    }
}

/// What a corpus may be stored as that would otherwise pass for a binary file, or for one document.
fn other_format(peeked: &Peeked, extension: &str) -> Option<&'static str> {
    let start = &peeked.start[..];
    let is_bzip2 = start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY");
    if start.starts_with(b"\xfd7zXZ\0") || extension == "xz" {
        Some("compressed with xz; decompress it, or compress it with gzip or zstd")
    } else if is_bzip2 || extension == "bz2" {
        Some("compressed with bzip2; decompress it, or compress it with gzip or zstd")
    } else if start.starts_with(b"WARC/1.") || matches!(extension, "warc" | "wet") {
        Some("a web archive (WARC or WET); extract its records to JSON Lines")
    } else if peeked.is_parquet() {
        Some("Parquet; give it a name in .parquet, or set `DocumentOptions::text_fields`")
    } else {
        None
    }
}
