//! One run: its place in a chain's chain, and its checksum.
//!
//! A run is stored under its *fence*, the least key that it may hold, and names the next run's
//! fence. A lookup checks that its key lies between the two, so a hidden run shows as a gap.
//! The checksum lives in a second tree: a damaged pointer may lead to an outdated copy of a run,
//! which a checksum inside the run would vouch for.

use std::ops::Bound;
use std::path::Path;

use redb::ReadableTable;

use super::boundary::guard;
use super::chain::Chain;
use super::codec::{Codec, Key, put_counted, take_counted};
use crate::Result;

/// The room in a leaf of `bytes` for a run's payload and the next fence.
pub fn room(bytes: usize, fence: &[u8]) -> usize {
    // A leaf has a 4-byte header and 4 bytes for each length; 2 more count the next fence.
    (bytes - 12 - 2).saturating_sub(fence.len())
}

// next length: u16 | next fence | payload
//
// A length of 0 marks the last run, since only the first can have an empty fence.
pub fn value(next: Option<&[u8]>, write_payload: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut value = Vec::with_capacity(4096);
    put_counted(next.unwrap_or_default(), &mut value);
    write_payload(&mut value);
    value
}

/// A run that has passed its checksum.
pub(crate) struct Run {
    pub fence: Vec<u8>,
    value: Vec<u8>,
    payload_start: usize,
}

impl Run {
    /// Reads the run whose range holds `key`.
    pub(super) fn covering(
        path: &Path,
        chain: Chain,
        runs: &impl ReadableTable<&'static [u8], &'static [u8]>,
        sums: &impl ReadableTable<&'static [u8], u64>,
        key: &[u8],
    ) -> Result<Self> {
        let stored = guard(path, || {
            let Some((fence, value)) = runs.upper_bound(Bound::Included(key))?.peek_prev()? else {
                return Ok(None);
            };
            let sum = sums.get(fence.value())?.map(|sum| sum.value());
            Ok(Some((fence.value().to_vec(), value.value().to_vec(), sum)))
        })?;
        let (fence, value, sum) = stored.ok_or_else(|| chain.damaged(path, "is missing"))?;
        if sum != Some(chain.checksum(&fence, &value)) {
            return Err(chain.damaged(path, "fails its checksum"));
        }
        let run = Self::parse(fence, value).ok_or_else(|| chain.malformed(path))?;
        if run.covers(key) { Ok(run) } else { Err(chain.damaged(path, "is missing")) }
    }

    pub(super) fn parse(fence: Vec<u8>, value: Vec<u8>) -> Option<Self> {
        let payload_start = 2 + take_counted(&mut value.as_slice())?.len();
        Some(Self { fence, value, payload_start })
    }

    pub fn next(&self) -> Option<&[u8]> {
        Some(&self.value[2..self.payload_start]).filter(|next| !next.is_empty())
    }

    pub fn payload(&self) -> &[u8] {
        &self.value[self.payload_start..]
    }

    pub fn covers(&self, key: &[u8]) -> bool {
        self.fence.as_slice() <= key && self.next().is_none_or(|next| key < next)
    }

    /// Its records, which must ascend strictly and lie within its range.
    pub fn records<C: Codec>(&self, path: &Path, chain: Chain, codec: C) -> Result<Vec<C::Cell>> {
        let cells = codec.decode(self.payload()).ok_or_else(|| chain.malformed(path))?;
        let keys = || cells.iter().step_by(codec.stride());
        let mut ends = keys().next().into_iter().chain(keys().next_back());
        if keys().is_sorted_by(|a, b| a.order(b).is_lt())
            && ends.all(|end| self.covers(&end.fence()))
        {
            Ok(cells)
        } else {
            Err(chain.damaged(path, "is out of order"))
        }
    }
}
