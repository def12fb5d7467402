use std::fmt;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::OnceLock;

use super::filter::{Conditions, IdFilter, IdList, Selection};
use crate::engine::id_range::IdRange;
use crate::engine::ids;
use crate::engine::snapshot::AnySnapshot;
use crate::id::FromAnyId;
use crate::search::{Filter, Goal, Planner, Planners, Searcher, Workload};
use crate::tables::Reader;
use crate::work::progress::{Meter, Observer, Progress, Stage};
use crate::{AnyId, Hit, IdRef, Result, Stats};

/// The query builder of an [`AnySnapshot`]. Each method does what that of
/// [`Query`](crate::Query) does, on fingerprints as bytes.
#[must_use]
pub struct AnyQuery<'a> {
    pub(super) snapshot: AnySnapshot,
    pub(super) k: usize,
    pub(super) radius: u32,
    pub(super) observer: Option<Box<Observer<'a>>>,
    conditions: Conditions<'a>,
    /// Worked out at the first run, with the planners for single queries.
    selection: OnceLock<(Selection, Planners)>,
}

impl AnySnapshot {
    /// Starts a query. Until it is narrowed, it finds every entry.
    pub fn query<'a>(&self) -> AnyQuery<'a> {
        let (observer, conditions, selection) = Default::default();
        AnyQuery {
            snapshot: self.clone(),
            k: usize::MAX,
            radius: u32::MAX,
            observer,
            conditions,
            selection,
        }
    }
}

impl<'a> AnyQuery<'a> {
    /// Finds only the `k` nearest.
    pub fn k(self, k: usize) -> Self {
        Self { k, ..self }
    }

    /// Finds only what lies within `radius`.
    pub fn radius(self, radius: u32) -> Self {
        Self { radius, ..self }
    }

    /// Considers only these ids.
    pub fn only<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        let mut list = IdList::default();
        list.extend(ids);
        self.with_condition(|conditions| conditions.only.push(list))
    }

    /// Considers all but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.with_condition(|conditions| conditions.except.extend(ids))
    }

    /// Considers only the ids in a range.
    pub fn range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.with_condition(|conditions| conditions.ranges.push(IdRange::new(ids)))
    }

    /// Considers only the ids that `predicate` accepts.
    pub fn filter(self, predicate: impl Fn(IdRef) -> bool + Send + Sync + 'a) -> Self {
        self.with_condition(|conditions| conditions.predicates.push(Box::new(predicate)))
    }

    fn with_condition(mut self, add: impl FnOnce(&mut Conditions<'a>)) -> Self {
        add(&mut self.conditions);
        Self { selection: OnceLock::new(), ..self }
    }

    /// Reports progress to `observer`, which can cancel.
    pub fn on_progress(
        self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// The hits of one fingerprint.
    pub fn near(&self, fingerprint: &[u8]) -> Result<Vec<Hit<AnyId>>> {
        Ok(self.explain(fingerprint)?.0)
    }

    /// [`near`](Self::near), with a report of what the search did.
    pub fn explain(&self, fingerprint: &[u8]) -> Result<(Vec<Hit<AnyId>>, Stats)> {
        self.snapshot.width().with_words(fingerprint, |words| self.explain_words(words))
    }

    /// The hits of a stored entry, without itself; `None` if the id is absent.
    pub fn near_id<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<Hit<AnyId>>>> {
        Ok(self.explain_id(id)?.map(|(hits, _)| hits))
    }

    /// [`near_id`](Self::near_id), with a report of what the search did.
    pub fn explain_id<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Explained<AnyId>>> {
        self.explain_entry(id.into())
    }

    pub(crate) fn explain_words<I: FromAnyId>(&self, query: &[u64]) -> Result<Explained<I>> {
        let (hits, stats) = self.answer(query, self.k)?;
        Ok((ids::name_hits(&self.snapshot.state, hits, self.k)?, stats))
    }

    pub(crate) fn explain_entry<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Explained<I>>> {
        let state = &self.snapshot.state;
        let mut fingerprint = vec![0; state.width().words()];
        let Some(own) = ids::find(state, id, &mut fingerprint)? else { return Ok(None) };
        let (hits, stats) = self.answer(&fingerprint, self.k.saturating_add(1))?;
        Ok(Some((ids::name_neighbours(state, hits, own, self.k)?, stats)))
    }

    fn answer(&self, query: &[u64], limit: usize) -> Result<Explained<u64>> {
        let (filter, reader) = (self.id_filter()?, &Reader::new(&self.snapshot.state));
        let planner =
            self.selection.get().map_or(&*self.snapshot.planners, |(_, own)| own).current(reader);
        let goal = &self.goal(limit, &filter);
        Searcher { reader, planner, goal, meter: &self.meter(1) }.answer(query)
    }

    pub(super) fn meter(&self, queries: u64) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), Stage::Searching, Some(queries))
    }

    pub(super) fn goal<'f>(&'f self, limit: usize, filter: &'f Option<IdFilter>) -> Goal<'f> {
        let filter = filter.as_ref().map(|filter| filter as &dyn Filter);
        Goal { filter, ..ids::goal(&self.snapshot.state, limit, self.radius) }
    }

    /// `None` if every id counts.
    pub(super) fn id_filter(&self) -> Result<Option<IdFilter<'_>>> {
        if self.conditions.is_empty() {
            return Ok(None);
        }
        let AnySnapshot { state, shared, planners, .. } = &self.snapshot;
        let (selection, _) = match self.selection.get() {
            Some(known) => known,
            None => {
                let selection = Selection::new(&self.conditions, state, shared.options.memory)?;
                let workload = selection.workload(&Reader::new(state), 1)?;
                self.selection.get_or_init(|| {
                    (selection, Planners::new(planners.kernel, planners.plan, workload))
                })
            }
        };
        Ok(Some(IdFilter { state, conditions: &self.conditions, selection }))
    }

    pub(super) fn batch_planner(&self, filter: &Option<IdFilter>, batch: usize) -> Result<Planner> {
        let reader = &Reader::new(&self.snapshot.state);
        let workload = match filter {
            Some(filter) => filter.selection.workload(reader, batch)?,
            None => Workload::unfiltered(reader, batch),
        };
        Ok(self.snapshot.planner_for(reader, workload))
    }
}

type Explained<I> = (Vec<Hit<I>>, Stats);

impl fmt::Debug for AnyQuery<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("k", &self.k)
            .field("radius", &self.radius)
            .finish_non_exhaustive()
    }
}
