//! Which merge is due, whether one is under way, and whether they fail.
//!
//! The merging itself is in `write/merge.rs`.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::live_segment::{LiveSegment, live_rows_in};
use super::options::{Options, Thresholds};
use crate::store::{HeldByte, Hold, MergeFailure, Right, Store};
use crate::support::parallel::lock;
use crate::{Error, Result};

/// Chooses the largest merge that is due and that `has_room` accepts. `segments` has the largest first.
///
/// Every query visits every segment, so they are kept few: each is several times as large as all
/// smaller ones together. An entry is then rewritten a few times for each such step up.
pub fn choose_merge(
    segments: &[LiveSegment],
    thresholds: &Thresholds,
    mut has_room: impl FnMut(&[LiveSegment]) -> bool,
) -> Option<Range<usize>> {
    let mut is_possible = |inputs: &[LiveSegment]| {
        live_rows_in(inputs) <= thresholds.segment_rows.into() && has_room(inputs)
    };
    for (first, live) in segments.iter().enumerate() {
        let smaller = &segments[first + 1..];
        let is_outgrown = !smaller.is_empty()
            && live.live_rows() <= thresholds.merge_ratio * live_rows_in(smaller);
        let is_wasteful = live.removed.count.rows > live.segment.rows() / 4
            || live.removed.count.entries > live.segment.entries() / 4;

        if (is_outgrown || is_wasteful) && is_possible(&segments[first..]) {
            return Some(first..segments.len());
        }
        if is_wasteful && is_possible(&segments[first..=first]) {
            return Some(first..first + 1);
        }
    }
    None
}

/// A merge, from the choice of its inputs until it is published.
pub struct Merge {
    /// The segments to merge, as they were when it began.
    pub inputs: Vec<LiveSegment>,
    /// The merged segments, once they are built.
    pub outputs: Vec<LiveSegment>,
    /// Keeps the inputs in the file. A stored commit would also keep all that other writes free
    /// meanwhile.
    pub hold: Arc<Hold>,
    pub claim: Claim,
}

/// Lets one merge run at a time, in all processes.
#[derive(Default)]
pub struct MergeSlot {
    is_claimed: Arc<AtomicBool>,
    /// After a failure, no merge starts before this commit.
    resting_until: AtomicU64,
}

/// The right to merge, which ends when this is dropped.
pub struct Claim {
    is_claimed: Arc<AtomicBool>,
    among_processes: Option<HeldByte>,
}

impl MergeSlot {
    /// Returns `None` while another merge is under way.
    pub fn claim(&self, store: &Store) -> Result<Option<Claim>> {
        if self.is_claimed.swap(true, Ordering::Acquire) {
            return Ok(None);
        }
        let mut claim = Claim { is_claimed: self.is_claimed.clone(), among_processes: None };
        claim.among_processes = store.try_right(Right::Merge)?;
        Ok(claim.among_processes.is_some().then_some(claim))
    }

    /// Whether one of this handle's threads is merging or compacting.
    pub fn is_claimed(&self) -> bool {
        self.is_claimed.load(Ordering::Acquire)
    }

    pub fn rest_until(&self, commit: u64) {
        self.resting_until.store(commit, Ordering::Relaxed);
    }

    pub fn is_resting_at(&self, commit: u64) -> bool {
        commit < self.resting_until.load(Ordering::Relaxed)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // The next thread takes the same lock, which must not be undone behind it.
        self.among_processes = None;
        self.is_claimed.store(false, Ordering::Release);
    }
}

/// Why merges fail, if they do.
///
/// An automatic merge that fails does not fail the commit before it, so it is told in other ways: to
/// the caller's callback, in the file, and for damage by refusing to write on.
pub struct MergeHealth {
    failure: Mutex<Option<MergeFailure>>,
    /// Whether this handle's callback has heard of a failure.
    is_announced: AtomicBool,
}

impl MergeHealth {
    /// Starts from the failure that the file has `recorded`.
    pub fn new(recorded: Option<MergeFailure>) -> Self {
        Self { failure: Mutex::new(recorded), is_announced: AtomicBool::new(false) }
    }

    /// Takes over what another writer has `recorded` meanwhile.
    pub fn adopt(&self, recorded: Option<MergeFailure>) {
        let mut known = lock(&self.failure);
        // Damage that this handle could not record must not be forgotten.
        if !known.as_ref().is_some_and(|known| known.is_damage) {
            *known = recorded;
        }
    }

    pub fn failure(&self) -> Option<MergeFailure> {
        lock(&self.failure).clone()
    }

    pub fn refuse_if_damaged(&self, store: &Store) -> Result<()> {
        match &*lock(&self.failure) {
            Some(MergeFailure { is_damage: true, cause }) => {
                Err(Error::damaged(store.path(), format!("a merge found that {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// Records and announces the first failure, and after that only the first damage.
    pub fn report(&self, error: &Error, store: &Store, options: &Options) {
        let failure = failure_of(error, store);
        let mut known = lock(&self.failure);
        let is_news = known.as_ref().is_none_or(|known| failure.is_damage && !known.is_damage);
        if is_news {
            // A handle that cannot write this any more fails its next write, with the cause.
            let _ = store.record_merge_failure(Some(&failure));
            *known = Some(failure);
        }
        drop(known);

        let was_announced = self.is_announced.swap(true, Ordering::Relaxed);
        if (is_news || !was_announced)
            && let Some(callback) = &options.on_merge_failure
        {
            callback(error);
        }
    }

    /// Forgets the failure, once nothing stands in the way of merging any more.
    pub fn recover(&self, store: &Store) {
        let mut known = lock(&self.failure);
        if known.is_some() && store.record_merge_failure(None).is_ok() {
            *known = None;
        }
    }
}

/// Describes an error for the file's own record, which has no use for the file's path.
fn failure_of(error: &Error, store: &Store) -> MergeFailure {
    match error {
        Error::Damaged { detail, .. } => MergeFailure { is_damage: true, cause: detail.clone() },
        Error::Io { path, cause } if path == store.path() => {
            MergeFailure { is_damage: false, cause: cause.to_string() }
        }
        other => MergeFailure { is_damage: false, cause: other.to_string() },
    }
}
