//! One run: its place in its chain, and its checksum.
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

/// A run that has passed its checksum. Its bytes are its own, or lie in redb's pages.
pub(crate) struct Run<B = Vec<u8>> {
    pub fence: B,
    value: B,
    payload_start: usize,
}

/// Shows `visit` the run whose range holds `key`, in place. If `key` is known to be a fence, that
/// is found faster.
pub(super) fn with_covering<T>(
    path: &Path,
    chain: Chain,
    (runs, sums): (
        &impl ReadableTable<&'static [u8], &'static [u8]>,
        &impl ReadableTable<&'static [u8], u64>,
    ),
    (key, is_fence): (&[u8], bool),
    visit: impl FnOnce(Run<&[u8]>) -> Result<T>,
) -> Result<T> {
    let mut stored = None;
    let place = &mut stored;
    let found = guard(path, move || {
        // The checksums' tree is the smaller, so it is the quicker to search for a fence.
        if is_fence {
            return Ok(sums.get(key)?.map(|sum| (key, sum.value())));
        }
        let before = sums.upper_bound(Bound::Included(key))?.peek_prev()?;
        Ok(before
            .map(|pair| &*Option::insert(place, pair))
            .map(|(fence, sum)| (fence.value(), sum.value())))
    })?;
    with_listed(
        path,
        chain,
        runs,
        key,
        found.ok_or_else(|| chain.damaged(path, "is missing"))?,
        visit,
    )
}

/// [`with_covering`], given what the checksums' tree lists for `key`.
pub(super) fn with_listed<T>(
    path: &Path,
    chain: Chain,
    runs: &impl ReadableTable<&'static [u8], &'static [u8]>,
    key: &[u8],
    (fence, sum): (&[u8], u64),
    visit: impl FnOnce(Run<&[u8]>) -> Result<T>,
) -> Result<T> {
    let mut stored = None;
    let place = &mut stored;
    let value = guard(path, move || {
        Ok(runs.get(fence)?.map(|value| Option::insert(place, value).value()))
    })?;
    let value = value.ok_or_else(|| chain.damaged(path, "is missing"))?;
    if sum != chain.checksum(fence, value) {
        return Err(chain.damaged(path, "fails its checksum"));
    }
    let next = take_counted(&mut &*value).ok_or_else(|| chain.malformed(path))?;
    let run = Run { fence, value, payload_start: 2 + next.len() };
    if run.covers(key) { visit(run) } else { Err(chain.damaged(path, "is missing")) }
}

impl Run<&[u8]> {
    pub(super) fn into_owned(self) -> Run {
        let Self { fence, value, payload_start } = self;
        Run { fence: fence.to_vec(), value: value.to_vec(), payload_start }
    }
}

impl Run {
    /// Its fence and value, as they are stored.
    pub(super) fn into_record(self) -> (Vec<u8>, Vec<u8>) {
        (self.fence, self.value)
    }
}

impl<B: AsRef<[u8]>> Run<B> {
    pub fn next(&self) -> Option<&[u8]> {
        Some(&self.value.as_ref()[2..self.payload_start]).filter(|next| !next.is_empty())
    }

    pub fn payload(&self) -> &[u8] {
        &self.value.as_ref()[self.payload_start..]
    }

    pub fn covers(&self, key: &[u8]) -> bool {
        self.fence.as_ref() <= key && self.next().is_none_or(|next| key < next)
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
