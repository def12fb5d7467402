//! One input file or pipe.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::notice::Place;
use super::options::DocumentOptions;
use crate::formats::Format;
use crate::input::{Compression, Input, Peeked, split_name, spool};
use crate::parallel::lock;
use crate::{Error, Result};

/// How much of a file in a folder is looked at to see whether it holds records.
const SNIFFED_BYTES: usize = 64 << 10;

/// How an input divides into documents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Splitting {
    Whole,
    Lines,
    JsonLines,
    Csv,
    Parquet,
}

enum Bytes {
    /// With its length and the time of its last change, when it was found.
    File(u64, Option<SystemTime>),
    /// Can be read once. It is here if it has been opened but not yet taken.
    Pipe(Mutex<Option<Input<'static>>>),
    Copied(File),
}

pub struct Source {
    pub path: PathBuf,
    /// For messages.
    pub place: Place,
    /// Its path within the folder that was named; `None` if it was named itself.
    pub relative: Option<PathBuf>,
    pub splitting: Splitting,
    bytes: Bytes,
}

/// Counts the bytes that are read, as they are stored.
pub type Counter = Arc<AtomicU64>;

struct Counted(Input<'static>, Counter);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn looks_like_records(start: &[u8]) -> bool {
    let mut lines = start
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .take(2)
        .peekable();
    lines.peek().is_some() && lines.all(|line| line.starts_with(b"{\"") && line.ends_with(b"}"))
}

impl Source {
    /// `metadata` is `None` for standard input.
    pub fn new(path: PathBuf, relative: Option<PathBuf>, metadata: Option<&Metadata>) -> Self {
        let bytes = match metadata.filter(|metadata| metadata.is_file()) {
            Some(metadata) => Bytes::File(metadata.len(), metadata.modified().ok()),
            None => Bytes::Pipe(Mutex::default()),
        };
        let place =
            Place::of_file(if is_standard(&path) { Path::new("standard input") } else { &path });
        Self { path, place, relative, splitting: Splitting::Whole, bytes }
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self.bytes, Bytes::Pipe(_))
    }

    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File(size, _) => Some(*size),
            Bytes::Copied(copy) => copy.metadata().ok().map(|metadata| metadata.len()),
            Bytes::Pipe(_) => None,
        }
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::io(&self.place.path, cause)
    }

    /// Decides how it divides: by the options, its name, and its first bytes. Those of a pipe are
    /// looked at only if `may_wait`.
    pub fn choose_splitting(&mut self, options: &DocumentOptions, may_wait: bool) {
        let (is_named, format) = (self.relative.is_none(), Format::of_path(&self.path));
        let is_table =
            format == Some(Format::Delimited) && !options.text_fields.is_empty() && !options.jsonl;
        let can_look = may_wait || !self.is_pipe();
        self.splitting = match format {
            Some(Format::Parquet) => Splitting::Parquet,
            _ if (is_named || options.names_records()) && can_look && self.is_parquet() => {
                Splitting::Parquet
            }
            _ if options.lines => Splitting::Lines,
            _ if is_table || options.csv && (is_named || format == Some(Format::Delimited)) => {
                Splitting::Csv
            }
            Some(Format::JsonLines) => Splitting::JsonLines,
            _ if options.names_records() && (is_named || self.starts_with_record()) => {
                Splitting::JsonLines
            }
            _ => Splitting::Whole,
        };
    }

    /// An input that cannot be opened is not, and says why when it is read.
    fn is_parquet(&self) -> bool {
        let Ok(peeked) = self.stored().and_then(Peeked::to_signature) else { return false };
        let is_parquet = peeked.is_parquet();
        if let Bytes::Pipe(opened) = &self.bytes {
            *lock(opened) = Some(peeked.input);
        }
        is_parquet
    }

    fn starts_with_record(&self) -> bool {
        let is_enough = |start: &[u8]| {
            start.len() >= SNIFFED_BYTES || start.trim_ascii_start().contains(&b'\n')
        };
        let peeked =
            self.open(&Counter::default()).and_then(|(input, _)| Peeked::new(input, is_enough));
        let start = peeked.map(|peeked| peeked.start).unwrap_or_default();
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start();
        let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        // A JSON document that is spread over lines is not a record, and a style sheet has no quote.
        let is_object =
            line.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
        is_object && (line.ends_with(b"}") || line.len() >= SNIFFED_BYTES / 2)
            || start.is_empty() && split_name(&self.path).1 == "json"
    }

    /// Makes a pipe readable twice.
    pub fn copy_if_pipe(&mut self) -> Result<()> {
        if self.is_pipe() {
            self.bytes =
                Bytes::Copied(self.stored().and_then(spool).map_err(|cause| self.failed(cause))?);
        }
        Ok(())
    }

    fn file(&self) -> io::Result<File> {
        let Bytes::Copied(copy) = &self.bytes else { return File::open(&self.path) };
        copy.try_clone().and_then(|mut copy| copy.rewind().map(|()| copy))
    }

    /// Its bytes as they are stored.
    pub fn stored(&self) -> io::Result<Input<'static>> {
        let opened = if let Bytes::Pipe(opened) = &self.bytes { lock(opened).take() } else { None };
        match opened {
            Some(input) => Ok(input),
            None if self.is_pipe() && is_standard(&self.path) => Ok(Box::new(io::stdin())),
            None => Ok(Box::new(self.file()?)),
        }
    }

    /// Its bytes, and the compression that they have been freed of.
    pub fn open(&self, counter: &Counter) -> io::Result<(Input<'static>, Compression)> {
        let peeked = Peeked::to_signature(Box::new(Counted(self.stored()?, counter.clone())))?;
        let compression = peeked.compression();
        Ok((peeked.decompressed()?, compression))
    }

    /// Its bytes as a file that can be read from its end.
    #[cfg(feature = "parquet")]
    pub fn open_seekable(&self) -> Result<File> {
        let open = || match self.open(&Counter::default())? {
            (_, Compression::None) if !self.is_pipe() => self.file(),
            (input, _) => spool(input),
        };
        open().map_err(|cause| self.failed(cause))
    }

    pub fn changed(&self) -> Error {
        self.place.invalid("it changed while it was being read; nothing was written")
    }

    /// Decisions are by position, so on other bytes they would remove other documents.
    pub fn check_unchanged(&self) -> Result<()> {
        let Bytes::File(size, modified) = self.bytes else { return Ok(()) };
        let now = self.path.metadata().map_err(|cause| self.failed(cause))?;
        if (now.len(), now.modified().ok()) == (size, modified) {
            Ok(())
        } else {
            Err(self.changed())
        }
    }
}
