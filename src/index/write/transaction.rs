//! A write transaction: single changes, and searches that see them.

use std::cell::Cell;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::Upkeep;
use crate::id::FromAnyId;
use crate::index::filter::{Filter, IdRange};
use crate::index::read::chosen::{Chosen, Limits};
use crate::index::state::gate::{Holder, Turn};
use crate::index::state::lookup;
use crate::index::state::open_file::OpenFile;
use crate::index::state::revision::Revision;
use crate::index::state::vouch::{confirm, vouched};
use crate::item::{Body, BodyBuf, Detail};
use crate::kernel::Near;
use crate::store::Header;
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{Error, Hit, IdRef, Kernel, Plan, Result, Width};

/// Making a segment, merges included, takes about as long as comparing this many fingerprints for
/// each of its entries...
const COMPARISONS_PER_ENTRY: u64 = 3000;
/// ...and this many however small it is.
const COMPARISONS_PER_SEGMENT: u64 = 5_000_000;
/// However small the budget, a full journal fits.
const LEAST_PENDING_BYTES: usize = 1 << 20;

/// A [`Writer`](crate::Writer) without its types.
pub struct Transaction {
    /// `None` once an error has left it half made.
    edit: Option<Edit>,
    width: Width,
    /// Pending fingerprints that queries have compared since those last became a segment.
    compared: Cell<u64>,
    /// Rises whenever the edit may have changed.
    pub steps: u64,
    observer: HandleObserver,
    shared: Arc<OpenFile>,
    /// Declared last, so that the edit has ended when the next writer starts.
    turn: Turn,
}

impl Transaction {
    pub fn new(shared: Arc<OpenFile>, observer: HandleObserver, holder: Holder) -> Result<Self> {
        let turn = shared.gate.take_turn(holder, observer.as_deref())?;
        Ok(Self {
            edit: Some(Edit::begin(&shared, None)?),
            width: shared.width,
            compared: Cell::new(0),
            steps: 0,
            observer,
            shared,
            turn,
        })
    }

    #[inline]
    pub fn file(&self) -> &OpenFile {
        &self.shared
    }

    /// Discards all changes, and keeps the turn.
    pub fn start_over(&mut self) -> Result<()> {
        self.edit = None;
        self.edit = Some(Edit::begin(&self.shared, None)?);
        self.compared.set(0);
        Ok(())
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: IdRef) -> Result<bool> {
        self.shared.check_kind(id.kind())?;
        self.edit_by(|edit| edit.set(id, None))
    }

