use std::cell::Cell;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::gate::{Holder, Turn};
use super::id_range::IdRange;
use super::ids;
use super::pending::Pending;
use super::shared::Shared;
use crate::cache::Cache;
use crate::fingerprint::width::MAX_WORDS;
use crate::id::FromAnyId;
use crate::search::{Goal, Planners, Searcher, match_by_block};
use crate::spill::{Changes, Touched};
use crate::store::{Header, Transaction, View};
use crate::tables::{Reader, State};
use crate::work::progress::{Meter, Stage};
use crate::{AnyId, Error, Hit, IdRef, Kernel, Plan, Result, Width};

/// Writing one change to the tables takes about as long as comparing this many fingerprints...
const COMPARISONS_PER_CHANGE: u64 = 100_000;
/// ...and rewriting all tables, which is the most that it can come to, this many for each entry.
const COMPARISONS_PER_ENTRY: u64 = 1000;
/// More than the log of any index takes from one commit.
const MAX_TOUCHED_CELLS: usize = 1 << 19;

/// A write transaction on an [`AnyIndex`](crate::AnyIndex); see [`Writer`](crate::Writer).
#[must_use = "changes are discarded unless the writer is committed"]
pub struct AnyWriter {
    /// `None` once an error has left the transaction half written.
    written: Option<Written>,
    pending: Pending,
    width: Width,
    highest_id: Option<u64>,
    /// Pending fingerprints that queries have compared since those were last written.
    compared: Cell<u64>,
    /// By all that has been written so far.
    touched: Touched,
    shared: Arc<Shared>,
    /// Declared last, so that the transaction has ended when the next writer starts.
    turn: Turn,
}

/// The transaction, and the index as it has left it so far.
struct Written {
    state: State,
    planners: Planners,
    transaction: Arc<Transaction>,
}

impl Written {
    fn new(state: State, transaction: Arc<Transaction>) -> Self {
        let planners = Planners::unfiltered(&Reader::new(&state), Kernel::default(), Plan::Auto);
        Self { state, planners, transaction }
    }
}

/// A transaction that has just taken changes, with the old cache and what is outdated in it.
struct Applied {
    transaction: Arc<Transaction>,
    header: Header,
    cache: Arc<Cache>,
    touched: Touched,
}

impl AnyWriter {
    pub(super) fn new(shared: Arc<Shared>, holder: Holder) -> Result<Self> {
        let turn = shared.gate.take_turn(holder)?;
        let transaction = Arc::new(Transaction::begin(&shared.store)?);
        let state = shared.state()?;
        Ok(Self {
            pending: Pending::new(state.width()),
            width: state.width(),
            highest_id: state.view.header.highest_id,
            written: Some(Written::new(state, transaction)),
            compared: Cell::new(0),
            touched: Some(Vec::new()),
            shared,
            turn,
        })
    }

