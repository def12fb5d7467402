//! How a part lies in the file: in chunks with checksums, and those in slabs.
//!
//! ```text
//! slab:  magic | seed | number | chunk | chunk | …
//! chunk: 128 words | checksum
//! ```
//!
//! A slab is one redb value, sized to fill its leaf, so that it lies in the file in one piece.

use bytemuck::cast_slice;
use redb::TableDefinition;
use xxhash_rust::xxh3::xxh3_64;

pub const CHUNK_WORDS: usize = 128;
/// A chunk with its checksum.
pub const STORED_CHUNK_WORDS: usize = CHUNK_WORDS + 1;
pub const STORED_CHUNK_BYTES: usize = 8 * STORED_CHUNK_WORDS;

const MAGIC: u64 = u64::from_le_bytes(*b"hdx3slab");
pub const HEAD_WORDS: usize = 3;
pub const HEAD_BYTES: usize = 8 * HEAD_WORDS;
/// What redb adds to a lone value with a `u64` key.
const LEAF_OVERHEAD: usize = 16;
const MIN_LEAF_BYTES: usize = 16 << 10;
const MAX_LEAF_BYTES: usize = 1 << 20;

pub const TREE_PREFIX: &str = "hamdex/part/";
pub type Slabs<'a> = TableDefinition<'a, u64, &'static [u8]>;

pub fn tree_name(seed: u64) -> String {
    format!("{TREE_PREFIX}{seed:016x}")
}

/// The seed of the part that a tree holds, if it holds one.
pub fn seed_of_tree(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix(TREE_PREFIX)?, 16).ok()
}

/// It depends on the part and the chunk's number, so a chunk that is read from a wrong place fails.
pub fn checksum(seed: u64, chunk: usize, words: &[u64]) -> u64 {
    xxh3_64(cast_slice(words))
        ^ seed.wrapping_add((chunk as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// Names a slab: its part's seed, and its number in that part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SlabId {
    pub seed: u64,
    pub number: u64,
}

impl SlabId {
    /// The words that the slab starts with.
    pub fn head(self) -> [u64; HEAD_WORDS] {
        [MAGIC, self.seed, self.number]
    }

    /// The slab whose head these words are, if they are one.
    pub fn in_head(words: &[u64]) -> Option<Self> {
        match *words {
            [MAGIC, seed, number] => Some(Self { seed, number }),
            _ => None,
        }
    }
}

/// Where the seed lies in the head of the slab at `place`.
pub fn seed_offset(place: u64) -> u64 {
    place - 16
}

/// Where the number lies in the head of the slab at `place`.
pub fn number_offset(place: u64) -> u64 {
    place - 8
}

/// Where a part is in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    /// A random number that names the part.
    pub seed: u64,
    pub words: usize,
    /// The chunks in each slab but the last.
    pub(super) slab_chunks: u32,
    /// The offset in the file of each slab's first chunk. Empty while those are unknown.
    pub(super) places: Vec<u64>,
}

impl Extent {
    pub const EMPTY: Self = Self { seed: 0, words: 0, slab_chunks: 1, places: Vec::new() };

    /// The last slab's leaf is rounded up to a power of two, so a small part gets small slabs.
    pub(super) fn new(seed: u64, expected_words: usize) -> Self {
        // A leaf has as many bytes as the part has words, so it holds about an eighth of that.
        let leaf = expected_words.clamp(MIN_LEAF_BYTES, MAX_LEAF_BYTES).next_power_of_two();
        let slab_chunks = ((leaf - LEAF_OVERHEAD - HEAD_BYTES) / STORED_CHUNK_BYTES) as u32;
        Self { seed, slab_chunks, ..Self::EMPTY }
    }

    pub(super) fn chunks(&self) -> usize {
        self.words.div_ceil(CHUNK_WORDS)
    }

    pub(super) fn slabs(&self) -> usize {
        self.chunks().div_ceil(self.slab_chunks as usize)
    }

    pub(super) fn is_placed(&self) -> bool {
        self.places.len() == self.slabs()
    }

    pub(super) fn chunks_in(&self, slab: usize) -> usize {
        (self.chunks() - slab * self.slab_chunks as usize).min(self.slab_chunks as usize)
    }

    /// The slab that a chunk lies in.
    pub(super) fn slab_of(&self, chunk: usize) -> usize {
        (chunk as u32 / self.slab_chunks) as usize
    }

    /// How many chunks come before this one in its slab.
    pub(super) fn index_in_slab(&self, chunk: usize) -> usize {
        (chunk as u32 % self.slab_chunks) as usize
    }

    /// Where a chunk starts in the file.
    pub(super) fn offset_of(&self, chunk: usize) -> u64 {
        let index = self.index_in_slab(chunk);
        self.places[self.slab_of(chunk)] + (index * STORED_CHUNK_BYTES) as u64
    }

    /// Where the seed lies in the slab that comes first in the file.
    pub(super) fn first_seed_offset(&self) -> Option<u64> {
        self.places.iter().copied().min().map(seed_offset)
    }

    /// Where its last byte ends; `None` if a place is one that no slab can have.
    pub(super) fn end(&self) -> Option<u64> {
        let mut end = 0;
        for (slab, &place) in self.places.iter().enumerate() {
            if !place.is_multiple_of(8) || place < HEAD_BYTES as u64 {
                return None;
            }
            let slab_end = place.checked_add((self.chunks_in(slab) * STORED_CHUNK_BYTES) as u64)?;
            end = end.max(slab_end);
        }
        Some(end)
    }

    /// Forgets the places, which a compaction is about to change.
    pub(super) fn withdraw_places(&mut self) {
        self.places.clear();
    }
}
