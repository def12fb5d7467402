//! An array that keeps in a temporary file what does not fit its memory.

use std::io::SeekFrom;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::file::Spill;
use crate::Result;
use crate::kernel::prefetch_one;

/// The items in a page.
const PAGE: usize = 256;

/// Endless, and all zeros at first. A page has one frame in memory, which it shares with others
/// once they do not all fit.
pub(crate) struct Paged<T> {
    items: Vec<T>,
    frames: Vec<Frame>,
    most_frames: usize,
    file: Option<Spill>,
    pages_in_file: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    page: u64,
    is_changed: bool,
}

impl<T: Pod> Paged<T> {
    pub fn new(memory: usize) -> Self {
        let most_frames = memory.div_ceil(PAGE * size_of::<T>()).max(1);
        Self { items: Vec::new(), frames: Vec::new(), most_frames, file: None, pages_in_file: 0 }
    }

    #[inline]
    pub fn get(&mut self, index: u64) -> Result<T> {
        self.frame_with(index).map(|frame| self.items[frame * PAGE + index as usize % PAGE])
    }

    #[inline]
    pub fn at(&mut self, index: u64) -> Result<&mut T> {
        Ok(&mut self.rest_of_page(index)?[0])
    }

    #[inline]
    pub fn rest_of_page(&mut self, index: u64) -> Result<&mut [T]> {
        let frame = self.frame_with(index)?;
        self.frames[frame].is_changed = true;
        Ok(&mut self.items[frame * PAGE..][index as usize % PAGE..PAGE])
    }

    /// It helps only while all fits.
    #[inline]
    pub fn prefetch(&self, index: u64) {
        prefetch_one(self.items.as_ptr().wrapping_add(index as usize));
    }

    #[inline]
    fn frame_with(&mut self, index: u64) -> Result<usize> {
        let (page, most) = (index / PAGE as u64, self.most_frames as u64);
        let frame = if page < most { page } else { page % most } as usize;
        if self.frames.get(frame).is_none_or(|held| held.page != page) {
            self.bring_in(page, frame)?;
        }
        Ok(frame)
    }

    #[cold]
    fn bring_in(&mut self, page: u64, frame: usize) -> Result<()> {
        if frame >= self.frames.len() {
            let pages = self.frames.len() as u64..=frame as u64;
            self.frames.extend(pages.map(|page| Frame { page, is_changed: false }));
            self.items.resize(self.frames.len() * PAGE, T::zeroed());
        }
        let (held, items) = (self.frames[frame], &mut self.items[frame * PAGE..][..PAGE]);
        if held.page == page {
            return Ok(());
        }
        let bytes = size_of_val(items) as u64;
        if held.is_changed {
            let file = self.file.take().map_or_else(|| Spill::new(&std::env::temp_dir()), Ok)?;
            self.file
                .insert(file)
                .write_bytes(SeekFrom::Start(held.page * bytes), cast_slice(items))?;
            self.pages_in_file = self.pages_in_file.max(held.page + 1);
        }
        match self.file.as_ref().filter(|_| page < self.pages_in_file) {
            Some(file) => file.read_bytes(page * bytes, cast_slice_mut(items))?,
            None => items.fill(T::zeroed()),
        }
        self.frames[frame] = Frame { page, is_changed: false };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_vector_in_any_memory() {
        let mut rng = fastrand::Rng::with_seed(6);
        for memory in [0, 5000, 20_000, 1 << 20] {
            let (mut paged, mut plain) = (Paged::<u32>::new(memory), vec![0; 10_000]);
            for value in 1..20_000 {
                let index = rng.usize(..=value / 2);
                assert_eq!(paged.get(index as u64 / 2).unwrap(), plain[index / 2]);
                let before = std::mem::replace(paged.at(index as u64).unwrap(), value as u32);
                assert_eq!(before, std::mem::replace(&mut plain[index], value as u32));
            }
            assert!(size_of_val(&*paged.items) <= memory.max(1).next_multiple_of(4 * PAGE));
        }
    }
}
