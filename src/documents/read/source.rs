//! One input file or pipe.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use crate::documents::notice::{Place, Problem};
use crate::formats::Format;
use crate::records::compression::Compression;
use crate::records::input::{Input, Peeked, split_name, spool};
use crate::support::parallel::lock;
use crate::{Error, Result};

/// How an input divides into documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Splitting {
    JsonLines,
    JsonArray,
    /// One or more, each spread over lines.
    JsonObjects,
    Csv,
    Parquet,
    Arrow,
    Wet,
    Lines,
    Whole,
    /// Says what the shards beside it are. It is not read, and is copied with them.
    Sidecar,
    /// Describes the bytes or rows of the shards beside it, so a cleaned copy must not have it.
    Stale,
    /// The audit of an earlier run.
    Ignored,
}

impl Splitting {
    pub fn columnar_by_name(path: &Path) -> Option<Self> {
        match &*split_name(path).1 {
            "arrow" | "arrows" | "feather" => Some(Self::Arrow),
            _ => (Format::of_path(path) == Some(Format::Parquet)).then_some(Self::Parquet),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::JsonLines => "JSON Lines",
            Self::JsonArray => "a JSON array",
            Self::JsonObjects => "JSON",
            Self::Csv => "CSV or TSV",
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow",
            Self::Wet => "WET",
            Self::Lines => "lines",
            _ => "whole files",
        }
    }

    pub fn is_columnar(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    /// Whether its documents have fields.
    pub fn has_records(self) -> bool {
        self <= Self::Arrow
    }

    pub fn has_many_documents(self) -> bool {
        self <= Self::Lines
    }

    pub fn is_read(self) -> bool {
        self <= Self::Whole
    }
}

/// Why a source gives no more documents.
pub enum Fault {
    /// It is not text of any kind that is read, and is skipped.
    Unusable(Problem),
    /// Its bytes are cut short or corrupt.
    Damaged(Place, String),
    Fatal(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Fault {
    /// A decoder's error is damage, and the system's is not.
    pub fn of_read(place: &Place, cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(_) => Self::Fatal(Error::io(&place.path, cause)),
            None => Self::Damaged(place.clone(), cause.to_string()),
        }
    }

    pub fn into_error(self, source: &Source) -> Error {
        match self {
            Self::Unusable(problem) => source.place.invalid(problem.to_string()),
            Self::Damaged(place, cause) => place.invalid(Problem::Unreadable(cause).to_string()),
            Self::Fatal(error) => error,
        }
    }
}

/// A pipe can be read once, unless it has been copied.
#[derive(Default)]
pub enum Piped {
    #[default]
    Untouched,
    Opened(Input<'static>),
    Copied(File),
}

#[derive(Clone)]
pub enum Bytes {
    /// With its length and the time of its last change, when it was found.
    File([u64; 2]),
    Pipe(Arc<Mutex<Piped>>),
}

impl Bytes {
    /// `metadata` is `None` for standard input.
    pub fn of(metadata: Option<&Metadata>) -> Self {
        let Some(metadata) = metadata.filter(|metadata| metadata.is_file()) else {
            return Self::Pipe(Arc::default());
        };
        let changed =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self::File([metadata.len(), changed.unwrap_or_default().as_nanos() as u64])
    }
}

#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// For messages.
    pub place: Place,
    /// Its path within the folder that was named; `None` if it was named itself.
    pub relative: Option<PathBuf>,
    /// Its position among the sources.
    pub number: usize,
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

impl Source {
    pub fn new(path: PathBuf, bytes: Bytes) -> Self {
        let place =
            Place::of_file(if is_standard(&path) { Path::new("standard input") } else { &path });
        Self { path, place, relative: None, number: 0, splitting: Splitting::Whole, bytes }
    }

    /// A file that is no input, to be divided as `splitting` says. `None` if there is no such file.
    pub fn existing(path: &Path, splitting: Splitting) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { splitting, ..Self::new(path.into(), Bytes::of(Some(&metadata))) })
    }

    pub fn split_as(&self, splitting: Splitting) -> Self {
        Self { splitting, ..self.clone() }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.bytes, Bytes::File(_))
    }

    pub fn is_named(&self) -> bool {
        self.relative.is_none()
    }

    /// `None` for a pipe that has not been copied.
    pub fn size(&self) -> Option<u64> {
        match &self.bytes {
            Bytes::File([size, _]) => Some(*size),
            Bytes::Pipe(piped) => match &*lock(piped) {
                Piped::Copied(copy) => copy.metadata().ok().map(|metadata| metadata.len()),
                _ => None,
            },
        }
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::io(&self.place.path, cause)
    }

    /// Shows `look` its first bytes as they are stored, and leaves them to be read. An input that
    /// cannot be opened gives `None`, and says why when it is read.
    pub fn peek<T>(&self, look: impl FnOnce(&Peeked) -> T) -> Option<T> {
        let peeked = self.stored().and_then(Peeked::to_signature).ok()?;
        let seen = look(&peeked);
        if let (Bytes::Pipe(piped), None) = (&self.bytes, self.size()) {
            *lock(piped) = Piped::Opened(peeked.input);
        }
        Some(seen)
    }

    /// Makes a pipe readable twice.
    pub fn copy_if_pipe(&self) -> Result<()> {
        if let Bytes::Pipe(piped) = &self.bytes {
            let copy = self.stored().and_then(spool).map_err(|cause| self.failed(cause))?;
            *lock(piped) = Piped::Copied(copy);
        }
        Ok(())
    }

    fn file(&self) -> io::Result<File> {
        if let Bytes::Pipe(piped) = &self.bytes
            && let Piped::Copied(copy) = &*lock(piped)
        {
            return copy.try_clone().and_then(|mut copy| copy.rewind().map(|()| copy));
        }
        File::open(&self.path)
    }

    /// Its bytes as they are stored.
    pub fn stored(&self) -> io::Result<Input<'static>> {
        if let (Bytes::Pipe(piped), None) = (&self.bytes, self.size()) {
            match std::mem::take(&mut *lock(piped)) {
                Piped::Opened(input) => return Ok(input),
                _ if is_standard(&self.path) => return Ok(Box::new(io::stdin())),
                _ => {}
            }
        }
        Ok(Box::new(self.file()?))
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
            (_, Compression::None) if self.size().is_some() => self.file(),
            (input, _) => spool(input),
        };
        open().map_err(|cause| self.failed(cause))
    }

    pub fn changed(&self) -> Error {
        self.place.invalid("it changed while it was being read; nothing was written")
    }

    /// Decisions are by position, so on other bytes they would remove other documents.
    pub fn check_unchanged(&self) -> Result<()> {
        let Bytes::File(then) = self.bytes else { return Ok(()) };
        match Bytes::of(Some(&self.path.metadata().map_err(|cause| self.failed(cause))?)) {
            Bytes::File(now) if now == then => Ok(()),
            _ => Err(self.changed()),
        }
    }
}