    /// Returns how many entries there were.
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        if filter.is_empty() {
            return self.remove_range(&IdRange::new::<IdRef>(..));
        }
        let shared = self.shared.clone();
        filter.check(&shared)?;
        let observer = self.observer.clone();
        let meter = Meter::new(observer.as_deref(), Stage::Reading, None);
        self.edit_by(|edit| {
            let count = edit.remove_matching(filter, &meter)?;
            confirm(&edit.contents.members).map(|()| count)
        })
    }

    /// Returns how many entries there were. A failure changes nothing, and does not abort the writer.
    pub fn remove_range(&mut self, range: &IdRange) -> Result<u64> {
        self.turn.note_use();
        self.steps += 1;
        range.kinds().try_for_each(|kind| self.shared.check_kind(kind))?;
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, None);
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        let count = edit.remove_range(range, &meter)?;
        confirm(&edit.contents.members).map(|()| count)
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub fn prepare_commit(&mut self) -> Result<()> {
        self.edit_by(Edit::prepare)
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// other threads may write.
    pub fn commit(self) -> Result<()> {
        let observer = self.observer.clone();
        self.commit_before_upkeep()?.run(observer.as_deref());
        Ok(())
    }

    pub fn commit_before_upkeep(mut self) -> Result<Upkeep> {
        self.edit.take().ok_or(Error::WriteAborted)?.commit()?;
        Ok(Upkeep::plan(&self.shared, &self.turn))
    }

    fn contents(&self) -> Result<&Revision> {
        self.turn.note_use();
        Ok(&self.edit.as_ref().ok_or(Error::WriteAborted)?.contents)
    }

    /// An error aborts the writer.
    fn edit_by<T>(&mut self, change: impl FnOnce(&mut Edit) -> Result<T>) -> Result<T> {
        self.turn.note_use();
        self.steps += 1;
        change(self.edit.as_mut().ok_or(Error::WriteAborted)?).inspect_err(|_| self.edit = None)
    }

    pub fn header(&self) -> Result<&Header> {
        Ok(&self.contents()?.header)
    }

    pub fn first_fingerprint(&self, id: IdRef) -> Result<Option<Vec<u64>>> {
        self.shared.check_kind(id.kind())?;
        let mut body = BodyBuf::default();
        let found = self.contents()?.read_item(id, Detail::FirstFingerprint, &mut body)?;
        body.words.truncate(self.width.words());
        Ok(found.map(|_| body.words))
    }

    /// The first `k` entries within `radius` that pass `filter`, with this transaction's changes.
    pub fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let mut hits = self.search_segments(query, k, radius, filter)?;
        let radius = match hits.last() {
            Some(farthest) if hits.len() == k => farthest.distance,
            _ => radius,
        };
        let pending = self.search_pending(query, k, radius, filter)?;
        hits.extend(
            pending
                .into_iter()
                .map(|Hit { distance, id }| Hit { distance, id: I::from_any_id(id.into()) }),
        );
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    fn search_segments<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<I>>> {
        let members = &self.contents()?.members;
        if filter.is_empty() {
            return Ok(lookup::search(members, query, k, radius, 1)?.0);
        }
        let kernel = Kernel::default();
        let meter = &Meter::new(None, Stage::Searching, None);
        vouched(members, || {
            let filters = &filter.sifters(members, &self.shared, (kernel, Plan::Auto))?;
            let chosen = Chosen { members, filters, kernel, plan: Plan::Auto, asker: None };
            Ok(chosen.answer(query, None, Limits { k, radius, threads: 1 }, meter)?.0)
        })
    }

    /// The hits are in no order.
    fn search_pending(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
        filter: &Filter,
    ) -> Result<Vec<Hit<IdRef<'_>>>> {
        let pending = &self.contents()?.pending;
        self.compared.set(self.compared.get() + pending.rows as u64);
        let mut hits = Vec::<Hit<IdRef>>::new();
        for (Near { distance, .. }, slot) in pending.near(query, radius.min(self.width.bits())) {
            let id = pending.id(slot);
            match hits.last_mut() {
                // An entry's rows follow each other.
                Some(last) if last.id == id => last.distance = last.distance.min(distance),
                _ if filter.holds_for(id, pending.attributes(slot), &self.shared.shape) => {
                    hits.push(Hit { distance, id });
                }
                _ => {}
            }
        }
        if hits.len() > k {
            hits.select_nth_unstable(k);
            hits.truncate(k);
        }
        Ok(hits)
    }

    /// Inserts unless an entry that passes `filter` lies within `radius`, and then returns the nearest.
    pub fn put_unless_near<I: FromAnyId>(
        &mut self,
        id: IdRef,
        body: Body,
        radius: u32,
        filter: &Filter,
    ) -> Result<Option<Hit<I>>> {
        self.shared.check_storable(id, body)?;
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

    pub fn put(&mut self, id: IdRef, body: Body) -> Result<()> {
        let Revision { header, pending, .. } = self.contents()?;
        self.shared.check_storable(id, body)?;
        // Queries scan what is pending, so it becomes a segment once that has cost as much.
        let writing = COMPARISONS_PER_SEGMENT + pending.rows as u64 * COMPARISONS_PER_ENTRY;
        let is_slow = header.tables > 0 && self.compared.get() > writing;
        let is_large = pending.bytes > (self.shared.options.memory / 4).max(LEAST_PENDING_BYTES);
        if is_slow || is_large {
            self.compared.set(0);
            self.edit_by(Edit::flush)?;
        }
        self.edit_by(|edit| {
            edit.contents.header.highest_id = edit.contents.header.highest_id.max(id.number());
            edit.set(id, Some(body)).map(drop)
        })
    }
}
