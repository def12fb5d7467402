//! All that a search knows of an index.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::bucket::{Bucket, PartialKey};
use super::chunk::Chunk;
use super::names::NameReader;
use super::postings::Share;
use super::state::{Coldness, State};
use crate::cache::{Kind, chunk_of};
use crate::fingerprint::ring::Ring;
use crate::kernel::Pattern;
use crate::mapping::{Admission, PinnedSlots};
use crate::work::parallel::lock;
use crate::{Error, Result};

/// While there is room for all, a miss fills the buckets of about this many postings: at first half a run,
/// which it has to read anyway, and more once it seems that all will be wanted.
const FILL_POSTINGS: [u64; 2] = [200, 1600];

/// What any thread may spend on building a bucket.
pub(super) const USUAL_BUCKET_BYTES: usize = 2 << 20;
/// Stands in the cache for a bucket that is too large to hold. No bucket has this shape.
const TOO_LARGE: [u64; 1] = [0];

/// Serves one query or batch.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    state: &'a State,
}

/// Serves a short stretch of a search, since it holds up eviction. What it hands out stays valid
/// for as long as it lives, whether that came from the cache or from the file.
pub(crate) struct Pinned<'a> {
    state: &'a State,
    slots: PinnedSlots<'a>,
    admission: Admission,
}

/// Keeps a bucket in memory. Clones are cheap.
#[derive(Clone)]
pub(crate) struct PinnedBucket<'r>(Words<'r>);

#[derive(Clone)]
enum Words<'r> {
    Cached(&'r [u64]),
    Uncached(Rc<[u64]>),
}

impl<'r> PinnedBucket<'r> {
    #[inline]
    fn cached(words: &'r [u64]) -> Option<Self> {
        (words[0] != TOO_LARGE[0]).then_some(Self(Words::Cached(words)))
    }

    /// Whether many like it should not be held at once.
    #[inline]
    pub fn is_large_copy(&self) -> bool {
        matches!(&self.0, Words::Uncached(words) if words.len() > 1 << 11)
    }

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

    #[inline]
    pub fn coldness(&self) -> Coldness {
        self.state.coldness()
    }

    /// For probes that lie all over the tables.
    #[inline]
    pub fn pin(&self) -> Pinned<'a> {
        Pinned {
            state: self.state,
            slots: self.state.cache.slots.pin(),
            admission: Admission::Evicting,
        }
    }

    /// For a part of a pass over whole tables.
    #[inline]
    pub fn pin_for_pass(&self) -> Pinned<'a> {
        Pinned { admission: self.state.admission_in_a_pass(Kind::Bucket), ..self.pin() }
    }

    /// For an index with text ids.
    pub fn names(&self) -> NameReader<'a> {
        NameReader::new(self.state)
    }

    /// The end of the stretch of serials around `serial` that sort as their text ids do, if any.
    pub fn end_of_sorted(&self, serial: u64) -> Option<u64> {
        let header = &self.state.view.header;
        header.sorted_stretch(serial).map(|stretch| header.sorted_serials[stretch].end)
    }

    /// Splits each table into ranges of `bits(table)`-bit prefixes, as units of parallel work.
    pub fn ranges(&self, bits: impl Fn(usize) -> u32) -> Vec<(usize, RangeInclusive<u32>)> {
        self.state.ranges(bits)
    }

    /// How many postings can be made into one bucket in so much memory.
    pub fn postings_in(&self, bytes: usize) -> usize {
        self.state.postings_in(bytes)
    }

    /// Shows `visit` the buckets of `prefixes`, which have `bits` bits, in order. One with more than
    /// `most` postings comes in pieces.
    pub fn for_each_bucket(
        &self,
        (table, bits): (usize, u32),
        prefixes: RangeInclusive<u32>,
        most: usize,
        mut visit: impl FnMut(Share, Bucket) -> Result<()>,
    ) -> Result<()> {
        let visit = |share, words: &[u64]| visit(share, Bucket::new(words));
        self.state.read_buckets((table, bits), prefixes, most, visit)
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
}

