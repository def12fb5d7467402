//! Merging everything into one segment, and giving the free space back.

use std::sync::Arc;
use std::time::Duration;

use super::edit::Edit;
use super::merge::{check_room, publish_finished};
use crate::Result;
use crate::index::state::cursor::rebuild;
use crate::index::state::gate::{Holder, Turn};
use crate::index::state::live_segment::live_rows_in;
use crate::index::state::merge_slot::{Claim, Merge};
use crate::index::state::open_file::OpenFile;
use crate::index::state::pinned::BRIEF_SNAPSHOT;
use crate::index::state::revision::Revision;
use crate::support::progress::{Meter, Observer, Stage};

/// How long the last step waits for a snapshot that was taken while it ran.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn compact(shared: &Arc<OpenFile>, observer: Option<&Observer>) -> Result<()> {
    shared.check_writable()?;
    let waiting = Meter::new(observer, Stage::Writing, None);
    let take_turn = || shared.gate.take_turn(Holder::Stays, observer);
    let (turn, claim) = loop {
        let turn = take_turn()?;
        publish_finished(shared, &turn)?;
        if let Some(claim) = shared.merges.claim() {
            break (turn, claim);
        }
        drop(turn);
        waiting.advance(0)?;
        std::thread::sleep(BRIEF_SNAPSHOT / 10);
    };
    needs_merge(shared, &shared.current()?.contents)?;
    // Moving a page gives it a fresh checksum, and a compaction that fails halfway needs a full recovery.
    shared.store.verify_every_page(&waiting)?;
    // Shrinking first finds an open snapshot before any copy has made the file larger.
    shared.store.shrink(0, 5 * BRIEF_SNAPSHOT)?;
    match merge_all(shared, (turn, claim), take_turn, observer) {
        Ok((_turn, _claim)) => {
            shared.merge_health.recover(&shared.store);
            shared.store.shrink_fully(PATIENCE)
        }
        Err(error) => {
            if let Some((_turn, _claim)) = shared.gate.try_turn().zip(shared.merges.claim()) {
                let _ = shared.store.shrink_fully(Duration::ZERO);
            }
            Err(error)
        }
    }
}

/// Fails if it does, and the disk has no room for that.
fn needs_merge(shared: &OpenFile, contents: &Revision) -> Result<bool> {
    if contents.members.len() <= 1
        && contents.members.iter().all(|own| own.removed.count.entries == 0)
    {
        return Ok(false);
    }
    check_room(shared, contents, &contents.members).map(|()| true)
}

/// Lets other threads write meanwhile.
fn merge_all(
    shared: &Arc<OpenFile>,
    (turn, claim): (Turn, Claim),
    take_turn: impl Fn() -> Result<Turn>,
    observer: Option<&Observer>,
) -> Result<(Turn, Claim)> {
    let mut edit = Edit::begin(shared, observer)?;
    // So few entries would be in the journal after a fresh load too.
    let data = edit.contents.members.iter().map(|own| own.segment.data_bytes).sum();
    if edit.fits_journal(edit.contents.fingerprints(), data) {
        edit.dissolve_members()?;
        return edit.commit().map(|()| (turn, claim));
    }
    edit.flush()?;
    edit.commit()?;
    let contents = &shared.current()?.contents;
    if !needs_merge(shared, contents)? {
        return Ok((turn, claim));
    }
    let mut merge = Merge::begin(shared, contents.members.clone(), claim, &turn);
    drop(turn);
    let builder = shared.builder(&contents.header, live_rows_in(&merge.inputs), 1);
    merge.outputs = rebuild(&merge.inputs, builder.observed(observer, Stage::Writing))?;
    let turn = take_turn()?;
    merge.publish(shared, &turn).map(|claim| (turn, claim))
}
