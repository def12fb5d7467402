//! An array that keeps in a temporary file what does not fit its memory.

use std::io::SeekFrom;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::file::Spill;
use crate::Result;
use crate::kernel::prefetch_one;

/// The items in a page.
const PAGE: usize = 256;

/// Endless, and all zeros at first. A page has one slot in memory, which it shares with others
/// once they do not all fit.
pub(crate) struct Paged<T> {
    items: Vec<T>,
    slots: Vec<Slot>,
    most_slots: usize,
    file: Option<Spill>,
    pages_in_file: u64,
}

/// The memory for one page, and which page it holds now.
#[derive(Clone, Copy)]
struct Slot {
    page: u64,
    is_changed: bool,
}

impl<T: Pod> Paged<T> {
    pub fn new(memory: usize) -> Self {
        let most_slots = memory.div_ceil(PAGE * size_of::<T>()).max(1);
        Self { items: Vec::new(), slots: Vec::new(), most_slots, file: None, pages_in_file: 0 }
    }

    #[inline]
    pub fn get(&mut self, index: u64) -> Result<T> {
        let slot = self.slot_with(index)?;
        Ok(self.items[slot * PAGE + index as usize % PAGE])
    }

    /// The item, to be changed.
    #[inline]
    pub fn at(&mut self, index: u64) -> Result<&mut T> {
        Ok(&mut self.rest_of_page(index)?[0])
    }

    /// The items from `index` to the end of its page, to be changed.
    #[inline]
    pub fn rest_of_page(&mut self, index: u64) -> Result<&mut [T]> {
        let slot = self.slot_with(index)?;
        self.slots[slot].is_changed = true;
        Ok(&mut self.items[slot * PAGE..][index as usize % PAGE..PAGE])
    }

    /// It helps only while all fits.
    #[inline]
    pub fn prefetch(&self, index: u64) {
        prefetch_one(self.items.as_ptr().wrapping_add(index as usize));
    }

    /// The slot that holds the page of `index`, which is brought in if need be.
    #[inline]
    fn slot_with(&mut self, index: u64) -> Result<usize> {
        let page = index / PAGE as u64;
        let most = self.most_slots as u64;
        // While all fits, this spares a division.
        let slot = if page < most { page } else { page % most } as usize;
        if self.slots.get(slot).is_none_or(|held| held.page != page) {
            self.bring_in(page, slot)?;
        }
        Ok(slot)
    }

    #[cold]
    fn bring_in(&mut self, page: u64, slot: usize) -> Result<()> {
        if slot >= self.slots.len() {
            let pages = self.slots.len() as u64..=slot as u64;
            self.slots.extend(pages.map(|page| Slot { page, is_changed: false }));
            self.items.resize(self.slots.len() * PAGE, T::zeroed());
        }
        let held = self.slots[slot];
        if held.page == page {
            return Ok(());
        }

        let items = &mut self.items[slot * PAGE..][..PAGE];
        let bytes = size_of_val(items) as u64;
        if held.is_changed {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(Spill::new(&std::env::temp_dir())?),
            };
            file.write_bytes(SeekFrom::Start(held.page * bytes), cast_slice(items))?;
            self.pages_in_file = self.pages_in_file.max(held.page + 1);
        }
        match &self.file {
            Some(file) if page < self.pages_in_file => {
                file.read_bytes(page * bytes, cast_slice_mut(items))?
            }
            _ => items.fill(T::zeroed()),
        }
        self.slots[slot] = Slot { page, is_changed: false };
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
            let mut paged = Paged::<u32>::new(memory);
            let mut plain = vec![0; 10_000];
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
