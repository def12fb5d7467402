//! A write transaction: single changes, and searches that see them.

use std::cell::Cell;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::MergeDuty;
use crate::id::FromAnyId;
use crate::index::filter::{Filter, IdRange};
use crate::index::read::filtered::FilteredSegments;
use crate::index::state::gate::{Mobility, Turn};
use crate::index::state::live_segment::Strategy;
use crate::index::state::lookup::{self, Limits};
use crate::index::state::open_file::OpenFile;
use crate::index::state::pending::PendingHit;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::vouched;
use crate::item::{Body, BodyBuf, Detail};
use crate::store::{Header, Patience};
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{Error, Hit, IdRef, Result, Width};

/// Making a segment, merges included, takes about as long as comparing this many fingerprints for
/// each of its entries...
const COMPARISONS_PER_ENTRY: u64 = 3000;
/// ...and this many however small it is.
const COMPARISONS_PER_SEGMENT: u64 = 5_000_000;
/// However small the budget, a full journal fits.
const LEAST_PENDING_BYTES: usize = 1 << 20;

/// A [`Writer`](crate::Writer) without its types.
pub struct Transaction {
    /// This is `None` once an error has left it half made.
    edit: Option<Edit>,
    width: Width,
    /// Pending fingerprints that queries have compared since those last became a segment.
    compared: Cell<u64>,
    steps: u64,
    pub(super) observer: HandleObserver,
    file: Arc<OpenFile>,
    /// Declared last, so that the edit has ended when the next writer starts.
    turn: Turn,
}

/// Beginning and ending.
impl Transaction {
    /// Waits for the turn.
    pub fn new(
        file: Arc<OpenFile>,
        observer: HandleObserver,
        mobility: Mobility,
        patience: &Patience,
    ) -> Result<Self> {
        let turn = file.take_turn(mobility, patience)?;
        Ok(Self {
            edit: Some(Edit::begin(&file, None)?),
            width: file.width,
            compared: Cell::new(0),
            steps: 0,
            observer,
            file,
            turn,
        })
    }

    #[inline]
    pub fn file(&self) -> &OpenFile {
        &self.file
    }

    /// A count that rises whenever the edit may have changed.
    pub(super) fn steps(&self) -> u64 {
        self.steps
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.edit.is_none()
    }

    /// Discards all changes, and keeps the turn.
    pub(super) fn start_over(&mut self) -> Result<()> {
        self.edit = None;
        self.edit = Some(Edit::begin(&self.file, None)?);
        self.compared.set(0);
        Ok(())
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub fn prepare_commit(&mut self) -> Result<()> {
        self.edit_or_abort(Edit::prepare)
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// others may write.
    pub fn commit(self) -> Result<()> {
        let observer = self.observer.clone();
        self.commit_before_merging()?.run(observer.as_deref());
        Ok(())
    }

    /// Commits and gives the turn up, but leaves the merging to the caller.
    pub(super) fn commit_before_merging(mut self) -> Result<MergeDuty> {
        self.edit.take().ok_or(Error::WriteAborted)?.commit()?;
        Ok(MergeDuty::publish_and_plan(&self.file, &self.turn))
    }
}

/// Changing entries.
impl Transaction {
    /// Makes a change, whose failure aborts the transaction.
    fn edit_or_abort<T>(&mut self, change: impl FnOnce(&mut Edit) -> Result<T>) -> Result<T> {
        self.steps += 1;
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        change(edit).inspect_err(|_| self.edit = None)
    }

    /// Adds an entry, or replaces the item of an id that is present.
    pub fn put(&mut self, id: IdRef, body: Body) -> Result<()> {
        let revision = self.revision()?;
        self.file.check_storable(id, body)?;
        if self.is_flush_due(revision) {
            self.compared.set(0);
            self.edit_or_abort(Edit::flush)?;
        }
        self.edit_or_abort(|edit| {
            edit.raise_highest_id(id.number());
            edit.put(id, body)
        })
    }

    /// Whether the pending entries should become a segment. Queries scan them, so they do once that
    /// has cost as much, or once they take too much memory.
    fn is_flush_due(&self, Revision { header, pending, .. }: &Revision) -> bool {
        let flush_cost = COMPARISONS_PER_SEGMENT + pending.rows() as u64 * COMPARISONS_PER_ENTRY;
        let is_slow = header.tables > 0 && self.compared.get() > flush_cost;
        let is_large = pending.bytes() > (self.file.options.memory / 4).max(LEAST_PENDING_BYTES);
        is_slow || is_large
    }

    /// Inserts unless an entry that passes `filter` lies within `radius`, and then returns the nearest.
    pub fn put_unless_near<I: FromAnyId>(
        &mut self,
        id: IdRef,
        body: Body,
        radius: u32,
        filter: &Filter,
    ) -> Result<Option<Hit<I>>> {
        self.file.check_storable(id, body)?;
        let mut nearest = None::<Hit<I>>;
        for fingerprint in body.words.chunks(self.width.words()) {
            let radius = nearest.as_ref().map_or(radius, |hit| hit.distance);
            let hits = self.search(fingerprint, 1, radius, filter)?;
            nearest = hits.into_iter().chain(nearest).min();
        }
        if nearest.is_none() {
            self.put(id, body)?;
        }
        Ok(nearest)
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: IdRef) -> Result<bool> {
        self.file.check_kind(id.kind())?;
        self.edit_or_abort(|edit| edit.remove(id))
    }

    /// Removes the entries that pass `filter`, and returns how many there were.
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        if filter.is_empty() {
            return self.remove_range(&IdRange::new::<IdRef>(..));
        }
        filter.check(&self.file)?;
        let observer = self.observer.clone();
        let meter = Meter::new(observer.as_deref(), Stage::Reading, None);
        self.edit_or_abort(|edit| {
            let count = edit.remove_matching(filter, &meter)?;
            edit.confirm()?;
            Ok(count)
        })
    }

    /// Removes the ids in a range, and returns how many there were. A failure does not abort the
    /// transaction. It changes nothing, unless the file was overwritten, and then the commit fails too.
    pub fn remove_range(&mut self, range: &IdRange) -> Result<u64> {
        self.steps += 1;
        for kind in range.kinds() {
            self.file.check_kind(kind)?;
        }
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, None);
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        let count = edit.remove_range(range, &meter)?;
        edit.confirm()?;
        Ok(count)
    }
}

