//! Verifies the runs of an older file that its reader never needs, though an older release would.

use super::records::{self, ENTRIES, NAMES};
use crate::store::view::StoredCommit;
use crate::support::progress::Meter;
use crate::{IdKind, Result};

pub(crate) fn check_legacy(view: &StoredCommit, meter: &Meter) -> Result<()> {
    let first = if view.header.ids == IdKind::Text { NAMES } else { 4 };
    for number in (first..4 + u64::from(view.header.tables)).chain([ENTRIES]) {
        let (chain, mut fence) = (records::open(view, number)?, records::first_fence(number));
        let failed = |error| view.store.with_cause(error);
        while chain.step(view.path(), &mut fence).map_err(failed)?.is_some() {
            meter.advance(0)?;
        }
    }
    Ok(())
}
