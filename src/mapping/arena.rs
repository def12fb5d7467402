//! Numbered slots, each holding an immutable slice of words that is read without a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapRaw;

use super::slots::Slots;
use super::zeros::map_zeros;

/// A slot is `offset << LENGTH_BITS | length`, both in words, or 0 when vacant.
const LENGTH_BITS: u32 = 27;
const MAX_LENGTH: usize = (1 << LENGTH_BITS) - 1;
const MAX_REGION_WORDS: u64 = 1 << (64 - LENGTH_BITS);

/// The memory that all regions of one index may use together.
pub(crate) struct Allowance {
    words: usize,
    used: AtomicUsize,
}

impl Allowance {
    pub fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self { words: bytes / 8, used: AtomicUsize::new(0) })
    }

    pub fn bytes(&self) -> usize {
        self.words * 8
    }
}

/// Append-only memory in one mapping.
struct Region {
    map: Option<MmapRaw>,
    capacity: usize,
    used: AtomicUsize,
    allowance: Arc<Allowance>,
}

impl Region {
    fn new(bytes: usize, allowance: Arc<Allowance>) -> Self {
        let words = (bytes / 8).min(allowance.words);
        let words = (words as u64).min(MAX_REGION_WORDS - 1) as usize;
        // Without the address space there is no cache, and queries read the file.
        let map = map_zeros((words + 1) * 8);
        let capacity = if map.is_some() { words } else { 0 };
        Self { map, capacity, used: AtomicUsize::new(0), allowance }
    }

    /// The offset of `words` words that nobody else has. Never 0, which marks a vacant slot.
    fn reserve(&self, words: usize) -> Option<usize> {
        let take = |used: &AtomicUsize, limit: usize| {
            let grow = |used: usize| Some(used + words).filter(|&sum| sum <= limit);
            used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).ok()
        };
        take(&self.allowance.used, self.allowance.words)?;
        let offset = take(&self.used, self.capacity);
        if offset.is_none() {
            self.allowance.used.fetch_sub(words, Ordering::Relaxed);
        }
        Some(offset? + 1)
    }

    #[inline]
    fn base(&self) -> Option<*mut u64> {
        self.map.as_ref().map(|map| map.as_mut_ptr().cast())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.allowance.used.fetch_sub(*self.used.get_mut(), Ordering::Relaxed);
    }
}

/// A clone shares the slices stored so far, and from then on fills and clears its own slots.
#[derive(Clone)]
pub(crate) struct SlotArena {
    region: Arc<Region>,
    slots: Slots,
    cleared_words: usize,
}

impl SlotArena {
    pub fn new(slots: usize, bytes: usize, allowance: Arc<Allowance>) -> Self {
        let region = Arc::new(Region::new(bytes, allowance));
        Self { region, slots: Slots::new(slots), cleared_words: 0 }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&[u64]> {
        let place = self.slots[slot].load(Ordering::Acquire);
        if place == 0 {
            return None;
        }
        let (offset, length) = ((place >> LENGTH_BITS) as usize, place as usize & MAX_LENGTH);
        // SAFETY: `put` published this place after writing it. It lies inside the region, which
        // outlives `self`, and no reserved word is ever written again.
        Some(unsafe { std::slice::from_raw_parts(self.region.base()?.add(offset), length) })
    }

    #[inline]
    pub fn prefetch_slot(&self, slot: usize) {
        crate::kernel::prefetch_one(&self.slots[slot]);
    }

    /// Stores a copy of `words` unless the slot has one. Returns `None` if there is no room.
    pub fn put(&self, slot: usize, words: &[u64]) -> Option<&[u64]> {
        if self.get(slot).is_none() && words.len() <= MAX_LENGTH {
            let base = self.region.base()?;
            let offset = self.region.reserve(words.len())?;
            // SAFETY: `reserve` gave this range of the page-aligned mapping to this call alone.
            unsafe { base.add(offset).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
            let place = (offset as u64) << LENGTH_BITS | words.len() as u64;
            self.slots[slot].store(place, Ordering::Release);
        }
        self.get(slot)
    }

    /// Vacates a slot. Its memory comes back only with the whole region.
    pub fn clear(&mut self, slot: usize) {
        self.cleared_words += self.slots[slot].swap(0, Ordering::Relaxed) as usize & MAX_LENGTH;
    }

    pub fn capacity_bytes(&self) -> usize {
        self.region.capacity * 8
    }

    pub fn free_bytes(&self) -> usize {
        let Region { capacity, used, allowance, .. } = &*self.region;
        let allowed = allowance.words - allowance.used.load(Ordering::Relaxed);
        (capacity - used.load(Ordering::Relaxed)).min(allowed) * 8
    }

    /// Whether starting afresh would win back more room than is left.
    pub fn is_worn(&self) -> bool {
        self.cleared_words > self.region.capacity / 8 && self.cleared_words * 2 > self.free_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arenas_share_one_allowance_and_give_it_back() {
        let allowance = Allowance::new(5 * 8);
        let first = SlotArena::new(2, 1024, allowance.clone());
        let second = SlotArena::new(2, 1024, allowance);
        assert_eq!(first.put(0, &[1, 2, 3]), Some(&[1, 2, 3][..]));
        assert_eq!(first.put(1, &[]), Some(&[][..]));
        assert_eq!(second.put(0, &[4, 5, 6]), None);
        drop(first);
        assert_eq!(second.put(0, &[4, 5, 6]), Some(&[4, 5, 6][..]));
    }

    #[test]
    fn clearing_a_clone_leaves_the_original() {
        let original = SlotArena::new(1, 1024, Allowance::new(1024));
        original.put(0, &[7]);
        let mut clone = original.clone();
        clone.clear(0);
        assert_eq!(clone.put(0, &[8]), Some(&[8][..]));
        assert_eq!(original.get(0), Some(&[7][..]));
    }
}
