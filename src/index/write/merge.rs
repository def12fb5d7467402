//! Merging segments. It begins and ends with the turn to write, and runs without it.

use std::sync::Arc;

use super::edit::Edit;
use crate::index::state::cursor::rebuild;
use crate::index::state::gate::{Errand, Turn};
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::merging::{Claim, Merge, choose_merge};
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::revision::Revision;
use crate::index::state::vouch::confirm;
use crate::segment::Buffers;
use crate::store::{Access, Header, Hold};
use crate::support::progress::{Observer, Stage};
use crate::{Error, Result};

/// After a failed merge, none is tried for so many commits.
const REST_COMMITS: u64 = 64;
/// What redb and the small writes beside a merge may need.
const SPARE_BYTES: u64 = 1 << 20;

/// The merging that a commit has made due, and that its thread is to do. A failure of that is not
/// the commit's.
#[must_use]
pub struct MergeDuty {
    next: Option<PlannedMerge>,
    file: Arc<OpenFile>,
}

/// A merge that has begun, with the header of the commit at which it did.
struct PlannedMerge {
    merge: Merge,
    header: Header,
}

impl MergeDuty {
    /// Publishes a merge that has finished, and chooses the next.
    pub fn publish_and_plan(file: &Arc<OpenFile>, turn: &Turn) -> Self {
        turn.run_errand();
        let next = match plan_next(file, turn) {
            Ok(next) => next,
            Err(error) => {
                give_up(file, &error);
                None
            }
        };
        Self { next, file: file.clone() }
    }

    /// Merges for as long as that is due. Call it without the turn. If `observer` cancels, the merge
    /// is left to a later commit.
    pub fn run(mut self, observer: Option<&Observer>) {
        while let Some(PlannedMerge { merge, header }) = self.next.take() {
            // A load on another thread may want the budget too.
            let builder = self.file.builder(&header, live_rows_in(&merge.inputs), Allowance::Half);
            let outputs =
                match rebuild(&merge.inputs, builder.observed(observer, Stage::Committing)) {
                    Ok(outputs) => outputs,
                    Err(Error::Cancelled) => return,
                    Err(error) => return give_up(&self.file, &error),
                };

            // Another thread with an open write may be waiting for this one, so it is left to publish.
            let publishing = errand_to_publish(Merge { outputs, ..merge }, self.file.clone());
            let Some(passage) = self.file.gate.pass_or_leave(publishing) else { return };
            match self.file.turn_from(passage, &self.file.options.patience(observer)) {
                Ok(turn) => self = Self::publish_and_plan(&self.file, &turn),
                Err(error) => return give_up(&self.file, &error),
            }
        }
    }
}

fn errand_to_publish(merge: Merge, file: Arc<OpenFile>) -> Errand {
    Box::new(move |turn| {
        if let Err(error) = merge.publish(&file, turn) {
            give_up(&file, &error);
        }
    })
}

/// Begins the merge that is due, unless another is under way or one has failed lately.
fn plan_next(file: &OpenFile, turn: &Turn) -> Result<Option<PlannedMerge>> {
    let Some(claim) = file.merges.claim(&file.store)? else { return Ok(None) };
    let revision = &file.latest_for_writer()?.revision;
    if file.merges.is_resting_at(revision.header.commit) {
        return Ok(None);
    }

    let mut lack_of_room = None;
    let has_room = |inputs: &[LiveSegment]| match check_room(file, revision, inputs) {
        Ok(()) => true,
        Err(error) => {
            lack_of_room.get_or_insert(error);
            false
        }
    };
    let chosen = choose_merge(&revision.segments, &file.options.thresholds, has_room);
    if let Some(error) = lack_of_room {
        file.merge_health.report(&error, &file.store, &file.options);
    } else if chosen.is_none() {
        file.merge_health.recover(&file.store);
    }

    let Some(chosen) = chosen else { return Ok(None) };
    let merge = Merge::begin(file, revision.segments[chosen].to_vec(), claim, turn);
    Ok(Some(PlannedMerge { merge, header: revision.header.clone() }))
}

/// Reports a failure, and has merges rest for a while.
fn give_up(file: &OpenFile, error: &Error) {
    // Other writers were in the way, and a later commit tries again.
    if matches!(error, Error::Locked { .. } | Error::Cancelled) && !file.store.has_failed() {
        return;
    }
    file.merge_health.report(error, &file.store, &file.options);
    let commit = file.pin_latest().map_or(0, |(stored, _)| stored.header.commit);
    file.merges.rest_until(commit + REST_COMMITS);
}

/// Fails unless the disk can take a merge of `inputs`.
pub fn check_room(file: &OpenFile, revision: &Revision, inputs: &[LiveSegment]) -> Result<()> {
    let live_bytes = |live: &LiveSegment| {
        (live.bytes() as f64 * live.live_rows() as f64 / live.segment.rows() as f64) as u64
    };
    let used = revision.segments.iter().map(LiveSegment::bytes).sum();
    let output_bytes: u64 = inputs.iter().map(live_bytes).sum();
    file.store.check_room(used, output_bytes + output_bytes / 8 + SPARE_BYTES)
}

/// The two steps that need the turn.
impl Merge {
    pub fn begin(file: &OpenFile, inputs: Vec<LiveSegment>, claim: Claim, _: &Turn) -> Self {
        let parts = inputs.iter().flat_map(|live| live.listing().parts);
        let hold = Hold::new(&file.store, parts.map(|part| part.extent().seed));
        Self { inputs, outputs: Vec::new(), hold, claim }
    }

    /// Commits the outputs in place of the inputs, without the entries that were removed meanwhile.
    pub fn publish(self, file: &Arc<OpenFile>, _: &Turn) -> Result<Claim> {
        // An errand also runs at the end of a turn that could not catch up with other writers.
        file.check_writable()?;
        let mut edit = Edit::begin(file, None)?;
        let current = edit.revision().segments.clone();
        let first_output = current.len().saturating_sub(self.inputs.len());
        let is_input =
            |live: &LiveSegment| self.inputs.iter().any(|input| input.is_same_segment(live));
        edit.replace_segments(is_input, self.outputs);

        for input in &self.inputs {
            let input_now = current.iter().find(|live| live.is_same_segment(input));
            let input_now = input_now.ok_or(Error::WriteAborted)?;
            carry_over_removals(input, input_now, &mut edit, first_output)?;
        }
        confirm(&self.inputs)?;

        // With the turn, the inputs stay until this commit drops them.
        drop(self.hold);
        edit.commit()?;
        Ok(self.claim)
    }
}

/// Removes from a merge's outputs the ids that an `input` has lost since the merge began. The outputs
/// are the edit's segments from `first_output` on.
fn carry_over_removals(
    input: &LiveSegment,
    input_now: &LiveSegment,
    edit: &mut Edit,
    first_output: usize,
) -> Result<()> {
    let mut input_buffers = Buffers::new(Access::Pass);
    let mut output_buffers = Buffers::new(Access::Pass);
    let mut near_in_each = vec![None; edit.revision().segments.len()];
    input_now.removed.for_each_since(&input.removed, input.segment.entries(), |removed| {
        let id = input.segment.ids.get(removed, &mut input_buffers)?;
        for (number, near) in near_in_each.iter_mut().enumerate().skip(first_output) {
            let output = &edit.revision().segments[number];
            if let Some(entry) = output.find(id, near, &mut output_buffers)? {
                edit.remove_entry(number, entry, &mut output_buffers)?;
            }
        }
        Ok(())
    })
}
