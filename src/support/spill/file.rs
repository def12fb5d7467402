//! Records on temporary storage, in a file without a name that cannot outlive the process.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::sortable::Sortable;
use crate::support::parallel::lock;
use crate::{Error, Result};

/// The bytes of a [`Spill`] that hold some whole records, which are read back together.
pub type Frame = Range<u64>;

/// A temporary file that threads can share.
pub struct Spill {
    folder: PathBuf,
    file: File,
    /// Held by whoever moves the file's cursor.
    cursor: Mutex<()>,
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        Ok(Self { folder: folder.to_owned(), file, cursor: Mutex::default() })
    }

    /// Writes `items` as frames of whole records, of about `frame_bytes` each, and adds those to `frames`.
    pub fn append<T: Sortable>(
        &self,
        mut items: &[T],
        stride: usize,
        frame_bytes: usize,
        frames: &mut Vec<Frame>,
    ) -> Result<()> {
        let failed = |cause| Error::io(&self.folder, cause);
        let _cursor = lock(&self.cursor);
        let mut file = &self.file;
        let mut start = file.seek(SeekFrom::End(0)).map_err(failed)?;
        let mut bytes = Vec::new();
        while !items.is_empty() {
            let (frame, rest) = items.split_at(frame_length(items, stride, frame_bytes));
            bytes.clear();
            T::write(frame, &mut bytes);
            file.write_all(&bytes).map_err(failed)?;

            let end = start + bytes.len() as u64;
            frames.push(start..end);
            start = end;
            items = rest;
        }
        Ok(())
    }

    pub fn write_bytes(&self, start: SeekFrom, bytes: &[u8]) -> Result<()> {
        let _cursor = lock(&self.cursor);
        let mut file = &self.file;
        let written = file.seek(start).and_then(|_| file.write_all(bytes));
        written.map_err(|cause| Error::io(&self.folder, cause))
    }

    pub fn read_bytes(&self, start: u64, buffer: &mut [u8]) -> Result<()> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, start);
        #[cfg(not(unix))]
        let read = {
            let _cursor = lock(&self.cursor);
            let mut file = &self.file;
            file.seek(SeekFrom::Start(start))
                .and_then(|_| std::io::Read::read_exact(&mut file, buffer))
        };
        read.map_err(|cause| Error::io(&self.folder, cause))
    }
}

/// The fewest items that are whole records and take `frame_bytes`, or else all of them.
fn frame_length<T: Sortable>(items: &[T], stride: usize, frame_bytes: usize) -> usize {
    let mut bytes = 0;
    for (index, item) in items.iter().enumerate() {
        bytes += item.bytes();
        if bytes >= frame_bytes {
            return (index + 1).next_multiple_of(stride);
        }
    }
    items.len()
}