impl Pinned<'_> {
    #[inline]
    fn slot(&self, table: usize, prefix: u32) -> usize {
        self.state.cache.layout.bucket_slot(table, prefix)
    }

    /// `None` for a bucket that is too large to hold.
    #[inline]
    pub fn bucket(&self, table: usize, prefix: u32) -> Result<Option<PinnedBucket<'_>>> {
        match self.slots.get(self.slot(table, prefix)) {
            Some(words) => Ok(PinnedBucket::cached(words)),
            None => self.fill(table, prefix),
        }
    }

    #[cold]
    fn fill(&self, table: usize, wanted: u32) -> Result<Option<PinnedBucket<'_>>> {
        let (state, bits) = (self.state, self.state.cache.layout.prefix_bits(table));
        let is_filling_up = state.note_miss() > (state.ring().tables() << bits) / 4;
        let buckets = ((FILL_POSTINGS[usize::from(is_filling_up)] << bits)
            / state.entries().max(1))
        .clamp(1, 256);
        let has_room = || {
            state.cache.layout.bytes(Kind::Bucket) <= state.cache.usable_bytes()
                && state.cache.slots.arena().has_never_evicted()
        };
        let neighbours = if buckets > 1 && has_room() { (1 << buckets.ilog2()) - 1 } else { 0 };
        let (prefixes, mut found) = (wanted & !neighbours..=wanted | neighbours, None);
        let keep = |Share { prefix, piece }, words: &[u64]| {
            let (slot, head) = (self.slot(table, prefix), Bucket::new(words).head_words());
            if piece.is_some() {
                return Err(Error::overfull());
            } else if prefix == wanted {
                let stored = self.slots.put(slot, words, head, self.admission);
                found = Some(stored.map_or_else(|| Words::Uncached(words.into()), Words::Cached));
            } else if !self.slots.has(slot) {
                self.slots.put(slot, words, head, Admission::IfRoom);
            }
            Ok(())
        };
        let most = state.postings_in(USUAL_BUCKET_BYTES);
        Error::unless_overfull(state.read_buckets((table, bits), prefixes, most, keep))?;
        match found {
            Some(words) => Ok(Some(PinnedBucket(words))),
            None => self.fill_large(table, wanted),
        }
    }

    /// Such a bucket is used only from the cache, and never as one thread's copy.
    pub(super) fn fill_large(&self, table: usize, prefix: u32) -> Result<Option<PinnedBucket<'_>>> {
        let (layout, slot) = (&self.state.cache.layout, self.slot(table, prefix));
        let _turn = lock(&layout.large_bucket_turn);
        let mut stored = self.slots.get(slot);
        let keep = |share: Share, words: &[u64]| {
            let words = if share.piece.is_some() { &TOO_LARGE } else { words };
            stored = self.slots.put(slot, words, Bucket::new(words).head_words(), self.admission);
            share.piece.map_or(Ok(()), |_| Err(Error::overfull()))
        };
        if !self.slots.has(slot) {
            let most = self.state.postings_in(layout.large_bucket_bytes.max(USUAL_BUCKET_BYTES));
            let table = (table, layout.prefix_bits(table));
            Error::unless_overfull(self.state.read_buckets(table, prefix..=prefix, most, keep))?;
        }
        Ok(stored.and_then(PinnedBucket::cached))
    }

    /// The first of four hints that a bucket will be wanted. Each starts a load from memory that
    /// the next one needs, so they pay only with other work between them.
    #[inline]
    pub fn prefetch_address(&self, table: usize, prefix: u32) {
        self.slots.prefetch_slot(self.slot(table, prefix));
    }

    #[inline]
    pub fn prefetch_pages(&self, table: usize, prefix: u32) {
        self.slots.prefetch_ends(self.slot(table, prefix));
    }

    #[inline]
    pub fn prefetch_head(&self, table: usize, prefix: u32) {
        self.slots.prefetch_head(self.slot(table, prefix));
    }

    #[inline]
    pub fn prefetch_cells(&self, table: usize, prefix: u32, pattern: &Pattern) {
        if let Some(words) = self.slots.get(self.slot(table, prefix)) {
            Bucket::new(words).prefetch_cells(pattern);
        }
    }

    #[inline]
    pub fn chunk(&self, chunk: usize) -> Result<Chunk<'_>> {
        self.state.chunk(&self.slots, chunk)
    }
}
