//! Merging segments. It begins and ends with the turn to write, and runs without it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::edit::Edit;
use super::merge_policy::choose;
use crate::index::state::cursor::rebuild;
use crate::index::state::gate::Turn;
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::merge_slot::{Claim, Merge};
use crate::index::state::open_file::OpenFile;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::confirm;
use crate::segment::Buffers;
use crate::store::{Access, Header, Hold};
use crate::support::parallel::lock;
use crate::support::progress::{Observer, Stage};
use crate::{Error, Result};

/// The commits after a failed merge during which none is tried.
const REST: u64 = 64;
/// What redb and the small writes beside a merge may need.
const SPARE_BYTES: u64 = 1 << 20;

/// Fails unless the disk can take a merge of `chosen`.
pub fn check_room(shared: &OpenFile, contents: &Revision, chosen: &[LiveSegment]) -> Result<()> {
    let live_bytes = |own: &LiveSegment| {
        (own.bytes() as f64 * own.live_rows() as f64 / own.segment.rows() as f64) as u64
    };
    let used = contents.members.iter().map(LiveSegment::bytes).sum();
    let more: u64 = chosen.iter().map(live_bytes).sum();
    shared.store.check_room(used, more + more / 8 + SPARE_BYTES)
}

impl Merge {
    pub fn begin(shared: &OpenFile, inputs: Vec<LiveSegment>, claim: Claim, _: &Turn) -> Self {
        let seeds =
            inputs.iter().flat_map(|own| own.listing().parts).map(|part| part.extent().seed);
        Self { hold: Hold::new(&shared.store, seeds), inputs, outputs: Vec::new(), claim }
    }

    /// Puts the outputs in the place of the inputs, without the entries that were removed meanwhile.
    pub fn publish(self, shared: &Arc<OpenFile>, _: &Turn) -> Result<Claim> {
        let mut edit = Edit::begin(shared, None)?;
        let current = edit.contents.members.clone();
        let first_output = current.len().saturating_sub(self.inputs.len());
        let is_input = |member: &LiveSegment| self.inputs.iter().any(|input| input.is(member));
        edit.replace_members(is_input, self.outputs);
        for input in &self.inputs {
            let now = current.iter().find(|member| member.is(input)).ok_or(Error::WriteAborted)?;
            let [own, theirs] = &mut [Access::Pass; 2].map(Buffers::new);
            let mut near = vec![None; edit.contents.members.len()];
            now.removed.for_each_since(&input.removed, input.segment.entries(), |entry| {
                let id = input.segment.ids.get(entry, own)?;
                for (output, near) in near.iter_mut().enumerate().skip(first_output) {
                    if let Some(entry) = edit.contents.members[output].find(id, near, theirs)? {
                        edit.remove(output, entry..entry + 1, theirs)?;
                    }
                }
                Ok(())
            })?;
        }
        confirm(&self.inputs)?;
        // With the turn, the inputs stay until this commit drops them.
        drop(self.hold);
        edit.commit().map(|()| self.claim)
    }
}

/// The merges that a commit has made due. A failure of theirs is not the commit's.
#[must_use]
pub struct Upkeep {
    due: Option<(Merge, Header)>,
    shared: Arc<OpenFile>,
}

impl Upkeep {
    /// Publishes a merge that has finished, and chooses the next.
    pub fn plan(shared: &Arc<OpenFile>, turn: &Turn) -> Self {
        let due = publish_finished(shared, turn).and_then(|()| next_merge(shared, turn));
        Self {
            due: due.inspect_err(|error| give_up(shared, error)).unwrap_or(None),
            shared: shared.clone(),
        }
    }

    /// Call it without the turn. If `observer` cancels, the merge is left to a later commit.
    pub fn run(mut self, observer: Option<&Observer>) {
        while let Some((merge, header)) = self.due.take() {
            // A load on another thread may want the budget too.
            let builder = self.shared.builder(&header, live_rows_in(&merge.inputs), 2);
            match rebuild(&merge.inputs, builder.observed(observer, Stage::Committing)) {
                Ok(outputs) => {
                    *lock(&self.shared.merges.finished) = Some(Merge { outputs, ..merge })
                }
                Err(Error::Cancelled) => return,
                Err(error) => return give_up(&self.shared, &error),
            }
            if let Some(turn) = self.shared.gate.try_turn() {
                self = Self::plan(&self.shared, &turn);
            }
        }
    }
}

pub fn publish_finished(shared: &Arc<OpenFile>, turn: &Turn) -> Result<()> {
    let finished = lock(&shared.merges.finished).take();
    finished.map_or(Ok(()), |merge| merge.publish(shared, turn).map(drop))
}

fn next_merge(shared: &OpenFile, turn: &Turn) -> Result<Option<(Merge, Header)>> {
    let Some(claim) = shared.merges.claim() else { return Ok(None) };
    let contents = &shared.current()?.contents;
    if contents.header.commit < shared.merges.resting_until.load(Ordering::Relaxed) {
        return Ok(None);
    }
    let mut lack_of_room = None;
    let has_room = |chosen: &[LiveSegment]| match check_room(shared, contents, chosen) {
        Ok(()) => true,
        Err(error) => {
            lack_of_room.get_or_insert(error);
            false
        }
    };
    let chosen = choose(&contents.members, &shared.options.thresholds, has_room);
    match lack_of_room {
        Some(error) => shared.merge_health.fail(&error, &shared.store, &shared.options),
        None if chosen.is_none() => shared.merge_health.recover(&shared.store),
        None => {}
    }
    let begin =
        |chosen: Range<_>| Merge::begin(shared, contents.members[chosen].to_vec(), claim, turn);
    Ok(chosen.map(|chosen| (begin(chosen), contents.header.clone())))
}

fn give_up(shared: &OpenFile, error: &Error) {
    shared.merge_health.fail(error, &shared.store, &shared.options);
    let commit = shared.latest().map_or(0, |(view, _)| view.header.commit);
    shared.merges.resting_until.store(commit + REST, Ordering::Relaxed);
}
