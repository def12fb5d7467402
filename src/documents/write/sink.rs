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

pub type Out<'a> = &'a mut (dyn Write + Send);

#[derive(Clone, Copy, PartialEq)]
pub enum Sink {
    /// A regular file that is named as one, or nothing yet.
    File,
    StandardOutput,
    StandardError,
    /// A device, a pipe, or whatever another descriptor is open on.
    Appended,
}

/// `path`, and each link that it leads through. The system gives up after as many.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(41)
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

impl Sink {
    pub fn of(path: &Path) -> Self {
        // `/dev/stdout` leads through such a folder, and on Linux from there to any regular file.
        let descriptor = |link: PathBuf| {
            let number: u32 = link.file_name()?.to_str()?.parse().ok()?;
            let folder = folder_of(&link).canonicalize().ok()?;
            let is_own = folder == Path::new("/dev/fd").canonicalize().ok()?;
            (is_own || folder.starts_with("/proc") && folder.ends_with("fd"))
                .then_some((is_own, number))
        };
        match links(path).find_map(descriptor) {
            _ if is_standard(path) => Self::StandardOutput,
            Some((true, 1)) => Self::StandardOutput,
            Some((true, 2)) => Self::StandardError,
            None if !path.exists() || path.is_file() || path.is_dir() => Self::File,
            _ => Self::Appended,
        }
    }

    /// The file that writing to `path` would change, if it is a regular one.
    pub fn regular_file_behind(path: &Path) -> Option<Identity> {
        let path = if is_standard(path) { Path::new("/dev/stdout") } else { path };
        path.is_file().then(|| Identity::of(path))?
    }
}

/// One output.
pub struct Target<'a> {
    pub path: &'a Path,
    pub compression: Compression,
    /// The output folder that it is part of.
    pub root: Option<&'a Path>,
    /// For a new file. One that is replaced passes on its own.
    pub access: Option<Access>,
}

impl<'a> Target<'a> {
    /// Compressed as its name says.
    pub fn named(path: &'a Path) -> Self {
        Self { path, compression: split_name(path).0, root: None, access: None }
    }

    /// Lets `write` fill `stored`, through a buffer and the compression.
    pub fn fill(&self, stored: Out, write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
        let failed = |cause| failure(self.path, cause);
        let buffered = |out: Out| {
            let mut out = BufWriter::with_capacity(64 << 10, out);
            write(&mut out)?;
            out.into_inner().map(drop).map_err(|error| failed(error.into_error()))
        };
        self.compression.compress(stored, failed, buffered)?;
        stored.flush().map_err(failed)
    }
}

pub fn failure(path: &Path, cause: io::Error) -> Error {
    Error::Io {
        path: if is_standard(path) { "standard output".into() } else { path.into() },
        cause,
    }
}
