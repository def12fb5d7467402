//! How a fingerprint is cut into blocks for a threshold, and what a text is known by.
//!
//! Two texts are candidates if they have an equal block. A block's key is a hash of the whole
//! MinHashes behind its bits, so unrelated texts do not meet by chance however many there are.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use crate::text::By;
use crate::text::shingles::{self, Shingles};
use crate::{Result, Width};

/// Fewer MinHashes than this are too few for blocks, whatever the fingerprint's width.
pub const LEAST_MINHASHES: usize = 192;
const MAX_BLOCKS: usize = 96;
/// The share of the pairs exactly at the threshold that may have no equal block.
const MISSED_AT_THRESHOLD: f64 = 0.003;

/// The most candidates of one text that are verified: those with the best estimates.
pub const VERIFIED_CAP: usize = 32;
/// The share of the pairs at the threshold whose fingerprints are near enough to be verified.
pub const ESTIMATE_COVERS: f64 = 0.9999;

/// A key starts with its table's number.
pub const TABLE_BITS: u32 = 7;
/// The last table, keyed by the whole set. It finds equal sets even where all blocks are crowded.
pub const SET_TABLE: u8 = (1 << TABLE_BITS) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Sketcher {
    by: By,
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
    pub(super) minima: Vec<u32>,
    pub(super) fingerprint: Vec<u64>,
    /// One for each block, and one for the whole set.
    pub(crate) keys: Vec<u64>,
}

/// Whether so many blocks of so many MinHashes lose next to nothing.
pub fn is_enough(blocks: usize, size: usize, jaccard: f64) -> bool {
    (1.0 - jaccard.powi(size as i32)).powi(blocks as i32) <= MISSED_AT_THRESHOLD
}

/// The size and number of the longest blocks that are enough, which give the fewest candidates.
pub fn longest_block(minhashes: usize, jaccard: f64) -> (usize, usize) {
    let blocks_of = |size: usize| (minhashes / size).min(MAX_BLOCKS);
    let size =
        (1..=minhashes).rfind(|&size| is_enough(blocks_of(size), size, jaccard)).unwrap_or(1);
    (size, blocks_of(size))
}

pub fn block_hash(block: &[u32]) -> u64 {
    block.iter().fold(0u64, |hash, &least| {
        (hash.rotate_left(29) ^ u64::from(least)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

impl Sketcher {
    pub(super) fn new(jaccard: f64, by: By, ngram: u32, width: Width) -> Self {
        let minhashes = shingles::minhash_count(width).max(LEAST_MINHASHES);
        let (block_size, blocks) = longest_block(minhashes, jaccard);
        // Equal sets need no blocks.
        let blocks = if jaccard == 1.0 { 0 } else { blocks };
        Self { by, ngram, width, minhashes, block_size, blocks }
    }

    pub fn shingles(&self, text: &str) -> Result<Shingles> {
        Shingles::by(text, self.by, self.ngram)
    }

    /// `None` for a text without words.
    pub fn sketch(&self, text: &str) -> Result<Option<Sketch>> {
        let shingles = self.shingles(text)?;
        if shingles.is_empty() {
            return Ok(None);
        }
        let (minima, fingerprint) = match self.by {
            By::Exact => (Vec::new(), vec![0; self.width.words()]),
            _ => {
                let minima = shingles.min_hashes(self.minhashes);
                let fingerprint = shingles::fingerprint(&minima, self.width);
                (minima, fingerprint)
            }
        };
        let blocks = minima.chunks_exact(self.block_size).take(self.blocks);
        let of_set = (SET_TABLE, xxh3_64(cast_slice(&shingles.features)));
        let key =
            |(table, hash): (u8, u64)| u64::from(table) << (64 - TABLE_BITS) | hash >> TABLE_BITS;
        let keys = (0..SET_TABLE).zip(blocks.map(block_hash)).chain([of_set]).map(key).collect();
        Ok(Some(Sketch { shingles, minima, fingerprint, keys }))
    }
}
