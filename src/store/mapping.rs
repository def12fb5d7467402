//! Memory that is mapped: the file itself, and copies of its parts.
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

/// The whole file, read-only. Slices are only ever made of slabs, which nothing writes to.
pub struct FileMap {
    /// Declared first, so that it ends before the addresses can be used again.
    #[cfg(unix)]
    _registration: Registration,
    map: MmapRaw,
    /// Rises with each touch that waits for the disk, and slowly falls with the others.
    coldness: AtomicU32,
}

impl FileMap {
    pub fn new(file: &File, length: u64) -> Option<Self> {
        let map = MmapOptions::new().len(length.try_into().ok()?).map_raw_read_only(file).ok()?;
        // Reading ahead would triple the time of a probe that has to wait for the disk.
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Random);
        Some(Self {
            #[cfg(unix)]
            _registration: Registration::new(map.as_ptr(), map.len())?,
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

    /// The caller must have a transaction or a hold that keeps the slab at `offset` in place.
    #[inline]
    pub fn words(&self, offset: u64, count: usize) -> &[u64] {
        assert!(offset.is_multiple_of(8) && offset + 8 * count as u64 <= self.len());
        // SAFETY: the range is aligned and inside the map, which lives as long as `self` and stays
        // readable after a fault. redb neither changes nor cuts off a page that is in use. Another
        // program might, but any bits are valid words, and the seal then discards what was made of them.
        unsafe { std::slice::from_raw_parts(self.address(offset), count) }
    }

    /// Reads a word anew, which another program may have changed.
    #[inline]
    pub fn word_now(&self, offset: u64) -> u64 {
        assert!(offset.is_multiple_of(8) && offset + 8 <= self.len());
        // SAFETY: the word is aligned and inside the map, which stays readable after a fault.
        unsafe { self.address(offset).read_volatile() }
    }

    /// Whether touches have lately had to wait for the disk.
    pub fn is_cold(&self) -> bool {
        self.coldness.load(Ordering::Relaxed) > 8
    }

    /// Times the first touch of some blocks.
    pub fn first_touch<T>(&self, block: usize, touch: impl FnOnce() -> T) -> T {
        let Some(start) = block.is_multiple_of(8).then(Instant::now) else { return touch() };
        let (outcome, before) = (touch(), self.coldness.load(Ordering::Relaxed));
        let waited = start.elapsed() > DISK_WAIT;
        let now = if waited { (before + 8).min(32) } else { before.saturating_sub(1) };
        self.coldness.store(now, Ordering::Relaxed);
        outcome
    }

    pub fn read_ahead(&self, offset: u64, bytes: usize) {
        #[cfg(unix)]
        let _ = self.map.advise_range(memmap2::Advice::WillNeed, offset as usize, bytes);
        #[cfg(not(unix))]
        let _ = (offset, bytes);
    }
}

/// An array in the process's own memory. Huge pages spare a query most of its TLB misses.
pub enum Words {
    Heap(Vec<u64>),
    Mapped(MmapMut, usize),
}

impl Words {
    /// `None` if the system refuses the memory.
    pub fn zeroed(count: usize) -> Option<Self> {
        if 8 * count < LEAST_MAPPED_BYTES {
            return bytemuck::allocation::try_zeroed_vec(count).ok().map(Self::Heap);
        }
        let map = MmapOptions::new().len(Self::bytes_for(count)).map_anon().ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Self::Mapped(map, count))
    }

    pub fn bytes_for(count: usize) -> usize {
        (8 * count).next_multiple_of(if 8 * count < LEAST_MAPPED_BYTES { 8 } else { HUGE_PAGE })
    }

    pub fn as_mut(&mut self) -> &mut [u64] {
        match self {
            Self::Heap(words) => words,
            Self::Mapped(map, count) => bytemuck::cast_slice_mut(&mut map[..8 * *count]),
        }
    }
}

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::Heap(words) => words,
            // SAFETY: the mapping is page-aligned, holds `count` words, and lives as long as `self`.
            Self::Mapped(map, count) => unsafe {
                std::slice::from_raw_parts(map.as_ptr().cast(), *count)
            },
        }
    }
}
