//! One input file or pipe: how it divides into documents, how it is opened, and how that can fail.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use crate::documents::notice::{Location, Problem};
use crate::formats::Format;
use crate::message::{Message, Phrase, Setting, message};
use crate::records::compression::Compression;
use crate::records::input::{Input, Peeked, split_name, spool};
use crate::support::parallel::lock;
use crate::{Error, Result};

/// How an input divides into documents. A census lists the formats in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Splitting {
    JsonLines,
    JsonArray,
    /// One or more objects, each spread over lines.
    JsonObjects,
    Csv,
    Parquet,
    Arrow,
    /// The text of a web crawl.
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
    /// Parquet or Arrow, if the file's name says so.
    pub fn columnar_by_name(path: &Path) -> Option<Self> {
        match &*split_name(path).1 {
            "arrow" | "arrows" | "feather" => Some(Self::Arrow),
            _ => (Format::of_path(path) == Some(Format::Parquet)).then_some(Self::Parquet),
        }
    }

    /// What a message calls it.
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
        self.is_columnar()
            || matches!(self, Self::JsonLines | Self::JsonArray | Self::JsonObjects | Self::Csv)
    }

    pub fn has_many_documents(self) -> bool {
        self.has_records() || matches!(self, Self::Wet | Self::Lines)
    }

    /// Whether it can be passed on line by line, or row by row, as text.
    pub fn has_lines(self) -> bool {
        matches!(self, Self::JsonLines | Self::Csv | Self::Lines | Self::Whole)
    }

    /// Whether it has any documents, and does not merely lie beside those that do.
    pub fn is_read(self) -> bool {
        !matches!(self, Self::Sidecar | Self::Stale | Self::Ignored)
    }
}

/// Why a source gives no more documents.
pub enum Fault {
    /// It is not text of any kind that is read, and is skipped.
    Unusable(Problem),
    /// Its bytes are cut short or corrupt.
    Damaged { location: Location, cause: Message },
    /// Anything else: a refusal of the system, input that breaks its format, or a cancellation.
    Fatal(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Fault {
    /// A decoder's error is damage, and the system's is not.
    pub fn of_read(location: &Location, cause: io::Error) -> Self {
        match cause.raw_os_error() {
            Some(_) => Self::Fatal(Error::io(&location.path, cause)),
            None => Self::Damaged { location: location.clone(), cause: cause.to_string().into() },
        }
    }

    /// The error that ends the run.
    pub fn into_error(self, source: &Source) -> Error {
        match self {
            Self::Unusable(problem) => source.location.invalid(problem.message()),
            Self::Damaged { location, cause } => {
                location.invalid(Problem::Unreadable(cause).message())
            }
            Self::Fatal(error) => error,
        }
    }

    /// The problem of a file that is one document, for which no fault ends the run.
    pub fn into_problem(self) -> Problem {
        match self {
            Self::Unusable(problem) => problem,
            Self::Damaged { cause, .. } => Problem::Unreadable(cause),
            Self::Fatal(Error::Io { cause, .. }) => Problem::unreadable(cause.to_string()),
            Self::Fatal(error) => Problem::Unreadable(error.message()),
        }
    }

    /// The reason to leave a source as it is, if the run can go on without it. A pipe cannot be left.
    pub fn excuse(self, source: &Source, skips_damaged: bool) -> Result<Problem> {
        if !source.is_file() {
            return Err(self.into_error(source));
        }
        match self {
            Self::Unusable(problem) => Ok(problem),
            Self::Damaged { cause, .. } if skips_damaged => Ok(Problem::Unreadable(cause)),
            Self::Damaged { location, cause } => Err(location.invalid(message![
                Problem::Unreadable(cause).message(),
                "; ",
                Phrase::Set(Setting::SkipInvalid),
                " to go on without this file",
            ])),
            Self::Fatal(Error::InvalidInput { line, cause, .. }) if skips_damaged => match line {
                Some(line) => Ok(Problem::Unreadable(message![format!("line {line}: "), cause])),
                None => Ok(Problem::Unreadable(cause)),
            },
            Self::Fatal(error) => Err(error),
        }
    }
}

/// How far a pipe has been used. It can be read once, unless it has been copied.
#[derive(Default)]
pub enum PipeState {
    #[default]
    Untouched,
    /// Its start has been looked at, and this gives all of it.
    Opened(Input<'static>),
    /// This temporary file holds all of it.
    Copied(File),
}

/// What a file was like when it was found.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStamp {
    pub size: u64,
    /// The time of its last change, in nanoseconds since 1970.
    pub modified: u64,
}

/// Where a source's bytes come from.
#[derive(Clone)]
pub enum Origin {
    File(FileStamp),
    Pipe(Arc<Mutex<PipeState>>),
}

impl Origin {
    /// `metadata` is `None` for standard input.
    pub fn of(metadata: Option<&Metadata>) -> Self {
        let Some(metadata) = metadata.filter(|metadata| metadata.is_file()) else {
            return Self::Pipe(Arc::default());
        };
        let since_epoch =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = since_epoch.unwrap_or_default().as_nanos() as u64;
        Self::File(FileStamp { size: metadata.len(), modified })
    }
}

/// A file or pipe of the input or the reference.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    /// What messages call it.
    pub location: Location,
    /// Its path within the folder that was named; `None` if it was named itself.
    pub relative: Option<PathBuf>,
    /// Its position among the sources.
    pub number: usize,
    pub splitting: Splitting,
    origin: Origin,
}

/// Counts the bytes that are read, as they are stored.
pub type Counter = Arc<AtomicU64>;

struct CountedInput {
    input: Input<'static>,
    counter: Counter,
}

impl Read for CountedInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.counter.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Whether a path stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

impl Source {
    pub fn new(path: PathBuf, origin: Origin) -> Self {
        let name = if is_standard(&path) { Path::new("standard input") } else { &path };
        let location = Location::of_file(name);
        Self { path, location, relative: None, number: 0, splitting: Splitting::Whole, origin }
    }

