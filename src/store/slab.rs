//! How a part lies in the file: in blocks with checksums, and those in slabs.
//!
//! ```text
//! slab:  magic | seed | number | block | block | …
//! block: 128 words | checksum
//! ```
//!
//! A slab is one redb value, sized to fill its leaf, so that it lies in the file in one piece.

use bytemuck::cast_slice;
use redb::TableDefinition;
use xxhash_rust::xxh3::xxh3_64;

pub const BLOCK_WORDS: usize = 128;
/// A block with its checksum.
pub const STORED_WORDS: usize = BLOCK_WORDS + 1;
pub const STORED_BYTES: usize = 8 * STORED_WORDS;

pub const MAGIC: u64 = u64::from_le_bytes(*b"hdx3slab");
pub const HEAD_BYTES: usize = 24;
/// What redb adds to a lone value with a `u64` key.
const LEAF_BYTES: usize = 16;
const LEAST_LEAF: usize = 16 << 10;
const MOST_LEAF: usize = 1 << 20;

pub const TREE_PREFIX: &str = "hamdex/part/";
pub type Slabs<'a> = TableDefinition<'a, u64, &'static [u8]>;

pub fn tree_name(seed: u64) -> String {
    format!("{TREE_PREFIX}{seed:016x}")
}

/// It depends on the part and the position, so a block that is read from a wrong place fails.
pub fn checksum(seed: u64, block: usize, words: &[u64]) -> u64 {
    xxh3_64(cast_slice(words))
        ^ seed.wrapping_add((block as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// Where a part is in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    /// A random number that names the part.
    pub seed: u64,
    pub words: usize,
    /// The blocks in each slab but the last.
    pub(super) slab_blocks: u32,
    /// The offset in the file of each slab's first block. Empty while those are unknown.
    pub(super) places: Vec<u64>,
}

impl Extent {
    pub const EMPTY: Self = Self { seed: 0, words: 0, slab_blocks: 1, places: Vec::new() };

    /// The last slab's leaf is rounded up to a power of two, so a small part gets small slabs.
    pub(super) fn new(seed: u64, expected_words: usize) -> Self {
        let leaf = expected_words.clamp(LEAST_LEAF, MOST_LEAF).next_power_of_two();
        let slab_blocks = ((leaf - LEAF_BYTES - HEAD_BYTES) / STORED_BYTES) as u32;
        Self { seed, slab_blocks, ..Self::EMPTY }
    }

    pub(super) fn blocks(&self) -> usize {
        self.words.div_ceil(BLOCK_WORDS)
    }

    pub(super) fn slabs(&self) -> usize {
        self.blocks().div_ceil(self.slab_blocks as usize)
    }

    pub(super) fn is_placed(&self) -> bool {
        self.places.len() == self.slabs()
    }

    pub(super) fn blocks_in(&self, slab: usize) -> usize {
        (self.blocks() - slab * self.slab_blocks as usize).min(self.slab_blocks as usize)
    }

    /// A block's slab, and its position there.
    pub(super) fn locate(&self, block: usize) -> (usize, usize) {
        ((block as u32 / self.slab_blocks) as usize, (block as u32 % self.slab_blocks) as usize)
    }

    pub(super) fn offset_of(&self, block: usize) -> u64 {
        let (slab, position) = self.locate(block);
        self.places[slab] + (position * STORED_BYTES) as u64
    }

    /// Where the seed lies in the slab that comes first in the file.
    pub(super) fn first_seed_offset(&self) -> Option<u64> {
        self.places.iter().min().map(|place| place - (HEAD_BYTES - size_of_val(&MAGIC)) as u64)
    }

    /// Where its last byte ends; `None` if a place is one that no slab can have.
    pub(super) fn end(&self) -> Option<u64> {
        self.places.iter().enumerate().try_fold(0, |end: u64, (slab, place)| {
            let own = place.checked_add((self.blocks_in(slab) * STORED_BYTES) as u64)?;
            (place.is_multiple_of(8) && *place >= HEAD_BYTES as u64).then_some(end.max(own))
        })
    }
}
