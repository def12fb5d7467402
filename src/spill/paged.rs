//! An array that keeps in a temporary file what does not fit its memory.

use std::io::SeekFrom;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::file::Spill;
use crate::Result;

/// The items in a page.
const PAGE: usize = 256;

/// Endless, and all zeros at first. A page has one frame in memory, which it shares with others
/// once they do not all fit.
pub(crate) struct Paged<T> {
    items: Vec<T>,
    /// The page that each frame holds.
    pages: Vec<u64>,
    /// A power of two.
    most_frames: usize,
    file: Option<Spill>,
    pages_in_file: u64,
}

impl<T: Pod> Paged<T> {
    pub fn new(memory: usize) -> Self {
        let most_frames = 1 << (memory / (PAGE * size_of::<T>())).max(1).ilog2();
        Self { items: Vec::new(), pages: Vec::new(), most_frames, file: None, pages_in_file: 0 }
    }

    #[inline]
    pub fn at(&mut self, index: u64) -> Result<&mut T> {
        Ok(&mut self.rest_of_page(index)?[0])
    }

    #[inline]
    pub fn rest_of_page(&mut self, index: u64) -> Result<&mut [T]> {
        let page = index / PAGE as u64;
        let frame = page as usize & (self.most_frames - 1);
        if self.pages.get(frame) != Some(&page) {
            self.bring_in(page, frame)?;
        }
        Ok(&mut self.items[frame * PAGE..][index as usize % PAGE..PAGE])
    }

    #[cold]
    fn bring_in(&mut self, page: u64, frame: usize) -> Result<()> {
        if frame >= self.pages.len() {
            self.pages.extend(self.pages.len() as u64..=frame as u64);
            self.items.resize(self.pages.len() * PAGE, T::zeroed());
        }
        let (held, items) = (self.pages[frame], &mut self.items[frame * PAGE..][..PAGE]);
        if held == page {
            return Ok(());
        }
        let file = self.file.take().map_or_else(|| Spill::new(&std::env::temp_dir()), Ok)?;
        let (file, bytes) = (self.file.insert(file), size_of_val(items) as u64);
        file.write_bytes(SeekFrom::Start(held * bytes), cast_slice(items))?;
        self.pages_in_file = self.pages_in_file.max(held + 1);
        match page < self.pages_in_file {
            true => file.read_bytes(page * bytes, cast_slice_mut(items))?,
            false => items.fill(T::zeroed()),
        }
        self.pages[frame] = page;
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
                let before = std::mem::replace(paged.at(index as u64).unwrap(), value as u32);
                assert_eq!(before, std::mem::replace(&mut plain[index], value as u32));
            }
            assert!(size_of_val(&*paged.items) <= memory.max(4 * PAGE));
        }
    }
}
