use std::ops::{ControlFlow, RangeBounds};
use std::sync::OnceLock;

use super::chosen::Chosen;
use super::filter::{Conditions, IdList, RowFilter, Selection};
use crate::debug::debug_as;
use crate::engine::id_range::IdRange;
use crate::engine::ids::{self, Explained, Namer};
use crate::engine::snapshot::AnySnapshot;
use crate::id::FromAnyId;
use crate::search;
use crate::work::parallel::try_once;
use crate::work::progress::{Meter, Observer, Progress, Stage};
use crate::{AnyId, Hit, IdRef, Result};

/// The query builder of an [`AnySnapshot`]. Each method does what that of
/// [`Query`](crate::Query) does, on fingerprints as bytes.
#[must_use]
pub struct AnyQuery<'a> {
    pub(super) snapshot: AnySnapshot,
    pub(super) k: usize,
    pub(super) radius: u32,
    pub(super) observer: Option<Box<Observer<'a>>>,
    conditions: Conditions<'a>,
    /// Worked out at the first run, for each segment.
    selection: OnceLock<Vec<Selection>>,
}

impl AnySnapshot {
    /// Starts a query. Until it is narrowed, it finds every entry.
    pub fn query<'a>(&self) -> AnyQuery<'a> {
        let (observer, conditions, selection) = Default::default();
        let snapshot = self.clone();
        AnyQuery { snapshot, k: usize::MAX, radius: u32::MAX, observer, conditions, selection }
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
    pub fn explain(&self, fingerprint: &[u8]) -> Result<Explained<AnyId>> {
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
        self.answer(query, None)
    }

    pub(crate) fn explain_entry<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Explained<I>>> {
        let mut fingerprint = vec![0; self.snapshot.width().words()];
        let own = self.snapshot.find(id, &mut fingerprint)?;
        own.map(|own| self.answer(&fingerprint, Some(own))).transpose()
    }

    /// A query by the entry at the position `own` looks for one hit more, and drops that entry.
    fn answer<I: FromAnyId>(&self, query: &[u64], own: Option<u64>) -> Result<Explained<I>> {
        let chosen = self.chosen()?;
        let goal =
            &ids::goal(chosen.members, self.k.saturating_add(own.is_some().into()), self.radius);
        let targets = chosen.targets().map(|target| (target, chosen.planner(&target)));
        let (mut hits, stats) = search::answer(targets, query, goal, &self.meter(1))?;
        hits.retain(|hit| Some(hit.id) != own);
        Ok((Namer::new(chosen.members).name_hits(hits, self.k)?, stats))
    }

    pub(super) fn meter(&self, queries: u64) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), Stage::Searching, Some(queries))
    }

    pub(super) fn chosen(&self) -> Result<Chosen<'_>> {
        let (&AnySnapshot { kernel, plan, .. }, members) =
            (&self.snapshot, self.snapshot.members()?);
        let selections = try_once(&self.selection, || self.select())?;
        let predicates = &self.conditions.predicates;
        let filter = |(member, selection)| RowFilter { member, selection, predicates };
        let filters = members.iter().zip(selections).map(filter).collect();
        Ok(Chosen { members, filters, kernel, plan })
    }

    fn select(&self) -> Result<Vec<Selection>> {
        let AnySnapshot { state, kernel, plan, .. } = &self.snapshot;
        self.conditions.kinds().try_for_each(|kind| state.shared.check_kind(kind))?;
        let memory = self.snapshot.options().memory / 8;
        let select = |member| Selection::new(&self.conditions, member, memory, (*kernel, *plan));
        let members = if self.conditions.is_empty() { &[] } else { self.snapshot.members()? };
        members.iter().map(select).collect()
    }
}

debug_as!(<> AnyQuery<'_>, "Query", |own| { k: own.k, radius: own.radius });
