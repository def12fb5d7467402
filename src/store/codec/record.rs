//! What the sorter and the merge need to know of a chain's records.
//!
//! A record is a fixed number of *cells*, of which the first holds its key. That lets entries of
//! any width lie in one flat array.

use std::cmp::Ordering;

/// The most records in one run, however well they pack.
pub const MAX_RUN_RECORDS: usize = 2048;
/// The size of a page of redb's.
pub const PAGE_BYTES: usize = 4096;

/// A cell, as the first of a record.
pub(crate) trait Key: Clone + PartialEq + Send + Sync {
    /// Compares keys alone; a chain holds one record for each key.
    fn order(&self, other: &Self) -> Ordering;

    /// The key as bytes that sort the same way.
    fn fence(&self) -> Vec<u8>;

    /// A cell with that key, good only for comparing.
    fn from_fence(fence: &[u8]) -> Option<Self>;
}

pub(crate) trait Codec: Copy + Send + Sync {
    type Cell: Key;

    /// The cells in a record.
    #[inline]
    fn stride(self) -> usize {
        1
    }

    /// The size that a writer gives a run: a power of two of pages.
    fn run_bytes(self) -> usize {
        PAGE_BYTES
    }

    /// How many leading records fit in `room` bytes, along with the fence that follows them.
    fn fitting(self, cells: &[Self::Cell], room: usize) -> usize;

    fn encode(self, cells: &[Self::Cell], out: &mut Vec<u8>);

    /// Returns `None` for a malformed payload.
    fn decode(self, payload: &[u8]) -> Option<Vec<Self::Cell>>;
}

/// A serial.
impl Key for u64 {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }

    fn fence(&self) -> Vec<u8> {
        self.to_be_bytes().to_vec()
    }

    fn from_fence(fence: &[u8]) -> Option<Self> {
        fence.try_into().map(Self::from_be_bytes).ok()
    }
}
