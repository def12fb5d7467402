//! Records on temporary storage, in a file without a name that cannot outlive the process.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytemuck::Pod;

use super::radix;
use crate::parallel::lock;
use crate::store::{Record, Row};
use crate::{Error, Result};

/// What the sorter can sort and spill.
pub trait Item: Clone + Send + Sync {
    /// Items that compare equal are versions of one thing, and the last pushed wins.
    fn compare(&self, other: &Self) -> Ordering;

    /// Sorts stably.
    fn sort(items: &mut Vec<Self>, _spare: &mut Vec<Self>) {
        items.sort_by(Self::compare);
    }

    /// The memory that it takes.
    fn bytes(&self) -> usize;

    fn write(items: &[Self], out: &mut Vec<u8>);

    fn read(bytes: &[u8], out: &mut Vec<Self>);
}

/// Sorts by the first column alone, so postings must be pushed in the order of their rows.
impl<const N: usize, const K: usize> Item for Row<N, K>
where
    Self: Pod,
{
    #[inline]
    fn compare(&self, other: &Self) -> Ordering {
        self.order(other)
    }

    fn sort(items: &mut Vec<Self>, spare: &mut Vec<Self>) {
        radix::sort(items, spare);
    }

    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    fn write(items: &[Self], out: &mut Vec<u8>) {
        out.extend_from_slice(bytemuck::cast_slice(items));
    }

    fn read(bytes: &[u8], out: &mut Vec<Self>) {
        out.extend(bytes.chunks_exact(size_of::<Self>()).map(bytemuck::pod_read_unaligned::<Self>));
    }
}

/// The place of some items in a [`Spill`].
pub type Frame = Range<u64>;

pub struct Spill {
    folder: PathBuf,
    file: Mutex<File>,
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        Ok(Self { folder: folder.to_owned(), file: Mutex::new(file) })
    }

    /// Writes `items` as frames of about `frame_bytes` each.
    pub fn append<T: Item>(
        &self,
        mut items: &[T],
        frame_bytes: usize,
        frames: &mut Vec<Frame>,
    ) -> Result<()> {
        let failed = |cause| Error::io(&self.folder, cause);
        let mut file = lock(&self.file);
        let mut start = file.seek(SeekFrom::End(0)).map_err(failed)?;
        let mut bytes = Vec::new();
        while !items.is_empty() {
            let mut size = 0;
            let last = items.iter().position(|item| {
                size += item.bytes();
                size >= frame_bytes
            });
            let (frame, rest) = items.split_at(last.map_or(items.len(), |last| last + 1));
            bytes.clear();
            T::write(frame, &mut bytes);
            file.write_all(&bytes).map_err(failed)?;
            frames.push(start..start + bytes.len() as u64);
            (items, start) = (rest, start + bytes.len() as u64);
        }
        Ok(())
    }

    pub fn read<T: Item>(
        &self,
        frame: &Frame,
        buffer: &mut Vec<u8>,
        out: &mut Vec<T>,
    ) -> Result<()> {
        buffer.resize((frame.end - frame.start) as usize, 0);
        let mut file = lock(&self.file);
        let read = file.seek(SeekFrom::Start(frame.start)).and_then(|_| file.read_exact(buffer));
        drop(file);
        read.map_err(|cause| Error::io(&self.folder, cause))?;
        T::read(buffer, out);
        Ok(())
    }
}
