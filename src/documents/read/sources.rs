//! The files of an input or a reference. A folder may have millions, so their paths spill.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::source::{FileStamp, Origin, PipeState, Source, Splitting};
use crate::Result;
use crate::documents::notice::{Location, Problem};
use crate::support::parallel::lock;
use crate::support::spill::Blobs;

/// The paths may take so much memory before they spill.
const MEMORY: usize = 4 << 20;

/// The inverse of `as_encoded_bytes`.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// What is kept beside each path.
#[derive(Default)]
struct PathFacts {
    /// The length of the path's end that lies within a named folder, or 0 if it was named itself.
    relative_bytes: u64,
    /// Its position among the pipes, from 1, or 0 for a file.
    pipe_number: u64,
    size: u64,
    modified: u64,
}

impl PathFacts {
    fn pack(self) -> [u64; 4] {
        [self.relative_bytes, self.pipe_number, self.size, self.modified]
    }

    fn unpack([relative_bytes, pipe_number, size, modified]: [u64; 4]) -> Self {
        Self { relative_bytes, pipe_number, size, modified }
    }
}

/// A list of sources, each of which is put together when it is asked for.
pub struct Sources {
    /// Each path with its [`PathFacts`].
    paths: Mutex<Blobs<4>>,
    pipes: Vec<Arc<Mutex<PipeState>>>,
    pub splittings: Vec<Splitting>,
    /// How many things in its folders could not be read.
    pub unreadable: u64,
    pub first_unreadable: Option<(Location, Problem)>,
}

impl Sources {
    pub fn new() -> Self {
        Self {
            paths: Mutex::new(Blobs::new(MEMORY)),
            pipes: Vec::new(),
            splittings: Vec::new(),
            unreadable: 0,
            first_unreadable: None,
        }
    }

    pub fn len(&self) -> usize {
        self.splittings.len()
    }

    /// `relative` is the end of `path`, or empty for a file that was named.
    pub fn push(&mut self, path: &Path, relative: &Path, origin: Origin) -> Result<()> {
        let relative_bytes = relative.as_os_str().len() as u64;
        let facts = match origin {
            Origin::File(FileStamp { size, modified }) => {
                PathFacts { relative_bytes, pipe_number: 0, size, modified }
            }
            Origin::Pipe(pipe) => {
                self.pipes.push(pipe);
                let pipe_number = self.pipes.len() as u64;
                PathFacts { relative_bytes, pipe_number, ..PathFacts::default() }
            }
        };
        self.splittings.push(Splitting::Whole);
        lock(&self.paths).push(path.as_os_str().as_encoded_bytes(), facts.pack())
    }

    /// Counts something in a folder that could not be read, and keeps it if it is the first.
    pub fn note_unreadable(&mut self, location: &Location, problem: &Problem) {
        self.unreadable += 1;
        self.first_unreadable.get_or_insert_with(|| (location.clone(), problem.clone()));
    }

    pub fn get(&self, number: usize) -> Result<Source> {
        let (path, packed) = lock(&self.paths).get(number)?;
        let PathFacts { relative_bytes, pipe_number, size, modified } = PathFacts::unpack(packed);
        let origin = match pipe_number {
            0 => Origin::File(FileStamp { size, modified }),
            _ => Origin::Pipe(self.pipes[pipe_number as usize - 1].clone()),
        };

        let mut source = Source::new(path_of(&path), origin);
        source.number = number;
        source.splitting = self.splittings[number];
        if relative_bytes > 0 {
            source.relative = Some(path_of(&path[path.len() - relative_bytes as usize..]));
        }
        Ok(source)
    }

    /// Whether most of its files with any content are one document each.
    pub fn are_mostly_whole(&self) -> Result<bool> {
        if !self.splittings.iter().any(|splitting| splitting.has_many_documents()) {
            return Ok(true);
        }
        let mut whole = 0u64;
        let mut divided = 0u64;
        for source in self.with(Splitting::is_read) {
            let source = source?;
            if source.is_empty() {
                continue;
            }
            match source.splitting {
                Splitting::Whole => whole += 1,
                _ => divided += 1,
            }
        }
        Ok(whole > divided)
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Source>> + Clone {
        (0..self.len()).map(|number| self.get(number))
    }

    /// Those whose splitting is wanted.
    pub fn with(
        &self,
        is_wanted: impl Fn(Splitting) -> bool + Clone,
    ) -> impl Iterator<Item = Result<Source>> + Clone {
        let numbers = (0..self.len()).filter(move |&number| is_wanted(self.splittings[number]));
        numbers.map(|number| self.get(number))
    }
}
