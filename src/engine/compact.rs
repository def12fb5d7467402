//! Packing every chain anew, in steps, so that a failure leaves the file little larger than it was.

use std::time::Duration;

use super::gate::Holder;
use super::shared::Shared;
use crate::store::{Chain, Entries, Names, Postings, Transaction, View, retry};
use crate::work::progress::{Meter, Stage};
use crate::{Error, Result};

/// How long a step waits for a snapshot that was taken while it ran.
const PATIENCE: Duration = Duration::from_secs(3);
/// A snapshot that ends so soon never makes a compaction fail.
pub const BRIEF_SNAPSHOT: Duration = Duration::from_millis(100);
const STEPS: u64 = 8;
const LEAST_STEP_BYTES: u64 = 128 << 10;

pub fn compact(shared: &Shared) -> Result<()> {
    let _turn = shared.gate.take_turn(Holder::Stays)?;
    // Shrinking first finds an open snapshot before any copy has made the file larger.
    shrink(shared, 5 * BRIEF_SNAPSHOT)?;
    let outcome = repack(shared);
    if outcome.is_err() {
        let _ = shared.store.shrink();
    }
    outcome
}

fn repack(shared: &Shared) -> Result<()> {
    let mut header = View::latest(&shared.store)?.header;
    let mut chains =
        Vec::from_iter(Chain::all(&header).map(|chain| (chain, chain.first_fence().to_vec())));
    let total = header.entries * chains.len() as u64;
    let meter = Meter::new(shared.options.observer.as_deref(), Stage::Writing, Some(total));
    let file_bytes = shared.store.path().metadata().map_or(u64::MAX, |file| file.len());
    while !chains.is_empty() {
        let transaction = Transaction::begin(&shared.store)?;
        let mut room = (file_bytes / STEPS).max(LEAST_STEP_BYTES);
        while room > 0
            && let Some((chain, fence)) = chains.pop()
        {
            let goes_on = |records: usize, bytes: usize| {
                room = room.saturating_sub(bytes as u64);
                meter.advance(records).map(|()| room > 0)
            };
            let rest = match chain {
                Chain::Entries => transaction.repack(chain, Entries::of(&header), fence, goes_on),
                Chain::SerialsByName => transaction.repack(chain, Names::<true>, fence, goes_on),
                Chain::NamesBySerial => transaction.repack(chain, Names::<false>, fence, goes_on),
                _ => transaction.repack(chain, Postings, fence, goes_on),
            }?;
            chains.extend(rest.map(|fence| (chain, fence)));
        }
        header = shared.commit(transaction, header, &None)?;
        shrink(shared, PATIENCE)?;
    }
    Ok(())
}

fn shrink(shared: &Shared, patience: Duration) -> Result<()> {
    retry(patience, |error| matches!(error, Error::SnapshotOpen { .. }), || shared.store.shrink())
}
