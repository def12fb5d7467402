use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

use super::zeros::map_zeros;

/// Below this, clearing a huge page would slow the first query more than it speeds up the rest.
const LEAST_MAPPED_BYTES: usize = 4 << 20;

/// An array of atomics that start at 0.
pub enum Atomics {
    Heap(Box<[AtomicU64]>),
    Mapped(MmapRaw),
}

impl Atomics {
    pub fn new(count: usize) -> Self {
        let map = (8 * count >= LEAST_MAPPED_BYTES).then(|| map_zeros(8 * count)).flatten();
        map.map_or_else(|| Self::Heap(bytemuck::zeroed_slice_box(count)), Self::Mapped)
    }
}

impl Deref for Atomics {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        match self {
            Self::Heap(slots) => slots,
            // SAFETY: the mapping is page-aligned, began as zeros, lives as long as `self`, and is
            // only ever reached as these atomics.
            Self::Mapped(map) => unsafe {
                std::slice::from_raw_parts(map.as_mut_ptr().cast(), map.len() / 8)
            },
        }
    }
}

impl Clone for Atomics {
    fn clone(&self) -> Self {
        let copy = Self::new(self.len());
        for (copy, slot) in copy.iter().zip(self.iter()) {
            copy.store(slot.load(Ordering::Acquire), Ordering::Relaxed);
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_start_empty_and_clone_whole() {
        for count in [3, LEAST_MAPPED_BYTES / 8 + 3] {
            let slots = Atomics::new(count);
            slots[count - 1].store(7, Ordering::Release);
            let values: Vec<_> =
                slots.clone().iter().map(|slot| slot.load(Ordering::Acquire)).collect();
            assert_eq!((values.len(), values.iter().sum(), values[count - 1]), (count, 7, 7));
        }
    }
}