    /// A file that is no input, to be divided as `splitting` says. `None` if there is no such file.
    pub fn existing(path: &Path, splitting: Splitting) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { splitting, ..Self::new(path.into(), Origin::of(Some(&metadata))) })
    }

    pub fn split_as(&self, splitting: Splitting) -> Self {
        Self { splitting, ..self.clone() }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    /// Whether the caller has named it, and not just a folder that holds it.
    pub fn is_named(&self) -> bool {
        self.relative.is_none()
    }

    /// The ending of its name, apart from that of a compression.
    pub fn extension(&self) -> String {
        let (_, extension) = split_name(&self.path);
        extension
    }

    pub fn is_named_json(&self) -> bool {
        self.extension() == "json"
    }

    /// Whether it is known to have no bytes.
    pub fn is_empty(&self) -> bool {
        self.size() == Some(0)
    }

    /// `None` for a pipe that has not been copied.
    pub fn size(&self) -> Option<u64> {
        match &self.origin {
            Origin::File(stamp) => Some(stamp.size),
            Origin::Pipe(pipe) => match &*lock(pipe) {
                PipeState::Copied(copy) => copy.metadata().ok().map(|metadata| metadata.len()),
                _ => None,
            },
        }
    }

    /// The error that the system has refused to read it.
    pub fn failed(&self, cause: io::Error) -> Error {
        Error::io(&self.location.path, cause)
    }

    /// Shows `look` its first bytes as they are stored, and leaves them to be read. An input that
    /// cannot be opened gives `None`, and says why when it is read.
    pub fn peek<T>(&self, look: impl FnOnce(&Peeked) -> T) -> Option<T> {
        let peeked = self.stored().and_then(Peeked::to_signature).ok()?;
        let seen = look(&peeked);
        if let Some(pipe) = self.uncopied_pipe() {
            *lock(pipe) = PipeState::Opened(peeked.input);
        }
        Some(seen)
    }

    /// Makes a pipe readable twice.
    pub fn copy_if_pipe(&self) -> Result<()> {
        if let Origin::Pipe(pipe) = &self.origin {
            let copy = self.stored().and_then(spool).map_err(|cause| self.failed(cause))?;
            *lock(pipe) = PipeState::Copied(copy);
        }
        Ok(())
    }

    fn uncopied_pipe(&self) -> Option<&Mutex<PipeState>> {
        match &self.origin {
            Origin::Pipe(pipe) if self.size().is_none() => Some(pipe),
            _ => None,
        }
    }

    /// The file, or the copy of a pipe, opened at its start.
    fn file(&self) -> io::Result<File> {
        if let Origin::Pipe(pipe) = &self.origin
            && let PipeState::Copied(copy) = &*lock(pipe)
        {
            let mut file = copy.try_clone()?;
            file.rewind()?;
            return Ok(file);
        }
        File::open(&self.path)
    }

    /// Its bytes as they are stored.
    pub fn stored(&self) -> io::Result<Input<'static>> {
        if let Some(pipe) = self.uncopied_pipe() {
            match std::mem::take(&mut *lock(pipe)) {
                PipeState::Opened(input) => return Ok(input),
                _ if is_standard(&self.path) => return Ok(Box::new(io::stdin())),
                _ => {}
            }
        }
        Ok(Box::new(self.file()?))
    }

    /// Its bytes, and the compression that they have been freed of.
    pub fn open(&self, counter: &Counter) -> io::Result<(Input<'static>, Compression)> {
        let counted = CountedInput { input: self.stored()?, counter: counter.clone() };
        let peeked = Peeked::to_signature(Box::new(counted))?;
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

    /// The error that it no longer holds what was read.
    pub fn changed(&self) -> Error {
        self.location.invalid("it changed while it was being read; nothing was written")
    }

    /// Refuses a file that has changed since it was found. Decisions are by position, so on other
    /// bytes they would remove other documents.
    pub fn check_unchanged(&self) -> Result<()> {
        let Origin::File(then) = self.origin else { return Ok(()) };
        let metadata = self.path.metadata().map_err(|cause| self.failed(cause))?;
        match Origin::of(Some(&metadata)) {
            Origin::File(now) if now == then => Ok(()),
            _ => Err(self.changed()),
        }
    }
}
