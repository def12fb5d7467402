//! Records on temporary storage, in a file without a name that cannot outlive the process.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::item::Item;
use crate::support::parallel::lock;
use crate::{Error, Result};

/// The place of some items in a [`Spill`].
pub type Frame = Range<u64>;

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

    /// Writes `items` as frames of whole records, of about `frame_bytes` each.
    pub fn append<T: Item>(
        &self,
        mut items: &[T],
        stride: usize,
        frame_bytes: usize,
        frames: &mut Vec<Frame>,
    ) -> Result<()> {
        let failed = |cause| Error::io(&self.folder, cause);
        let (mut file, _cursor) = (&self.file, lock(&self.cursor));
        let mut start = file.seek(SeekFrom::End(0)).map_err(failed)?;
        let mut bytes = Vec::new();
        while !items.is_empty() {
            let mut size = 0;
            let last = items.iter().position(|item| {
                size += item.bytes();
                size >= frame_bytes
            });
            let (frame, rest) = items
                .split_at(last.map_or(items.len(), |last| (last + 1).next_multiple_of(stride)));
            bytes.clear();
            T::write(frame, &mut bytes);
            file.write_all(&bytes).map_err(failed)?;
            frames.push(start..start + bytes.len() as u64);
            (items, start) = (rest, start + bytes.len() as u64);
        }
        Ok(())
    }

    pub fn write_bytes(&self, start: SeekFrom, bytes: &[u8]) -> Result<()> {
        let (mut file, _cursor) = (&self.file, lock(&self.cursor));
        let written = file.seek(start).and_then(|_| file.write_all(bytes));
        written.map_err(|cause| Error::io(&self.folder, cause))
    }

    pub fn read_bytes(&self, start: u64, buffer: &mut [u8]) -> Result<()> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, start);
        #[cfg(not(unix))]
        let read = {
            let (mut file, _cursor) = (&self.file, lock(&self.cursor));
            file.seek(SeekFrom::Start(start))
                .and_then(|_| std::io::Read::read_exact(&mut file, buffer))
        };
        read.map_err(|cause| Error::io(&self.folder, cause))
    }
}
