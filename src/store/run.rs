//! One run: its place in a table's chain, and its checksum.
//!
//! A run is stored under its *fence*, the least key that it may hold, and names the next run's
//! fence. A lookup checks that its key lies between the two, so a hidden run shows as a gap.
//! The checksum lives in a second tree: a damaged pointer may lead to an outdated copy of a run,
//! which a checksum inside the run would vouch for.

use std::ops::Bound;
use std::path::Path;

use redb::{ReadableTable, TableDefinition};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::boundary::guard;
use super::header::Header;
use super::record::{Record, put_counted, take_counted};
use crate::{Error, IdKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Header,
    Entries,
    RowsByName,
    NamesByRow,
    Rotation(usize),
}

pub type Runs<'a> = TableDefinition<'a, &'static [u8], &'static [u8]>;
pub type Sums<'a> = TableDefinition<'a, &'static [u8], u64>;

impl Table {
    /// The tables of records in an index with this header.
    pub fn all(header: &Header) -> impl Iterator<Item = Self> + use<> {
        let names = (header.ids == IdKind::Text).then_some([Self::RowsByName, Self::NamesByRow]);
        let rotations = (0..header.tables as usize).map(Self::Rotation);
        [Self::Entries].into_iter().chain(names.into_iter().flatten()).chain(rotations)
    }

    pub(super) fn number(self) -> usize {
        match self {
            Self::Header => 0,
            Self::Entries => 1,
            Self::RowsByName => 2,
            Self::NamesByRow => 3,
            Self::Rotation(rotation) => 4 + rotation,
        }
    }

    /// The redb tables that hold its runs and their checksums.
    pub(super) fn names(self) -> (String, String) {
        (format!("hamdex/{}", self.number()), format!("hamdex/{}/sums", self.number()))
    }

    /// The first run's fence: the least key there is.
    pub fn first_fence(self) -> &'static [u8] {
        match self {
            Self::Header | Self::RowsByName => &[],
            Self::Entries | Self::NamesByRow => &[0; 8],
            Self::Rotation(_) => &[0; 16],
        }
    }

    pub(super) fn checksum(self, fence: &[u8], value: &[u8]) -> u64 {
        xxh3_64_with_seed(value, xxh3_64_with_seed(fence, self.number() as u64))
    }

    pub fn malformed(self, path: &Path) -> Error {
        self.damaged(path, "is malformed")
    }

    pub fn damaged(self, path: &Path, problem: &str) -> Error {
        Error::damaged(path, format!("a run of table {} {problem}", self.number()))
    }
}

/// The room in one redb page for a run's payload and the next fence.
pub fn room(fence: &[u8]) -> usize {
    // A leaf has a 4-byte header and 4 bytes for each length; 2 more count the next fence.
    (4096 - 12 - 2usize).saturating_sub(fence.len())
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
        table: Table,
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
        let (fence, value, sum) = stored.ok_or_else(|| table.damaged(path, "is missing"))?;
        if sum != Some(table.checksum(&fence, &value)) {
            return Err(table.damaged(path, "fails its checksum"));
        }
        let run = Self::parse(fence, value).ok_or_else(|| table.malformed(path))?;
        if run.covers(key) { Ok(run) } else { Err(table.damaged(path, "is missing")) }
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
    pub fn records<R: Record>(&self, path: &Path, table: Table) -> Result<Vec<R>> {
        let records = R::decode(self.payload()).ok_or_else(|| table.malformed(path))?;
        let mut ends = records.first().into_iter().chain(records.last());
        if records.is_sorted_by(|a, b| a.order(b).is_lt()) && ends.all(|r| self.covers(&r.fence()))
        {
            Ok(records)
        } else {
            Err(table.damaged(path, "is out of order"))
        }
    }
}
