//! Chains of checksummed runs. Chain 0 holds the header in every version of the format, and the
//! older versions kept everything else in chains too.
//!
//! ```text
//! run: next length: u16 | next fence | payload
//! ```
//!
//! A run is stored under its *fence*, the least key that it may hold, and names the next run's
//! fence, so a hidden run shows as a gap. The checksum lives in a second tree: a damaged pointer may
//! lead to an outdated copy of a run, which a checksum inside the run would vouch for.

use std::ops::Bound;
use std::path::Path;

use redb::{
    ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::boundary::{Guarded, guard};
use super::bytes::{put_counted, take_counted};
use super::header::Header;
use crate::{Error, Result};

type Runs<'a> = TableDefinition<'a, &'static [u8], &'static [u8]>;
type Sums<'a> = TableDefinition<'a, &'static [u8], u64>;

const HEADER_CHAIN: u64 = 0;
const HEADER_RUNS: &str = "hamdex/0";
const HEADER_SUMS: &str = "hamdex/0/sums";
pub const HEADER_TREES: [&str; 2] = [HEADER_RUNS, HEADER_SUMS];

fn checksum(chain: u64, fence: &[u8], run: &[u8]) -> u64 {
    xxh3_64_with_seed(run, xxh3_64_with_seed(fence, chain))
}

/// The two trees of one chain.
pub struct Chain {
    number: u64,
    runs: ReadOnlyTable<&'static [u8], &'static [u8]>,
    sums: ReadOnlyTable<&'static [u8], u64>,
}

/// A run that has passed its checksum.
pub struct Run {
    pub fence: Vec<u8>,
    /// `None` in the last run.
    pub next: Option<Vec<u8>>,
    pub payload: Vec<u8>,
}

/// A run as the trees have it, before it is verified.
struct StoredRun {
    fence: Vec<u8>,
    bytes: Vec<u8>,
    checksum: u64,
}

impl Run {
    pub fn covers(&self, key: &[u8]) -> bool {
        *self.fence <= *key && self.next.as_deref().is_none_or(|next| key < next)
    }
}

impl Chain {
    /// `None` if the file has no such chain.
    pub fn open(path: &Path, transaction: &ReadTransaction, number: u64) -> Result<Option<Self>> {
        let runs_name = format!("hamdex/{number}");
        let sums_name = format!("hamdex/{number}/sums");
        let open_sums = || transaction.open_table(Sums::new(&sums_name));
        guard(path, || match transaction.open_table(Runs::new(&runs_name)) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            runs => Ok(Some(Self { number, runs: runs?, sums: open_sums()? })),
        })
    }

    pub fn damaged(&self, path: &Path, problem: &str) -> Error {
        Error::damaged(path, format!("a run of chain {} {problem}", self.number))
    }

    /// The run whose range holds `key`.
    pub fn covering(&self, path: &Path, key: &[u8]) -> Result<Run> {
        let found = guard(path, || self.last_run_up_to(key))?;
        let stored = found.ok_or_else(|| self.damaged(path, "is missing"))?;
        if stored.checksum != checksum(self.number, &stored.fence, &stored.bytes) {
            return Err(self.damaged(path, "fails its checksum"));
        }

        let mut payload = stored.bytes;
        let Some(next) = take_counted(&mut &*payload).map(<[u8]>::to_vec) else {
            return Err(self.damaged(path, "is malformed"));
        };
        payload.drain(..size_of::<u16>() + next.len());
        let run = Run { fence: stored.fence, next: (!next.is_empty()).then_some(next), payload };
        if run.covers(key) { Ok(run) } else { Err(self.damaged(path, "is missing")) }
    }

    fn last_run_up_to(&self, key: &[u8]) -> Result<Option<StoredRun>, redb::Error> {
        let Some((fence, sum)) = self.sums.upper_bound(Bound::Included(key))?.peek_prev()? else {
            return Ok(None);
        };
        let Some(run) = self.runs.get(fence.value())? else { return Ok(None) };
        Ok(Some(StoredRun {
            fence: fence.value().to_vec(),
            bytes: run.value().to_vec(),
            checksum: sum.value(),
        }))
    }

    /// The run that starts at `fence`, which then moves to the next; `None` after the last.
    pub fn step(&self, path: &Path, fence: &mut Option<Vec<u8>>) -> Result<Option<Run>> {
        let Some(start) = fence.take() else { return Ok(None) };
        let run = self.covering(path, &start)?;
        if run.fence != start {
            return Err(self.damaged(path, "is missing"));
        }
        fence.clone_from(&run.next);
        Ok(Some(run))
    }
}

pub fn read_header(path: &Path, transaction: &ReadTransaction) -> Result<Header> {
    let chain = Chain::open(path, transaction, HEADER_CHAIN)?;
    let chain = chain.ok_or_else(|| Error::NotAnIndex { path: path.to_owned() })?;
    Header::decode(path, &chain.covering(path, &[])?.payload)
}

pub fn write_header(transaction: &WriteTransaction, header: &Header) -> Result<(), redb::Error> {
    // The header is the only run of its chain, so its fence and the next are both empty.
    let fence: &[u8] = &[];
    let mut run = Vec::new();
    put_counted(&[], &mut run);
    run.extend(header.encode());

    Guarded::new(transaction.open_table(Runs::new(HEADER_RUNS))?).insert(fence, &*run)?;
    let mut sums = Guarded::new(transaction.open_table(Sums::new(HEADER_SUMS))?);
    sums.insert(fence, checksum(HEADER_CHAIN, fence, &run))?;
    Ok(())
}
