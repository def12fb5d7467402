//! How a search names an entry without knowing its id.

use bytemuck::{Pod, Zeroable};

/// An entry among those of all the segments that are searched together.
///
/// The segment's number is in the upper 32 bits and the entry's in the lower, so the positions of one
/// segment order as its ids do. Fingerprints in a plain array count as the entries of segment 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Position(u64);

impl Position {
    #[inline(always)]
    pub fn new(segment: usize, entry: u32) -> Self {
        Self((segment as u64) << 32 | u64::from(entry))
    }

    /// The segment's number among those that are searched together.
    #[inline(always)]
    pub fn segment(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// The entry's number in its segment.
    #[inline(always)]
    pub fn entry(self) -> u32 {
        self.0 as u32
    }

    /// The packed form, for records that are sorted or spilled. It orders as the position does.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`Self::to_bits`].
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}
