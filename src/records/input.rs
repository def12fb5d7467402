//! Opening an input of documents or fingerprints, however it is compressed.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;

use super::compression::Compression;

/// A file, a pipe, or a decompressor of either.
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
    let (_, extension) = plain.rsplit_once('.').unwrap_or_default();
    (compression, extension.to_owned())
}

/// An input with its first bytes, which are still to be read from it.
pub(crate) struct Peeked<'a> {
    pub start: Vec<u8>,
    pub input: Input<'a>,
}

impl<'a> Peeked<'a> {
    /// Reads until `is_enough`, or to the end.
    pub fn new(mut input: Input<'a>, is_enough: impl Fn(&[u8]) -> bool) -> io::Result<Self> {
        let mut start = Vec::new();
        let mut buffer = [0; 4096];
        while !is_enough(&start) {
            match input.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => start.extend(&buffer[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let input = Box::new(Cursor::new(start.clone()).chain(input));
        Ok(Self { start, input })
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

    /// The whole input, with the compression undone that its first bytes show.
    pub fn decompressed(self) -> io::Result<Input<'a>> {
        let compression = self.compression();
        let input = self.input;
        Ok(match compression {
            Compression::None => input,
            Compression::Gzip => {
                let input = BufReader::with_capacity(32 << 10, input);
                Box::new(GzipMembers { current: Some(GzDecoder::new(input)) })
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::new(input)?;
                // Large dumps are made with `--long=31`.
                decoder.window_log_max(if usize::BITS < 64 { 30 } else { 31 })?;
                Box::new(decoder)
            }
            #[cfg(feature = "xz")]
            Compression::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(input)),
            #[cfg(feature = "bzip2")]
            Compression::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
            #[cfg(not(all(feature = "zstd", feature = "xz", feature = "bzip2")))]
            _ => return Err(needs_feature(&format!("{compression:?}").to_lowercase())),
        })
    }
}

/// Reads one member after another, and passes over the zeros with which tapes and `dd` pad a file.
struct GzipMembers<R> {
    /// `None` after the last.
    current: Option<GzDecoder<R>>,
}

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }

            let rest = member.get_mut().fill_buf()?;
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
            if rest.is_empty() {
                self.current = None;
            } else if zeros > 0 {
                member.get_mut().consume(zeros);
            } else {
                self.current = self.current.take().map(|ended| GzDecoder::new(ended.into_inner()));
            }
        }
        Ok(0)
    }
}

/// A nameless copy, for input that must be read twice or from its end.
#[cfg(any(feature = "documents", feature = "parquet"))]
pub(crate) fn spool(mut input: Input) -> io::Result<std::fs::File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut input, &mut copy)?;
    Ok(copy)
}

/// The error for an input that this build cannot read.
#[cfg(not(all(feature = "zstd", feature = "xz", feature = "bzip2", feature = "parquet")))]
pub(crate) fn needs_feature(feature: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this needs hamdex's feature `{feature}`"))
}
