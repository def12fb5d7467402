//! A circular log of immutable slices of words, which are read without a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use memmap2::MmapRaw;

use super::atomics::Atomics;
use super::horizon::{Admission, Horizon, Pin};
use super::zeros::map_zeros;
use crate::kernel::prefetch_one;

/// A slot is `address << LINE_BITS | lines`, or 0 when vacant. The address is that of an item's
/// length, which its words follow. `lines` counts the later cache lines that are worth prefetching.
const LINE_BITS: u32 = 6;
const LINE_WORDS: usize = 8;
const MAX_BYTES: usize = if usize::BITS > 32 { usize::MAX >> 22 } else { 1 << 30 };
const STRIPES: usize = 32;

/// The memory of one or more caches. The oldest items make way for new ones.
pub(crate) struct Arena {
    /// `None` if the system had no address space to give.
    map: Option<MmapRaw>,
    horizon: Horizon,
    /// How much less it has than was asked for.
    pub refused_bytes: usize,
}

impl Arena {
    /// Has less than `bytes` if the system refuses so many, and then leaves half of what it could
    /// get to the rest of the program.
    pub fn new(bytes: usize) -> Arc<Self> {
        let halves = std::iter::successors(Some(bytes.min(MAX_BYTES)), |bytes| Some(bytes / 2));
        let mut maps = halves.take_while(|&bytes| bytes >= 8).map(map_zeros);
        let map = maps.next().flatten().or_else(|| maps.flatten().nth(1));
        let words = map.as_ref().map_or(1, |map| map.len() as u64 / 8);
        let refused_bytes =
            if bytes < 8 { 0 } else { bytes.min(MAX_BYTES) - map.as_ref().map_or(0, MmapRaw::len) };
        Arc::new(Self { map, refused_bytes, horizon: Horizon::new(words, STRIPES) })
    }

    pub fn capacity_bytes(&self) -> usize {
        self.map.as_ref().map_or(0, MmapRaw::len)
    }

    pub fn has_never_evicted(&self) -> bool {
        self.horizon.has_never_evicted()
    }

    /// What can be stored without evicting.
    pub fn free_bytes(&self) -> usize {
        self.horizon.room() as usize * 8
    }
}

/// Numbered places for items in an arena. A clone shares the items stored so far, and from then on
/// fills and clears its own slots.
#[derive(Clone)]
pub(crate) struct Slots {
    arena: Arc<Arena>,
    slots: Atomics,
}

#[inline]
fn thread_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}

impl Slots {
    pub fn new(count: usize, arena: Arc<Arena>) -> Self {
        Self { arena, slots: Atomics::new(count) }
    }

    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    pub fn clear(&mut self, slot: usize) {
        self.slots[slot].store(0, Ordering::Relaxed);
    }

    /// Hold it briefly: an arena that is full takes in little while an old pin lives.
    #[inline]
    pub fn pin(&self) -> PinnedSlots<'_> {
        let Arena { map, horizon, .. } = &*self.arena;
        PinnedSlots {
            slots: &self.slots,
            base: map.as_ref().map_or(std::ptr::null_mut(), |map| map.as_mut_ptr().cast()),
            place_mask: horizon.place_mask(),
            pin: horizon.pin(thread_number()),
            horizon,
        }
    }
}

/// What it hands out stays in memory for as long as it lives.
pub(crate) struct PinnedSlots<'a> {
    slots: &'a [AtomicU64],
    /// Null only in an arena that is too small for any item.
    base: *mut u64,
    place_mask: u64,
    pin: Pin<'a>,
    horizon: &'a Horizon,
}

