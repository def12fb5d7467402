//! Memory that is mapped: the file itself, and copies of its parts.
//!
//! Each type here checks what its `unsafe` code relies on, so no argument can lead outside a map.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use memmap2::{MmapMut, MmapOptions, MmapRaw};

#[cfg(unix)]
use super::bus_error::Registration;

/// A smaller copy could not fill a huge page.
const LEAST_MAPPED_BYTES: usize = 1 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// No page that is in memory takes so long to touch, unless the thread is interrupted.
const DISK_WAIT: Duration = Duration::from_micros(15);

/// One first touch in so many is timed.
const TIMED_ONE_IN: usize = 8;
/// What a wait for the disk adds to a map's coldness. One wait alone does not make it cold.
const COLDNESS_OF_A_WAIT: u32 = 8;
const MAX_COLDNESS: u32 = 32;

/// The whole file, read-only. It stays readable if the file is cut, and then holds zeros.
pub struct FileMap {
    /// Declared first, so that it ends before the addresses can be used again.
    #[cfg(unix)]
    _registration: Registration,
    map: MmapRaw,
    /// Rises with each touch that waits for the disk, and slowly falls with the others.
    coldness: AtomicU32,
}

impl FileMap {
    /// `None` if the system refuses the map.
    pub fn new(file: &File, length: u64) -> Option<Self> {
        let map = MmapOptions::new().len(length.try_into().ok()?).map_raw_read_only(file).ok()?;
        if !is_word_aligned(map.as_ptr()) {
            return None;
        }
        // Reading ahead would triple the time of a probe that has to wait for the disk.
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Random);
        #[cfg(unix)]
        // SAFETY: this is a whole read-only map, in which any bits are valid. The order of the fields
        // drops the registration first.
        let registration = unsafe { Registration::new(map.as_ptr(), map.len()) }?;
        Some(Self {
            #[cfg(unix)]
            _registration: registration,
            map,
            coldness: AtomicU32::new(0),
        })
    }

    /// In bytes.
    pub fn len(&self) -> u64 {
        self.map.len() as u64
    }

    /// Only good for prefetching.
    pub fn address(&self, offset: u64) -> *const u64 {
        self.map.as_ptr().wrapping_add(offset as usize).cast()
    }

    /// Whether `offset` starts a word, and `count` words from there lie inside the map. Counting in
    /// words leaves no product that could overflow.
    #[inline(always)]
    fn has_words(&self, offset: u64, count: usize) -> bool {
        offset.is_multiple_of(8) && (offset / 8).saturating_add(count as u64) <= self.len() / 8
    }

    /// The words from the byte `offset` on. Panics unless they are aligned and inside the map.
    ///
    /// They are what the file holds there. That is a part's slab only while a transaction or a hold
    /// keeps the slab in place, which checksums and seals confirm.
    #[inline]
    pub fn words(&self, offset: u64, count: usize) -> &[u64] {
        assert!(self.has_words(offset, count));
        // SAFETY: the range is aligned and inside the map, which lives as long as `self` and stays
        // readable after a fault. redb neither changes nor cuts off a page that is in use. Another
        // program might, but any bits are valid words, and the seal then discards what was made of them.
        unsafe { std::slice::from_raw_parts(self.address(offset), count) }
    }

    /// Reads a word anew, which another program may have changed. Panics as [`Self::words`] does.
    #[inline]
    pub fn word_now(&self, offset: u64) -> u64 {
        assert!(self.has_words(offset, 1));
        // SAFETY: the word is aligned and inside the map, which stays readable after a fault.
        unsafe { self.address(offset).read_volatile() }
    }

    /// Whether touches have lately had to wait for the disk.
    pub fn is_cold(&self) -> bool {
        self.coldness.load(Ordering::Relaxed) > COLDNESS_OF_A_WAIT
    }

    /// Runs the first `touch` of a chunk, and for some chunks times it.
    pub fn first_touch<T>(&self, chunk: usize, touch: impl FnOnce() -> T) -> T {
        if !chunk.is_multiple_of(TIMED_ONE_IN) {
            return touch();
        }
        let start = Instant::now();
        let outcome = touch();

        let before = self.coldness.load(Ordering::Relaxed);
        let coldness = if start.elapsed() > DISK_WAIT {
            (before + COLDNESS_OF_A_WAIT).min(MAX_COLDNESS)
        } else {
            before.saturating_sub(1)
        };
        self.coldness.store(coldness, Ordering::Relaxed);
        outcome
    }

    /// Asks the system to start reading some bytes, as far as they lie inside the map.
    pub fn read_ahead(&self, offset: u64, bytes: usize) {
        #[cfg(unix)]
        if offset < self.len() {
            let start = offset as usize;
            let bytes = bytes.min(self.map.len() - start);
            let _ = self.map.advise_range(memmap2::Advice::WillNeed, start, bytes);
        }
        #[cfg(not(unix))]
        let _ = (offset, bytes);
    }
}

