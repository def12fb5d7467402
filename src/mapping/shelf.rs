//! Numbered slots, each holding an immutable block of words that is read without a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapRaw;

use super::map_zeros;
use super::slots::Slots;

/// A slot is `offset << LENGTH_BITS | length`, both in words, or 0 when vacant.
const LENGTH_BITS: u32 = 27;
const MAX_LENGTH: usize = (1 << LENGTH_BITS) - 1;
const MAX_ARENA_WORDS: u64 = 1 << (64 - LENGTH_BITS);

/// The memory that all arenas of one index may use together.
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
struct Arena {
    map: Option<MmapRaw>,
    capacity: usize,
    used: AtomicUsize,
    allowance: Arc<Allowance>,
}

impl Arena {
    fn new(bytes: usize, allowance: Arc<Allowance>) -> Self {
        let words = (bytes / 8).min(allowance.words);
        let words = (words as u64).min(MAX_ARENA_WORDS - 1) as usize;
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

impl Drop for Arena {
    fn drop(&mut self) {
        self.allowance.used.fetch_sub(*self.used.get_mut(), Ordering::Relaxed);
    }
}

/// A clone shares the blocks stored so far, and from then on fills and clears its own slots.
#[derive(Clone)]
pub(crate) struct Shelf {
    arena: Arc<Arena>,
    slots: Slots,
    cleared_words: usize,
}

impl Shelf {
    pub fn new(slots: usize, bytes: usize, allowance: Arc<Allowance>) -> Self {
        let arena = Arc::new(Arena::new(bytes, allowance));
        Self { arena, slots: Slots::new(slots), cleared_words: 0 }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&[u64]> {
        let place = self.slots[slot].load(Ordering::Acquire);
        if place == 0 {
            return None;
        }
        let (offset, length) = ((place >> LENGTH_BITS) as usize, place as usize & MAX_LENGTH);
        // SAFETY: `put` published this place after writing it. It lies inside the arena, which
        // outlives `self`, and no reserved word is ever written again.
        Some(unsafe { std::slice::from_raw_parts(self.arena.base()?.add(offset), length) })
    }

    #[inline]
    pub fn prefetch_slot(&self, slot: usize) {
        crate::kernel::prefetch_one(&self.slots[slot]);
    }

    /// Stores a copy of `block` unless the slot has one. Returns `None` if there is no room.
    pub fn put(&self, slot: usize, block: &[u64]) -> Option<&[u64]> {
        if self.get(slot).is_none() && block.len() <= MAX_LENGTH {
            let base = self.arena.base()?;
            let offset = self.arena.reserve(block.len())?;
            // SAFETY: `reserve` gave this range of the page-aligned mapping to this call alone.
            unsafe { base.add(offset).copy_from_nonoverlapping(block.as_ptr(), block.len()) };
            let place = (offset as u64) << LENGTH_BITS | block.len() as u64;
            self.slots[slot].store(place, Ordering::Release);
        }
        self.get(slot)
    }

    /// Vacates a slot. Its memory comes back only with the whole arena.
    pub fn clear(&mut self, slot: usize) {
        self.cleared_words += self.slots[slot].swap(0, Ordering::Relaxed) as usize & MAX_LENGTH;
    }

    pub fn capacity_bytes(&self) -> usize {
        self.arena.capacity * 8
    }

    pub fn free_bytes(&self) -> usize {
        let Arena { capacity, used, allowance, .. } = &*self.arena;
        let allowed = allowance.words - allowance.used.load(Ordering::Relaxed);
        (capacity - used.load(Ordering::Relaxed)).min(allowed) * 8
    }

    /// Whether starting afresh would win back more room than is left.
    pub fn is_worn(&self) -> bool {
        self.cleared_words > self.arena.capacity / 8 && self.cleared_words * 2 > self.free_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shelves_share_one_allowance_and_give_it_back() {
        let allowance = Allowance::new(5 * 8);
        let first = Shelf::new(2, 1024, allowance.clone());
        let second = Shelf::new(2, 1024, allowance);
        assert_eq!(first.put(0, &[1, 2, 3]), Some(&[1, 2, 3][..]));
        assert_eq!(first.put(1, &[]), Some(&[][..]));
        assert_eq!(second.put(0, &[4, 5, 6]), None);
        drop(first);
        assert_eq!(second.put(0, &[4, 5, 6]), Some(&[4, 5, 6][..]));
    }

    #[test]
    fn clearing_a_clone_leaves_the_original() {
        let original = Shelf::new(1, 1024, Allowance::new(1024));
        original.put(0, &[7]);
        let mut clone = original.clone();
        clone.clear(0);
        assert_eq!(clone.put(0, &[8]), Some(&[8][..]));
        assert_eq!(original.get(0), Some(&[7][..]));
    }
}
