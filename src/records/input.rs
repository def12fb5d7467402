//! Opening an input of documents or fingerprints, however it is compressed.

use std::io::{self, Cursor, Read};
use std::path::Path;

use super::compression::Compression;

pub(crate) type Input<'a> = Box<dyn Read + Send + 'a>;

/// The signature, and the first byte of the Thrift structure that follows it.
const PARQUET: &[u8] = b"PAR1\x15";
#[cfg(feature = "documents")]
pub(crate) const ARROW_FILE: &[u8] = b"ARROW1\0\0";
#[cfg(feature = "documents")]
const ARROW_STREAM: &[u8] = b"\xff\xff\xff\xff";

/// The compression that a file's name implies, and the extension before that, in lower case.
pub(crate) fn split_name(path: &Path) -> (Compression, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (stem, last) = name.rsplit_once('.').unwrap_or_default();
    let compression = Compression::of_extension(last);
    let plain = if compression == Compression::None { &name } else { stem };
    (compression, plain.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned())
}

/// An input with its first bytes, which are still to be read from it.
pub(crate) struct Peeked<'a> {
    pub start: Vec<u8>,
    pub input: Input<'a>,
}

impl<'a> Peeked<'a> {
    /// Reads until `is_enough`, or to the end.
    pub fn new(mut input: Input<'a>, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<Self> {
        let (mut start, mut buffer) = (Vec::new(), [0; 4096]);
        while !is_enough(&start) {
            match input.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => start.extend(&buffer[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { input: Box::new(Cursor::new(start.clone()).chain(input)), start })
    }

    /// Reads no more than it takes to know a signature, so a slow pipe's first line is not held up.
    #[cfg(feature = "documents")]
    pub fn to_signature(input: Input<'a>) -> io::Result<Self> {
        Self::new(input, |start| {
            let signatures = [PARQUET, ARROW_FILE, ARROW_STREAM];
            !Compression::is_undecided(start)
                && !signatures.iter().any(|signature| signature.starts_with(start))
        })
    }

    pub fn is_parquet(&self) -> bool {
        self.start.starts_with(PARQUET)
    }

    #[cfg(feature = "documents")]
    pub fn is_arrow(&self) -> bool {
        self.start.starts_with(ARROW_FILE) || self.start.starts_with(ARROW_STREAM)
    }

    pub fn compression(&self) -> Compression {
        Compression::of_start(&self.start)
    }

    pub fn decompressed(self) -> io::Result<Input<'a>> {
        self.compression().decompress(self.input)
    }
}

/// A nameless copy, for input that must be read twice or from its end.
#[cfg(any(feature = "documents", feature = "parquet"))]
pub(crate) fn spool(mut input: Input) -> io::Result<std::fs::File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut input, &mut copy).map(|_| copy)
}

#[cfg(not(all(feature = "zstd", feature = "xz", feature = "bzip2", feature = "parquet")))]
pub(crate) fn needs_feature(feature: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this needs hamdex's feature `{feature}`"))
}
