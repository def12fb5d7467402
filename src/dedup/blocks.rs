//! How a fingerprint is cut into blocks for a threshold, and what a text is known by.
//!
//! Two texts are candidates if they have an equal block. A block's key is a hash of the whole
//! MinHashes behind its bits, so unrelated texts do not meet by chance however many there are.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use crate::text::shingles::{self, Shingles};
use crate::{Result, Width};

/// Fewer MinHashes than this are too few for blocks, whatever the fingerprint's width.
const LEAST_MINHASHES: usize = 192;
const MAX_BLOCKS: usize = 96;
/// The share of the pairs exactly at the threshold that may have no equal block.
const MISSED_AT_THRESHOLD: f64 = 0.003;

/// A key starts with its table's number.
pub const TABLE_BITS: u32 = 7;
/// The last table, keyed by the whole set. It finds equal sets even where all blocks are crowded.
pub const SET_TABLE: u8 = (1 << TABLE_BITS) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Sketcher {
    ngram: u32,
    width: Width,
    minhashes: usize,
    /// The MinHashes in a block, and the blocks.
    block_size: usize,
    blocks: usize,
}

/// All that is needed of one text.
pub(crate) struct Sketch {
    pub(crate) shingles: Shingles,
    pub(super) fingerprint: Vec<u64>,
    /// One for each block, and one for the whole set.
    pub(crate) keys: Vec<u64>,
}

impl Sketcher {
    /// Takes the longest blocks that lose next to nothing, since they give the fewest candidates.
    pub(super) fn new(jaccard: f64, ngram: u32, width: Width) -> Self {
        let minhashes = shingles::minhash_count(width).max(LEAST_MINHASHES);
        let blocks_of = |size: usize| (minhashes / size).min(MAX_BLOCKS);
        let missed = |size: usize| (1.0 - jaccard.powi(size as i32)).powi(blocks_of(size) as i32);
        let block_size =
            (1..=minhashes).rfind(|&size| missed(size) <= MISSED_AT_THRESHOLD).unwrap_or(1);
        // Equal sets need no blocks.
        let blocks = if jaccard == 1.0 { 0 } else { blocks_of(block_size) };
        Self { ngram, width, minhashes, block_size, blocks }
    }

    /// `None` for a text without words.
    pub fn sketch(&self, text: &str) -> Result<Option<Sketch>> {
        let shingles = Shingles::new(text, self.ngram)?;
        if shingles.is_empty() {
            return Ok(None);
        }
        let minima = shingles.min_hashes(self.minhashes);
        let blocks = minima.chunks_exact(self.block_size).take(self.blocks);
        let hash_of = |block: &[u32]| {
            block.iter().fold(0u64, |hash, &least| {
                (hash.rotate_left(29) ^ u64::from(least)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            })
        };
        let of_set = (SET_TABLE, xxh3_64(cast_slice(&shingles.features)));
        let key =
            |(table, hash): (u8, u64)| u64::from(table) << (64 - TABLE_BITS) | hash >> TABLE_BITS;
        let keys = (0..SET_TABLE).zip(blocks.map(hash_of)).chain([of_set]).map(key).collect();
        Ok(Some(Sketch { fingerprint: shingles::fingerprint(&minima, self.width), shingles, keys }))
    }
}
