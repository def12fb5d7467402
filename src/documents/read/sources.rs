//! The files of an input or a reference. A folder may have millions, so their paths spill.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::source::{Bytes, Piped, Source, Splitting};
use crate::Result;
use crate::documents::notice::{Place, Problem};
use crate::support::parallel::lock;
use crate::support::spill::Blobs;

const MEMORY: usize = 4 << 20;

/// The inverse of `as_encoded_bytes`.
pub fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

pub struct Sources {
    /// Each path, with the length of its relative part, its place in `pipes` from 1, and else
    /// what [`Bytes::File`] holds.
    paths: Mutex<Blobs<4>>,
    pipes: Vec<Arc<Mutex<Piped>>>,
    pub splittings: Vec<Splitting>,
    /// How many things in its folders could not be read.
    pub unreadable: u64,
    pub first_unreadable: Option<(Place, Problem)>,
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
    pub fn push(&mut self, path: &Path, relative: &Path, bytes: Bytes) -> Result<()> {
        let relative = relative.as_os_str().len() as u64;
        let numbers = match bytes {
            Bytes::File([size, changed]) => [relative, 0, size, changed],
            Bytes::Pipe(piped) => {
                self.pipes.push(piped);
                [relative, self.pipes.len() as u64, 0, 0]
            }
        };
        self.splittings.push(Splitting::Whole);
        lock(&self.paths).push(path.as_os_str().as_encoded_bytes(), numbers)
    }

    pub fn get(&self, number: usize) -> Result<Source> {
        let (path, [relative, pipe, size, changed]) = lock(&self.paths).get(number)?;
        let pipe = pipe.checked_sub(1).map(|place| self.pipes[place as usize].clone());
        let bytes = pipe.map_or(Bytes::File([size, changed]), Bytes::Pipe);
        let mut source = Source::new(path_of(&path), bytes);
        source.relative = (relative > 0).then(|| path_of(&path[path.len() - relative as usize..]));
        (source.number, source.splitting) = (number, self.splittings[number]);
        Ok(source)
    }

    /// Whether most of its files with any content are one document each.
    pub fn are_mostly_whole(&self) -> Result<bool> {
        if !self.splittings.iter().any(|splitting| splitting.has_many_documents()) {
            return Ok(true);
        }
        let mut lead = 0i64;
        for source in self.with(Splitting::is_read) {
            let source = source?;
            if source.size() != Some(0) {
                lead += if source.splitting == Splitting::Whole { 1 } else { -1 };
            }
        }
        Ok(lead > 0)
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