/// Reading, with the changes so far.
impl Transaction {
    fn revision(&self) -> Result<&Revision> {
        Ok(self.edit.as_ref().ok_or(Error::WriteAborted)?.revision())
    }

    pub fn header(&self) -> Result<&Header> {
        Ok(&self.revision()?.header)
    }

    pub fn first_fingerprint(&self, id: IdRef) -> Result<Option<Vec<u64>>> {
        self.file.check_kind(id.kind())?;
        let mut body = BodyBuf::default();
        let found = self.revision()?.read_item(id, Detail::FirstFingerprint, &mut body)?;
        body.words.truncate(self.width.words());
        Ok(found.map(|_| body.words))
    }

    /// The first `k` entries within `radius` that pass `filter`.
    pub fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let mut hits = self.search_segments(query, Limits { k, radius, threads: 1 }, filter)?;
        let radius = match hits.last() {
            Some(farthest) if hits.len() == k => farthest.distance,
            _ => radius,
        };
        let pending_hits = self.search_pending(query, k, radius, filter)?;
        let owned =
            |hit: Hit<IdRef>| Hit { distance: hit.distance, id: I::from_any_id(hit.id.into()) };
        hits.extend(pending_hits.into_iter().map(owned));
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    fn search_segments<I: FromAnyId>(
        &self,
        query: &[u64],
        limits: Limits,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let segments = &self.revision()?.segments;
        if filter.is_empty() {
            return Ok(lookup::search(segments, query, limits)?.hits);
        }
        let strategy = Strategy::default();
        let meter = Meter::new(None, Stage::Searching, None);
        vouched(segments, || {
            let sieves = filter.sieves(segments, &self.file, strategy)?;
            let filtered = FilteredSegments::new(segments, &sieves, strategy);
            Ok(filtered.answer(query, None, limits, &meter)?.hits)
        })
    }

    /// The first `k` hits among the pending entries, in no order.
    fn search_pending(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<IdRef<'_>>>> {
        let pending = &self.revision()?.pending;
        self.compared.set(self.compared.get() + pending.rows() as u64);

        let mut hits = Vec::<Hit<IdRef>>::new();
        for PendingHit { slot, distance } in pending.near(query, radius.min(self.width.bits())) {
            let id = pending.id(slot);
            // An entry's rows follow each other.
            if let Some(last) = hits.last_mut()
                && last.id == id
            {
                last.distance = last.distance.min(distance);
            } else if filter.holds_for(id, pending.attributes(slot), &self.file.shape) {
                hits.push(Hit { distance, id });
            }
        }
        if hits.len() > k {
            hits.select_nth_unstable(k);
            hits.truncate(k);
        }
        Ok(hits)
    }
}
