//! All that a search knows of an index.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::bucket::{Bucket, PartialKey};
use super::chunk::Chunk;
use super::state::State;
use crate::Result;
use crate::cache::chunk_of;
use crate::kernel::Pattern;
use crate::ring::Ring;

/// A miss reads a whole run anyway, so it fills the buckets of about this many postings.
const FILL_POSTINGS: u64 = 400;

/// Serves one query or batch. What it hands out stays valid for as long as it lives, whether that
/// came from the cache or from the file.
pub(crate) struct Reader<'a> {
    state: &'a State,
}

/// Keeps a bucket in memory. Clones are cheap.
#[derive(Clone)]
pub(crate) struct PinnedBucket<'r>(Words<'r>);

#[derive(Clone)]
enum Words<'r> {
    Cached(&'r [u64]),
    Uncached(Rc<[u64]>),
}

impl PinnedBucket<'_> {
    #[inline]
    fn words(&self) -> &[u64] {
        match &self.0 {
            Words::Cached(words) => words,
            Words::Uncached(words) => words,
        }
    }

    #[inline]
    pub fn get(&self) -> Bucket<'_> {
        Bucket::new(self.words())
    }

    #[inline]
    pub fn complete(&self, key: PartialKey) -> u64 {
        key.complete(self.words())
    }
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(state: &'a State) -> Self {
        Self { state }
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        self.state.ring()
    }

    #[inline]
    pub fn entries(&self) -> u64 {
        self.state.entries()
    }

    /// How many leading bits of a key choose its bucket: from 8 to the bits of the first block.
    #[inline]
    pub fn prefix_bits(&self, table: usize) -> u32 {
        self.state.cache.layout.prefix_bits(table)
    }

    /// The part of the index that is slow to read because it does not fit in memory, from 0 to 1.
    pub fn cold_share(&self) -> f64 {
        let cache = &self.state.cache;
        (1.0 - cache.arena.capacity_bytes() as f64 / cache.layout.full_bytes() as f64).max(0.0)
    }

    #[inline]
    pub fn bucket(&self, table: usize, prefix: u32) -> Result<PinnedBucket<'_>> {
        match self.cached(table, prefix) {
            Some(words) => Ok(PinnedBucket(Words::Cached(words))),
            None => self.fill(table, prefix).map(PinnedBucket),
        }
    }

    #[inline]
    fn cached(&self, table: usize, prefix: u32) -> Option<&[u64]> {
        self.state.cache.arena.get(self.state.cache.layout.bucket_slot(table, prefix))
    }

    #[cold]
    fn fill(&self, table: usize, wanted: u32) -> Result<Words<'_>> {
        let (cache, bits) = (&self.state.cache, self.prefix_bits(table));
        let buckets = ((FILL_POSTINGS << bits) / self.entries().max(1)).clamp(1, 256);
        let neighbours = if self.state.has_room() { (1 << buckets.ilog2()) - 1 } else { 0 };
        let mut found = Words::Cached(&[]);
        let prefixes = wanted & !neighbours..=wanted | neighbours;
        self.state.read_buckets(table, bits, prefixes, |prefix, words| {
            let stored = cache.arena.put(cache.layout.bucket_slot(table, prefix), words);
            if prefix == wanted {
                found = stored.map_or_else(|| Words::Uncached(words.into()), Words::Cached);
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The first of four hints that a bucket will be wanted. Each starts a load from memory that
    /// the next one needs, so they pay only with other work between them.
    #[inline]
    pub fn prefetch_address(&self, table: usize, prefix: u32) {
        self.state.cache.arena.prefetch_slot(self.state.cache.layout.bucket_slot(table, prefix));
    }

    #[inline]
    pub fn prefetch_pages(&self, table: usize, prefix: u32) {
        self.cached(table, prefix).into_iter().for_each(Bucket::prefetch_ends);
    }

    #[inline]
    pub fn prefetch_head(&self, table: usize, prefix: u32) {
        self.cached(table, prefix).into_iter().for_each(Bucket::prefetch);
    }

    #[inline]
    pub fn prefetch_cells(&self, table: usize, prefix: u32, pattern: &Pattern) {
        if let Some(words) = self.cached(table, prefix) {
            Bucket::new(words).prefetch_cells(pattern);
        }
    }

    /// Splits each table into ranges of `bits(table)`-bit prefixes, as units of parallel work.
    pub fn ranges(&self, bits: impl Fn(usize) -> u32) -> Vec<(usize, RangeInclusive<u32>)> {
        self.state.ranges(bits)
    }

    /// Shows `visit` the bucket of each of `prefixes`, which have `bits` bits, in order.
    pub fn for_each_bucket(
        &self,
        table: usize,
        bits: u32,
        prefixes: RangeInclusive<u32>,
        mut visit: impl FnMut(u32, Bucket) -> Result<()>,
    ) -> Result<()> {
        self.state
            .read_buckets(table, bits, prefixes, |prefix, words| visit(prefix, Bucket::new(words)))
    }

    /// Copies the fingerprint of a serial that a bucket holds.
    #[inline]
    pub fn read(&self, serial: u64, fingerprint: &mut [u64]) -> Result<()> {
        self.state.read_present(serial, fingerprint)
    }

    /// The chunks that may hold `serials`. Chunks are numbered in the order of their serials.
    pub fn chunks(&self, serials: RangeInclusive<u64>) -> Result<Range<usize>> {
        let starts = self.state.chunk_starts()?;
        Ok(chunk_of(starts, *serials.start())..chunk_of(starts, *serials.end()) + 1)
    }

    pub fn all_chunks(&self) -> Result<Range<usize>> {
        self.chunks(0..=u64::MAX)
    }

    #[inline]
    pub fn chunk(&self, chunk: usize) -> Result<Chunk<'_>> {
        self.state.chunk(chunk)
    }
}
