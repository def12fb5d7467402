//! Opening an input of documents or fingerprints, however it is compressed.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;

pub(crate) type Input<'a> = Box<dyn Read + Send + 'a>;

const GZIP: &[u8] = b"\x1f\x8b\x08";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
/// The signature, and the first byte of the Thrift structure that follows it.
const PARQUET: &[u8] = b"PAR1\x15";
/// What follows the first byte in each of zstd's 16 skippable frames.
const SKIPPABLE: &[u8] = b"\x2a\x4d\x18";
#[cfg(feature = "documents")]
pub(crate) const ARROW_FILE: &[u8] = b"ARROW1\0\0";
#[cfg(feature = "documents")]
const ARROW_STREAM: &[u8] = b"\xff\xff\xff\xff";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

/// The compression that a file's name implies, and the extension before that, in lower case.
pub(crate) fn split_name(path: &Path) -> (Compression, String) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let (compression, plain) = match name.rsplit_once('.') {
        Some((plain, "gz")) => (Compression::Gzip, plain),
        Some((plain, "zst" | "zstd")) => (Compression::Zstd, plain),
        _ => (Compression::None, &*name),
    };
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
            let may_be_skippable =
                matches!(start, [0x50..=0x5f, rest @ ..] if SKIPPABLE.starts_with(rest));
            let signatures = [GZIP, ZSTD, PARQUET, ARROW_FILE, ARROW_STREAM];
            !may_be_skippable && !signatures.iter().any(|signature| signature.starts_with(start))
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
        match &self.start[..] {
            start @ [_, _, _, 0..0x20, ..] if start.starts_with(GZIP) => Compression::Gzip,
            [0x50..=0x5f, rest @ ..] if rest.starts_with(SKIPPABLE) => Compression::Zstd,
            start if start.starts_with(ZSTD) => Compression::Zstd,
            _ => Compression::None,
        }
    }

    pub fn decompressed(self) -> io::Result<Input<'a>> {
        match self.compression() {
            Compression::None => Ok(self.input),
            Compression::Gzip => {
                let input = BufReader::with_capacity(32 << 10, self.input);
                Ok(Box::new(GzipMembers(Some(GzDecoder::new(input)))))
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::new(self.input)?;
                // Large dumps are made with `--long=31`.
                decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
                Ok(Box::new(decoder))
            }
            #[cfg(not(feature = "zstd"))]
            Compression::Zstd => Err(needs_feature("zstd")),
        }
    }
}

/// Reads one member after another, and passes over the zeros with which tapes and `dd` pad a file.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|ended| GzDecoder::new(ended.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}

/// A nameless copy, for input that must be read twice or from its end.
#[cfg(any(feature = "documents", feature = "parquet"))]
pub(crate) fn spool(mut input: Input) -> io::Result<std::fs::File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut input, &mut copy).map(|_| copy)
}

#[cfg(not(all(feature = "zstd", feature = "parquet")))]
pub(crate) fn needs_feature(feature: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this needs hamdex's feature `{feature}`"))
}
