//! How a table divides its keys.
//!
//! ```text
//! key: prefix | tag: 32 bits | the rest, which only the column has
//! ```
//!
//! The postings of one prefix are a *bucket*. Where buckets are large, the directory divides each into
//! *sub-buckets* by the first bits of the tag. It has a *slot* for each of those.

use std::ops::Range;

/// The prefix grows by a bit whenever the buckets would still hold so many rows each.
const LEAST_IN_A_BUCKET: u32 = 12;
/// A bucket with fewer postings is not divided.
const LEAST_TO_DIVIDE: usize = 512;
const LEAST_IN_A_SUB_BUCKET: usize = 20;
/// The end of the last slot must fit 32 bits.
const MAX_SLOT_BITS: u32 = 31;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub prefix_bits: u32,
    /// The first bits of the tag, which choose the sub-bucket.
    pub sub_bucket_bits: u32,
}

impl Layout {
    pub const MAX_SUB_BUCKET_BITS: u32 = 8;
    const PREFIX_BITS: Range<u32> = 8..25;

    /// About 16 rows a bucket; a whole block as the prefix if there are enough for that.
    pub(super) fn new(rows: u32, block_bits: u32) -> Self {
        let most = block_bits.min(Self::PREFIX_BITS.end - 1);
        let buckets = (rows / LEAST_IN_A_BUCKET).max(1);
        let prefix_bits = buckets.ilog2().clamp(Self::PREFIX_BITS.start, most);
        Self {
            prefix_bits,
            sub_bucket_bits: Self::sub_bucket_bits_for(rows as usize >> prefix_bits),
        }
    }

    /// For a bucket of so many `postings`.
    pub fn sub_bucket_bits_for(postings: usize) -> u32 {
        if postings < LEAST_TO_DIVIDE {
            return 0;
        }
        (postings / LEAST_IN_A_SUB_BUCKET).ilog2().min(Self::MAX_SUB_BUCKET_BITS)
    }

    /// For numbers from a file. `None` if no table can have them.
    pub(super) fn checked(prefix_bits: u64, sub_bucket_bits: u64, block_bits: u32) -> Option<Self> {
        let prefix_bits = u32::try_from(prefix_bits).ok()?;
        let sub_bucket_bits = u32::try_from(sub_bucket_bits).ok()?;
        let is_allowed = Self::PREFIX_BITS.contains(&prefix_bits)
            && prefix_bits <= block_bits
            && sub_bucket_bits <= Self::MAX_SUB_BUCKET_BITS.min(MAX_SLOT_BITS - prefix_bits);
        is_allowed.then_some(Self { prefix_bits, sub_bucket_bits })
    }

    /// The directory has one number more than this, which ends the last slot.
    pub fn slots(self) -> usize {
        1 << (self.prefix_bits + self.sub_bucket_bits)
    }

    #[inline]
    pub(super) fn slot(self, key: u64) -> u64 {
        key >> (64 - self.prefix_bits - self.sub_bucket_bits)
    }

    pub fn prefix(self, key: u64) -> u32 {
        (key >> (64 - self.prefix_bits)) as u32
    }

    pub fn tag(self, key: u64) -> u32 {
        (key << self.prefix_bits >> 32) as u32
    }

    /// The leading bits of a key that has this prefix and tag, and zeros after them.
    pub fn known_key(self, prefix: u32, tag: u32) -> u64 {
        (u64::from(prefix) << 32 | u64::from(tag)) << (32 - self.prefix_bits)
    }

    /// The slots of a bucket.
    pub fn bucket(self, prefix: u32) -> Range<u32> {
        prefix << self.sub_bucket_bits..(prefix + 1) << self.sub_bucket_bits
    }
}