    /// Adds an entry, or replaces the fingerprint of an id that is present.
    pub fn insert<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.width.with_words(fingerprint, |words| self.change(id.into(), Some(words)))
    }

    /// As [`Writer::insert_unless_near`](crate::Writer::insert_unless_near).
    pub fn insert_unless_near<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width
            .with_words(fingerprint, |words| self.change_unless_near(id.into(), words, radius))
    }

    /// As [`Writer::insert_unless_near_another`](crate::Writer::insert_unless_near_another).
    pub fn insert_unless_near_another<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width.with_words(fingerprint, |words| {
            self.change_unless_near_another(id.into(), words, radius)
        })
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove<'i>(&mut self, id: impl Into<IdRef<'i>>) -> Result<bool> {
        let id = id.into();
        let is_present = self.read(id, &mut [0; MAX_WORDS][..self.width.words()])?;
        if is_present {
            self.change(id, None)?;
        }
        Ok(is_present)
    }

    /// As [`Writer::remove_range`](crate::Writer::remove_range).
    pub fn remove_range<'i, T: Copy + Into<IdRef<'i>>>(
        &mut self,
        ids: impl RangeBounds<T>,
    ) -> Result<u64> {
        let range = IdRange::new(ids);
        range.kinds().try_for_each(|kind| ids::check_kind(&self.written()?.state.view, kind))?;
        self.flush()?;
        let (view, resources) = (&self.written()?.state.view, self.shared.resources());
        let (mut changes, before) = (Changes::new(&view.header, &resources), view.header.entries);
        let (meter, mut count) = (resources.meter(Stage::Reading, None), 0);
        range.for_each_present(view, |id| {
            count += 1;
            meter.pulse_at(count)?;
            changes.delete(id)
        })?;
        let applied = self.apply(changes)?;
        let removed = before - applied.header.entries;
        self.resume(applied)?;
        Ok(removed)
    }

    /// The fingerprint of an id.
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        let mut words = vec![0; self.width.words()];
        Ok(self.read(id.into(), &mut words)?.then(|| self.width.to_bytes(&words)))
    }

    /// The `k` nearest of the entries within `radius` of `query`. Pass `usize::MAX` or `u32::MAX`
    /// to leave either open.
    pub fn nearest_within(&self, query: &[u8], k: usize, radius: u32) -> Result<Vec<Hit<AnyId>>> {
        self.width.with_words(query, |words| self.search(words, k, radius))
    }

    /// An entry within `radius` of `query`, looked for only among those that have the same bits as it
    /// in a whole block of some table. **It can miss one**, but its time hardly grows with the index,
    /// at radii where an exact search is a scan. It suits MinHashes, whose errors come in runs.
    /// Without tables it is exact.
    pub fn match_by_block(&self, query: &[u8], radius: u32) -> Result<Option<Hit<AnyId>>> {
        let Written { state, planners, .. } = self.written()?;
        self.width.with_words(query, |query| {
            if state.ring().tables() == 0 {
                return Ok(self.search(query, 1, radius)?.pop());
            }
            self.compared.set(self.compared.get() + self.pending.inserted() as u64);
            if let Some(hit) = self.pending.nearest_within(planners.kernel, query, 1, radius).pop()
            {
                return Ok(Some(hit));
            }
            let hit = match_by_block(&Reader::new(state), query, radius, &self.pending)?;
            Ok(ids::name_hits(state, Vec::from_iter(hit), 1)?.pop())
        })
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub fn flush(&mut self) -> Result<()> {
        if self.pending.len() > 0 {
            let applied = self.apply_pending()?;
            self.resume(applied)?;
        }
        Ok(())
    }

    /// Makes all changes durable and visible, or none.
    pub fn commit(mut self) -> Result<()> {
        let Applied { transaction, header, cache, touched } = self.apply_pending()?;
        let transaction = Arc::into_inner(transaction).ok_or(Error::WriteAborted)?;
        let header = self.shared.commit(transaction, header, &self.touched)?;
        self.shared.hand_over(header, cache, &touched);
        Ok(())
    }

    #[cfg(feature = "python")]
    pub(crate) fn highest_id(&self) -> Option<u64> {
        self.highest_id
    }

    fn written(&self) -> Result<&Written> {
        self.turn.note_use();
        self.written.as_ref().ok_or(Error::WriteAborted)
    }

    /// Copies the id's fingerprint, and returns whether it is present.
    pub(crate) fn read(&self, id: IdRef, fingerprint: &mut [u64]) -> Result<bool> {
        let state = &self.written()?.state;
        match self.pending.read(&id.into(), fingerprint) {
            Some(is_present) => Ok(is_present),
            None => Ok(ids::find(state, id, fingerprint)?.is_some()),
        }
    }

    pub(crate) fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Hit<I>>> {
        let Written { state, planners, .. } = self.written()?;
        let goal = &Goal { filter: Some(&self.pending), ..ids::goal(state, k, radius) };
        let (reader, meter) = (&Reader::new(state), &Meter::new(None, Stage::Searching, None));
        let planner = planners.current(reader);
        let (hits, _) = Searcher { reader, planner, goal, meter }.answer(query)?;

        let mut hits = ids::name_hits(state, hits, k)?;
        hits.extend(self.pending.nearest_within(planners.kernel, query, k, goal.radius));
        self.compared.set(self.compared.get() + self.pending.inserted() as u64);
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    pub(crate) fn change_unless_near<I: FromAnyId>(
        &mut self,
        id: IdRef,
        fingerprint: &[u64],
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let nearest = self.search(fingerprint, 1, radius)?.pop();
        if nearest.is_none() {
            self.change(id, Some(fingerprint))?;
        }
        Ok(nearest)
    }

    pub(crate) fn change_unless_near_another<I: FromAnyId>(
        &mut self,
        id: IdRef,
        fingerprint: &[u64],
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let (own, hits) = (AnyId::from(id), self.search::<AnyId>(fingerprint, 2, radius)?);
        match hits.into_iter().find(|hit| hit.id != own) {
            Some(Hit { distance, id }) => Ok(Some(Hit { distance, id: I::from_any_id(id) })),
            None => self.change(id, Some(fingerprint)).map(|()| None),
        }
    }

    pub(crate) fn change(&mut self, id: IdRef, fingerprint: Option<&[u64]>) -> Result<()> {
        let view = &self.written()?.state.view;
        ids::check_storable(view, id)?;
        let (serial, entries) = (ids::serial_of(view, id)?, view.header.entries);
        self.pending.set(id.into(), serial, fingerprint);
        self.highest_id = self.highest_id.max(id.number());

        // Queries scan what is pending, so it is written once that has cost as much as writing.
        let changes = self.pending.len() as u64;
        let writing =
            (changes * COMPARISONS_PER_CHANGE).min((changes + entries) * COMPARISONS_PER_ENTRY);
        if self.compared.get() > writing || self.pending.bytes > self.shared.options.memory / 4 {
            self.flush()?;
        }
        Ok(())
    }

    fn apply_pending(&mut self) -> Result<Applied> {
        let mut resources = self.shared.resources();
        // The cache keeps its memory meanwhile.
        (resources.memory, resources.observer) = (resources.memory / 4, None);
        let mut changes = Changes::new(&self.written()?.state.view.header, &resources);
        let pending = std::mem::replace(&mut self.pending, Pending::new(self.width));
        self.compared.set(0);
        pending.pass_on(&mut changes).inspect_err(|_| self.written = None)?;
        self.apply(changes)
    }

    /// Leaves the writer aborted until it [resumes](Self::resume).
    fn apply(&mut self, changes: Changes) -> Result<Applied> {
        let Written { state, transaction, .. } = self.written.take().ok_or(Error::WriteAborted)?;
        let mut header = Header { highest_id: self.highest_id, ..state.view.header.clone() };
        let (touched, _) = changes.apply(&state.view, &transaction, &mut header)?;
        let so_far = self
            .touched
            .take()
            .zip(touched.as_ref())
            .filter(|(so_far, _)| so_far.len() < MAX_TOUCHED_CELLS);
        self.touched = so_far.map(|(mut so_far, touched)| {
            so_far.extend(touched);
            so_far
        });
        Ok(Applied { transaction, header, cache: state.cache, touched })
    }

    fn resume(&mut self, Applied { transaction, header, cache, touched }: Applied) -> Result<()> {
        let view = View::uncommitted(transaction.clone(), header);
        let cache = match touched.and_then(|touched| cache.after(&touched)) {
            Some(cache) => cache,
            None => {
                self.shared.drop_cache();
                Cache::new(&view, &self.shared.budget)?
            }
        };
        self.written = Some(Written::new(State::new(view, cache), transaction));
        Ok(())
    }
}

impl fmt::Debug for AnyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("path", &self.shared.store.path()).finish_non_exhaustive()
    }
}
