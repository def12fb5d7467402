//! The records of a table.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, must_cast_slice};

use super::bytes::take;
use super::columns::{self, Columns};
use super::record::{Codec, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Posting {
    /// The first 64 bits of the rotated fingerprint.
    pub key: u64,
    pub serial: u64,
}

impl Posting {
    /// Appends those at `positions` in a run.
    pub fn extend(postings: &mut Vec<Self>, run: &Columns, positions: Range<usize>) {
        postings.extend(
            positions
                .map(|position| Self { key: run.get(0, position), serial: run.get(1, position) }),
        );
    }
}

impl Key for Posting {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }

    fn fence(&self) -> Vec<u8> {
        [self.key.to_be_bytes(), self.serial.to_be_bytes()].concat()
    }

    fn from_fence(mut fence: &[u8]) -> Option<Self> {
        let key = u64::from_be_bytes(take(&mut fence)?);
        Some(Self { key, serial: u64::from_fence(fence)? })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Postings;

impl Postings {
    pub fn parse(payload: &[u8]) -> Option<Columns<'_>> {
        Columns::parse::<false>(payload, 2)
    }
}

impl Codec for Postings {
    type Cell = Posting;

    fn fitting(self, postings: &[Posting], room: usize) -> usize {
        let room = room.saturating_sub(size_of::<Posting>());
        columns::fitting::<2, false>(must_cast_slice(postings), 0, room)
    }

    fn encode(self, postings: &[Posting], out: &mut Vec<u8>) {
        columns::encode::<2, false>(must_cast_slice(postings), out);
    }

    fn decode(self, payload: &[u8]) -> Option<Vec<Posting>> {
        let columns = Self::parse(payload)?;
        let mut postings = Vec::new();
        Posting::extend(&mut postings, &columns, 0..columns.len());
        Some(postings)
    }
}
