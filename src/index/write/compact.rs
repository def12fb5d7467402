//! Merging everything into one segment, and giving the free space back.

use std::sync::Arc;
use std::time::Duration;

use super::edit::Edit;
use super::merge::check_room;
use crate::Result;
use crate::index::state::cursor::rebuild;
use crate::index::state::gate::{Mobility, Turn};
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::merging::{Claim, Merge};
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::pinned::BRIEF_SNAPSHOT;
use crate::index::state::revision::Revision;
use crate::store::Patience;
use crate::support::progress::{Meter, Observer, Stage};

/// How long the last step waits for a snapshot that was taken while it ran.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn compact(file: &Arc<OpenFile>, observer: Option<&Observer>) -> Result<()> {
    file.check_writable()?;
    let meter = Meter::new(observer, Stage::Writing, None);
    let (turn, claim) = take_turn_and_claim(file, &file.options.patience(observer))?;

    // A lack of room should show before the long work.
    check_room_to_compact(file, &file.latest_for_writer()?.revision)?;
    // Moving a page gives it a fresh checksum, and a compaction that fails halfway needs a full recovery.
    file.store.verify_every_page(&meter)?;
    // Shrinking first finds an open snapshot before any copy has made the file larger.
    file.store.shrink(0, 5 * BRIEF_SNAPSHOT)?;

    match merge_all(file, turn, claim, observer) {
        Ok((_turn, _claim)) => {
            file.merge_health.recover(&file.store);
            file.store.shrink_fully(PATIENCE)
        }
        Err(error) => {
            // What the failed merge has taken is given back, if that needs no waiting.
            if let Ok((_turn, _claim)) =
                take_turn_and_claim(file, &Patience::new(Duration::ZERO, None))
            {
                let _ = file.store.shrink_fully(Duration::ZERO);
            }
            Err(error)
        }
    }
}

/// Waits until no other write or merge is under way.
fn take_turn_and_claim(file: &OpenFile, patience: &Patience) -> Result<(Turn, Claim)> {
    loop {
        let turn = file.take_turn(Mobility::stays_here(), patience)?;
        turn.run_errand();
        if let Some(claim) = file.merges.claim(&file.store)? {
            return Ok((turn, claim));
        }
        drop(turn);
        patience.check(file.store.path())?;
        std::thread::sleep(BRIEF_SNAPSHOT / 10);
    }
}

fn needs_merge(revision: &Revision) -> bool {
    revision.segments.len() > 1 || revision.segments.iter().any(LiveSegment::has_removed)
}

fn check_room_to_compact(file: &OpenFile, revision: &Revision) -> Result<()> {
    if needs_merge(revision) {
        check_room(file, revision, &revision.segments)?;
    }
    Ok(())
}

/// Gives the turn up during the merge itself, so that others may write, and takes it again.
fn merge_all(
    file: &Arc<OpenFile>,
    turn: Turn,
    claim: Claim,
    observer: Option<&Observer>,
) -> Result<(Turn, Claim)> {
    let mut edit = Edit::begin(file, observer)?;
    // So few entries would be in the journal after a fresh load too.
    let data_bytes = edit.revision().segments.iter().map(|live| live.segment.data_bytes).sum();
    if edit.fits_journal(edit.revision().fingerprints(), data_bytes) {
        edit.dissolve_segments()?;
        return edit.commit().map(|()| (turn, claim));
    }
    edit.flush()?;
    edit.commit()?;

    let revision = &file.latest_for_writer()?.revision;
    if !needs_merge(revision) {
        return Ok((turn, claim));
    }
    check_room(file, revision, &revision.segments)?;
    let mut merge = Merge::begin(file, revision.segments.clone(), claim, &turn);
    drop(turn);

    let builder = file.builder(&revision.header, live_rows_in(&merge.inputs), Allowance::Whole);
    merge.outputs = rebuild(&merge.inputs, builder.observed(observer, Stage::Writing))?;

    let turn = file.take_turn(Mobility::stays_here(), &file.options.patience(observer))?;
    merge.publish(file, &turn).map(|claim| (turn, claim))
}
