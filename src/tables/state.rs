//! One state of the index with its cache, and its entries by serial.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use super::chunk::{Chunk, ChunkBuilder};
use crate::cache::{Cache, Kind, chunk_of, serials_of};
use crate::fingerprint::ring::Ring;
use crate::mapping::{Admission, PinnedSlots};
use crate::store::View;
use crate::{Result, Width};

/// Misses before it is worth dividing the entries into chunks for a lookup.
const DIRECT_LOOKUPS: usize = 64;
/// Misses between two looks at what is cached.
const REVIEW_EVERY: usize = 512;

/// How much of the buckets, and of the chunks, searches will have to read from the file. It has
/// few values, so that each can keep its planner.
#[derive(Clone, Copy)]
pub(crate) struct Coldness(u8);

impl Coldness {
    const SHARES: [f64; 5] = [0.0, 0.125, 0.25, 0.5, 1.0];
    pub const COUNT: usize = Self::SHARES.len() * Self::SHARES.len();

    fn of(cache: &Cache) -> Self {
        let level = |share: f64| {
            Self::SHARES.windows(2).filter(|pair| share > (pair[0] + pair[1]) / 2.0).count()
        };
        let [buckets, chunks] = cache.cold_shares().map(level);
        Self((buckets * Self::SHARES.len() + chunks) as u8)
    }

    /// Below [`Self::COUNT`].
    #[inline]
    pub fn number(self) -> usize {
        self.0.into()
    }

    pub fn of_buckets(self) -> f64 {
        Self::SHARES[self.number() / Self::SHARES.len()]
    }

    pub fn of_chunks(self) -> f64 {
        Self::SHARES[self.number() % Self::SHARES.len()]
    }
}

pub(crate) struct State {
    pub view: View,
    pub cache: Arc<Cache>,
    misses: AtomicUsize,
    coldness: AtomicU8,
}

impl State {
    pub fn new(view: View, cache: Arc<Cache>) -> Self {
        let coldness = AtomicU8::new(Coldness::of(&cache).0);
        Self { view, cache, misses: AtomicUsize::new(0), coldness }
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        &self.cache.layout.ring
    }

    #[inline]
    pub fn width(&self) -> Width {
        self.view.header.width
    }

    #[inline]
    pub fn entries(&self) -> u64 {
        self.view.header.entries
    }

    #[inline]
    pub(super) fn coldness(&self) -> Coldness {
        Coldness(self.coldness.load(Ordering::Relaxed))
    }

    pub(super) fn review_coldness(&self) {
        self.coldness.store(Coldness::of(&self.cache).0, Ordering::Relaxed);
    }

    /// Counts a read of the file, and returns how many came before.
    pub(super) fn note_miss(&self) -> usize {
        let misses = self.misses.fetch_add(1, Ordering::Relaxed);
        if misses % REVIEW_EVERY == REVIEW_EVERY - 1 {
            self.review_coldness();
        }
        misses
    }

    /// For a pass over all items of a kind. If they do not fit, evicting would push each out just
    /// before its next turn.
    pub(super) fn admission_in_a_pass(&self, kind: Kind) -> Admission {
        match self.cache.layout.bytes(kind) <= self.cache.usable_bytes() {
            true => Admission::Evicting,
            false => Admission::IfRoom,
        }
    }

    pub(super) fn chunk_starts(&self) -> Result<&[u64]> {
        let layout = &self.cache.layout;
        if let Some(starts) = layout.chunk_starts.get() {
            return Ok(starts);
        }
        let starts = layout.choose_chunk_starts(&self.view.entry_fences()?);
        Ok(layout.chunk_starts.get_or_init(|| starts))
    }

    pub(super) fn read_chunk(&self, chunk: usize) -> Result<Chunk<'static>> {
        let (mut builder, stride) = (ChunkBuilder::new(self.width()), 1 + self.width().words());
        self.view.scan_entries(serials_of(self.chunk_starts()?, chunk), |cells| {
            cells.chunks_exact(stride).for_each(|entry| builder.push(entry[0], &entry[1..]));
            Ok(())
        })?;
        Ok(builder.finish())
    }

    pub(super) fn chunk<'p>(&self, pinned: &'p PinnedSlots, chunk: usize) -> Result<Chunk<'p>> {
        let (slot, width) = (self.cache.layout.chunk_slot(chunk), self.width());
        if let Some(words) = pinned.get(slot) {
            return Ok(Chunk::new(words, width));
        }
        self.note_miss();
        let built = self.read_chunk(chunk)?;
        let stored = pinned.put(slot, built.words(), 0, self.admission_in_a_pass(Kind::Chunk));
        Ok(stored.map_or(built, |words| Chunk::new(words, width)))
    }

    /// Copies the serial's fingerprint, and returns whether it is there.
    pub fn read(&self, serial: u64, fingerprint: &mut [u64]) -> Result<bool> {
        let Cache { layout, slots, .. } = &*self.cache;
        let pinned = slots.pin();
        if let Some(starts) = layout.chunk_starts.get()
            && let Some(words) = pinned.get(layout.chunk_slot(chunk_of(starts, serial)))
        {
            return Ok(Chunk::new(words, self.width()).read(serial, fingerprint));
        }
        // A chunk is many runs, so it is worth reading only if it is likely to stay.
        let will_stay = || {
            layout.full_bytes() <= self.cache.usable_bytes()
                || slots.arena().has_never_evicted()
                    && slots.arena().free_bytes() > 4 * layout.chunk_bytes()
        };
        if self.note_miss() >= DIRECT_LOOKUPS && will_stay() {
            let chunk = self.chunk(&pinned, chunk_of(self.chunk_starts()?, serial))?;
            return Ok(chunk.read(serial, fingerprint));
        }
        let mut is_found = false;
        self.view.scan_entries(serial..=serial, |cells| {
            if let Some(words) = cells.get(1..=fingerprint.len()) {
                fingerprint.copy_from_slice(words);
                is_found = true;
            }
            Ok(())
        })?;
        Ok(is_found)
    }

    /// [`Self::read`] for a serial that another chain holds.
    pub fn read_present(&self, serial: u64, fingerprint: &mut [u64]) -> Result<()> {
        match self.read(serial, fingerprint)? {
            true => Ok(()),
            false => Err(self.view.damaged("its tables hold different entries")),
        }
    }
}