fn is_word_aligned(address: *const u8) -> bool {
    address.cast::<u64>().is_aligned()
}

/// An array in the process's own memory. Huge pages spare a query most of its TLB misses.
pub struct Words(Memory);

enum Memory {
    Heap(Vec<u64>),
    /// Only [`Words::in_map`] makes this, so the map is aligned and holds `count` words.
    Mapped {
        map: MmapMut,
        count: usize,
    },
}

impl Words {
    /// `None` if the system refuses the memory.
    pub fn zeroed(count: usize) -> Option<Self> {
        let bytes = Self::bytes_for(count)?;
        if bytes < LEAST_MAPPED_BYTES {
            return bytemuck::allocation::try_zeroed_vec(count).ok().map(Self::on_heap);
        }
        let map = MmapOptions::new().len(bytes).map_anon().ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Self::in_map(map, count)
    }

    pub fn on_heap(words: Vec<u64>) -> Self {
        Self(Memory::Heap(words))
    }

    /// The first `count` words of `map`, if it has so many.
    fn in_map(map: MmapMut, count: usize) -> Option<Self> {
        let fits = is_word_aligned(map.as_ptr()) && count <= map.len() / 8;
        fits.then_some(Self(Memory::Mapped { map, count }))
    }

    /// The memory that so many words take. `None` if that is more than there are addresses.
    pub fn bytes_for(count: usize) -> Option<usize> {
        let bytes = count.checked_mul(8)?;
        if bytes < LEAST_MAPPED_BYTES {
            Some(bytes)
        } else {
            bytes.checked_next_multiple_of(HUGE_PAGE)
        }
    }

    pub fn as_mut(&mut self) -> &mut [u64] {
        match &mut self.0 {
            Memory::Heap(words) => words,
            Memory::Mapped { map, count } => bytemuck::cast_slice_mut(&mut map[..8 * *count]),
        }
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match &self.0 {
            Memory::Heap(words) => words,
            // SAFETY: `in_map` has checked that the map is aligned and holds `count` words. Neither
            // changes afterwards, and the map lives as long as `self`.
            Memory::Mapped { map, count } => unsafe {
                std::slice::from_raw_parts(map.as_ptr().cast(), *count)
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    /// The fewest words whose bytes overflow a `usize`.
    const OVERFLOWING: usize = usize::MAX / 8 + 1;

    fn panics<T>(call: impl FnOnce() -> T) -> bool {
        catch_unwind(AssertUnwindSafe(call)).is_err()
    }

    #[test]
    fn a_map_refuses_words_that_are_misaligned_or_outside_it() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytemuck::cast_slice(&[10u64, 11, 12, 13])).unwrap();
        // The map ends in the middle of the last word.
        let map = FileMap::new(&file, 28).unwrap();
        assert_eq!(map.words(8, 2), [11, 12]);
        assert_eq!(map.word_now(16), 12);
        assert!(map.words(24, 0).is_empty());

        for offset in [4, 24, 32, u64::MAX - 7] {
            assert!(panics(|| map.words(offset, 1)), "at {offset}");
            assert!(panics(|| map.word_now(offset)), "at {offset}");
        }
        for count in [3, OVERFLOWING, usize::MAX] {
            assert!(panics(|| map.words(8, count)), "{count} words");
        }
    }

    #[test]
    fn an_array_is_never_longer_than_its_memory() {
        let least_mapped = LEAST_MAPPED_BYTES / 8;
        for count in [0, least_mapped - 1, least_mapped + 1] {
            let mut words = Words::zeroed(count).unwrap();
            assert_eq!(words.as_mut().len(), count);
            assert_eq!(*words, vec![0; count]);
        }
        for count in [OVERFLOWING - 1, OVERFLOWING + least_mapped, usize::MAX] {
            assert!(Words::zeroed(count).is_none(), "{count} words");
        }

        let two_words = || MmapMut::map_anon(16).unwrap();
        assert!(Words::in_map(two_words(), 2).is_some());
        assert!(Words::in_map(two_words(), 3).is_none());
    }
}