impl PinnedSlots<'_> {
    #[inline]
    fn pointer(&self, address: u64) -> *mut u64 {
        self.base.wrapping_add((address & self.place_mask) as usize)
    }

    /// The item's start, and its lines.
    #[inline]
    fn find(&self, slot: usize) -> Option<(*mut u64, usize)> {
        let value = self.slots[slot].load(Ordering::Acquire);
        let (address, lines) = (value >> LINE_BITS, value as usize % (1 << LINE_BITS));
        (address >= self.pin.oldest).then(|| (self.pointer(address), lines))
    }

    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.find(slot).is_some()
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&[u64]> {
        let (start, _) = self.find(slot)?;
        // SAFETY: `put` published this address after writing a length and so many words there, inside
        // this arena's mapping. It is not below the pin's horizon, so it is not written to meanwhile.
        Some(unsafe { std::slice::from_raw_parts(start.add(1), *start as usize) })
    }

    /// Stores a copy of `words`, of which a reader wants the first `head` soonest. Returns `None` if
    /// there is no room.
    pub fn put(
        &self,
        slot: usize,
        words: &[u64],
        head: usize,
        admission: Admission,
    ) -> Option<&[u64]> {
        let address = self.horizon.reserve(&self.pin, 1 + words.len() as u64, admission)?;
        // That would take exabytes of items.
        if address.leading_zeros() < LINE_BITS {
            return None;
        }
        let start = self.pointer(address);
        // SAFETY: `reserve` gave this range of the page-aligned mapping to this call alone, and the
        // pin keeps it from being given again.
        let stored = unsafe {
            start.write(words.len() as u64);
            start.add(1).copy_from_nonoverlapping(words.as_ptr(), words.len());
            std::slice::from_raw_parts(start.add(1), words.len())
        };
        let lines = ((address as usize % LINE_WORDS + head) / LINE_WORDS).min((1 << LINE_BITS) - 1);
        self.slots[slot].store(address << LINE_BITS | lines as u64, Ordering::Release);
        Some(stored)
    }

    #[inline]
    pub fn prefetch_slot(&self, slot: usize) {
        prefetch_one(&self.slots[slot]);
    }

    /// Touches the pages that [`Self::prefetch_head`] will.
    #[inline]
    pub fn prefetch_ends(&self, slot: usize) {
        if let Some((start, lines)) = self.find(slot) {
            prefetch_one(start);
            prefetch_one(start.wrapping_add(lines * LINE_WORDS));
        }
    }

    #[inline]
    pub fn prefetch_head(&self, slot: usize) {
        if let Some((start, lines)) = self.find(slot) {
            (0..lines + 1).for_each(|line| prefetch_one(start.wrapping_add(line * LINE_WORDS)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_items_make_way_whoever_stored_them_but_not_under_a_pin() {
        let arena = Arena::new(8 << 10);
        let [first, second] = [(); 2].map(|()| Slots::new(200, arena.clone()));
        let put = |slot: usize, admission| {
            second.pin().put(slot, &[slot as u64; 9], 0, admission).is_some()
        };
        let pinned = first.pin();
        let held = pinned.put(0, &[1, 2, 3], 0, Admission::IfRoom).unwrap();
        assert_eq!((0..200).filter(|&slot| put(slot, Admission::IfRoom)).count(), 100);
        assert!(first.pin().has(0));
        assert_eq!((100..200).filter(|&slot| put(slot, Admission::Evicting)).count(), 2);
        assert!(held == [1, 2, 3] && !first.pin().has(0));

        drop(pinned);
        assert!((100..200).all(|slot| put(slot, Admission::Evicting)));
        let pinned = second.pin();
        assert!((0..100).all(|slot| !pinned.has(slot)));
        assert!((105..200).all(|slot| pinned.get(slot) == Some(&[slot as u64; 9])));
    }

    #[test]
    fn clearing_a_clone_leaves_the_original() {
        let original = Slots::new(1, Arena::new(1024));
        original.pin().put(0, &[7], 0, Admission::IfRoom);
        let mut clone = original.clone();
        clone.clear(0);
        assert_eq!((clone.pin().get(0), original.pin().get(0)), (None, Some(&[7][..])));
    }
}
