//! What a path for output stands for: a regular file, which is replaced, or a stream, which is not.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::access::Access;
use crate::documents::read::source::is_standard;
use crate::documents::read::walk::Identity;
use crate::records::compression::Compression;
use crate::records::input::split_name;
use crate::support::draft::folder_of;
use crate::{Error, Result};

/// The system gives up on a path that leads through more links.
const MAX_LINKS: usize = 40;
const BUFFER_BYTES: usize = 64 << 10;

/// What takes the bytes of an output.
pub type Out<'a> = &'a mut (dyn Write + Send);

#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// A regular file that is named as one, a folder, or nothing yet.
    File,
    StandardOutput,
    StandardError,
    /// A device, a pipe, or whatever another descriptor is open on.
    Appended,
}

impl Sink {
    pub fn of(path: &Path) -> Self {
        if is_standard(path) {
            return Self::StandardOutput;
        }
        // `/dev/stdout` leads through a descriptor, and on Linux from there to any regular file.
        match links(path).find_map(|link| Descriptor::named_by(&link)) {
            Some(Descriptor { is_of_this_process: true, number: 1 }) => Self::StandardOutput,
            Some(Descriptor { is_of_this_process: true, number: 2 }) => Self::StandardError,
            None if !path.exists() || path.is_file() || path.is_dir() => Self::File,
            _ => Self::Appended,
        }
    }
}

/// An open file as `/dev/fd` or `/proc` names it.
struct Descriptor {
    is_of_this_process: bool,
    number: u32,
}

impl Descriptor {
    fn named_by(path: &Path) -> Option<Self> {
        let number = path.file_name()?.to_str()?.parse().ok()?;
        let folder = folder_of(path).canonicalize().ok()?;
        let is_of_this_process = folder == Path::new("/dev/fd").canonicalize().ok()?;
        let is_of_any_process = folder.starts_with("/proc") && folder.ends_with("fd");
        (is_of_this_process || is_of_any_process).then_some(Self { is_of_this_process, number })
    }
}

/// Whether an output at `path` is a file or a folder, rather than a stream.
pub fn is_on_disk(path: &Path) -> bool {
    Sink::of(path) == Sink::File
}

/// The file that writing to `path` would change, if it is a regular one.
pub fn regular_file_behind(path: &Path) -> Option<Identity> {
    let path = if is_standard(path) { Path::new("/dev/stdout") } else { path };
    if path.is_file() { Identity::of(path) } else { None }
}

/// `path`, and each link that it leads through.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(1 + MAX_LINKS)
}

/// Where a path leads, through any links, even if nothing is there yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = links(&std::path::absolute(path)?).last().unwrap_or_default();
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
            Ok(resolve(parent)?.join(name))
        }
        (outcome, _) => outcome,
    }
}

/// The nearest folder above a resolved path that exists.
pub fn existing_folder(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(path)
}

/// One file or stream that is about to be written.
pub struct OutputFile<'a> {
    pub path: &'a Path,
    pub compression: Compression,
    /// The output folder that it is part of.
    pub root: Option<&'a Path>,
    /// Who may read it if it is new. A file that it replaces passes on its access instead.
    pub access: Option<Access>,
}

impl<'a> OutputFile<'a> {
    /// An output by itself, which is compressed as its name says.
    pub fn named(path: &'a Path) -> Self {
        Self { path, compression: split_name(path).0, root: None, access: None }
    }

    /// Lets `write` fill `stored`, through a buffer and the compression.
    pub fn fill(&self, stored: Out, write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
        let failed = |cause| failure(self.path, cause);
        let buffered = |out: Out| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
            write(&mut out)?;
            out.into_inner().map(drop).map_err(|error| failed(error.into_error()))
        };
        self.compression.compress(stored, failed, buffered)?;
        stored.flush().map_err(failed)
    }
}

/// The error of a failed write to the output at `path`.
pub fn failure(path: &Path, cause: io::Error) -> Error {
    let path = if is_standard(path) { "standard output".into() } else { path.into() };
    Error::Io { path, cause }
}
