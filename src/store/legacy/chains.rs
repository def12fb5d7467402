//! The chains that an older file has, and the check of all their runs.

use crate::store::chain::Chain;
use crate::store::stored_commit::StoredCommit;
use crate::support::progress::Meter;
use crate::{IdKind, Result};

/// Serials with their fingerprints. A number id is its own serial.
pub const ENTRIES: u64 = 1;
/// Text ids with their serials, in the order of the texts.
pub const NAMES: u64 = 2;
/// Each table has a chain, from this one on.
const FIRST_TABLE: u64 = 4;

pub fn open(stored: &StoredCommit, number: u64) -> Result<Chain> {
    let chain = Chain::open(stored.path(), &stored.transaction, number)
        .map_err(|error| stored.store.with_cause(error))?;
    chain.ok_or_else(|| stored.damaged("a chain is missing"))
}

/// The least key that a chain can have.
pub fn first_fence(number: u64) -> Vec<u8> {
    match number {
        NAMES => Vec::new(),
        FIRST_TABLE.. => vec![0; 16],
        _ => vec![0; 8],
    }
}

/// Verifies every run, even those that only an older release would read.
pub(crate) fn check_legacy(stored: &StoredCommit, meter: &Meter) -> Result<()> {
    let first = if stored.header.ids == IdKind::Text { NAMES } else { FIRST_TABLE };
    let end = FIRST_TABLE + u64::from(stored.header.tables);
    let with_cause = |error| stored.store.with_cause(error);

    for number in (first..end).chain([ENTRIES]) {
        let chain = open(stored, number)?;
        let mut fence = Some(first_fence(number));
        while chain.step(stored.path(), &mut fence).map_err(with_cause)?.is_some() {
            meter.advance(0)?;
        }
    }
    Ok(())
}
