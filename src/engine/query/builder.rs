use std::ops::{ControlFlow, RangeBounds};
use std::sync::OnceLock;

use super::chosen::Chosen;
use crate::engine::filter::{Filter, Sifter};
use crate::engine::ids::{self, Explained, Namer};
use crate::engine::snapshot::AnySnapshot;
use crate::engine::vouch::vouched;
use crate::id::FromAnyId;
use crate::item::{BodyBuf, Detail};
use crate::search::{self, PlannedSegment, Position};
use crate::support::debug::debug_as;
use crate::support::parallel::try_once;
use crate::support::progress::{Meter, Observer, Progress, Stage};
use crate::{AnyId, Error, Hit, IdRef, Result};

/// The query builder of an [`AnySnapshot`]. Each method does what that of
/// [`Query`](crate::Query) does, on fingerprints as bytes.
#[must_use]
pub struct AnyQuery<'a> {
    pub(super) snapshot: AnySnapshot,
    pub(super) k: usize,
    pub(super) radius: u32,
    pub(super) observer: Option<Box<Observer<'a>>>,
    pub(super) filter: Filter<'a>,
    /// Worked out at the first run, for each segment.
    sifters: OnceLock<Vec<Sifter<'a>>>,
}

impl AnySnapshot {
    /// Starts a query. Until it is narrowed, it finds every entry.
    pub fn query<'a>(&self) -> AnyQuery<'a> {
        let (observer, filter, sifters) = Default::default();
        let snapshot = self.clone();
        AnyQuery { snapshot, k: usize::MAX, radius: u32::MAX, observer, filter, sifters }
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
        self.matching(&Filter::new().only(ids))
    }

    /// Considers all but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.matching(&Filter::new().except(ids))
    }

    /// Considers only the ids in a range.
    pub fn range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.matching(&Filter::new().range(ids))
    }

    /// Considers only the ids that `predicate` accepts.
    pub fn filter(self, predicate: impl Fn(IdRef) -> bool + Send + Sync + 'a) -> Self {
        self.matching(&Filter::new().predicate(predicate))
    }

    /// Considers only the items that pass `filter`.
    pub fn matching(self, filter: &Filter<'a>) -> Self {
        Self { filter: self.filter.and(filter), sifters: OnceLock::new(), ..self }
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

    pub(crate) fn explain_words<I: FromAnyId>(&self, query: &[u64]) -> Result<Explained<I>> {
        self.answer(query, None)
    }

    /// `None` if the id is absent, or has several fingerprints.
    pub(super) fn explain_single<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Explained<I>>> {
        let body = &mut BodyBuf::default();
        let own = self.snapshot.read(id, Detail::Fingerprints, body)?;
        let own = own.filter(|_| body.words.len() == self.snapshot.width().words());
        own.map(|own| self.answer(&body.words, Some(own))).transpose()
    }

    /// A query by the entry at the position `own` looks for one hit more, and drops that entry.
    fn answer<I: FromAnyId>(&self, query: &[u64], own: Option<Position>) -> Result<Explained<I>> {
        self.vouched(|| {
            let chosen = self.chosen()?;
            let limit = self.k.saturating_add(own.is_some().into());
            let goal = &ids::goal(chosen.members, limit, self.radius, self.snapshot.threads);
            let targets = chosen
                .targets()
                .map(|target| PlannedSegment { target, planner: chosen.planner(&target) });
            let (mut hits, stats) = search::answer(targets, query, goal, &self.meter(1))?;
            hits.retain(|hit| Some(hit.position) != own);
            Ok((Namer::new(chosen.members).name_hits(hits, self.k)?, stats))
        })
    }

    /// [`vouched`] for its snapshot.
    #[inline]
    pub(super) fn vouched<T, E: From<Error>>(
        &self,
        read: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        vouched(self.snapshot.members()?, read)
    }

    pub(super) fn bounded_radius(&self) -> u32 {
        self.radius.min(self.snapshot.width().bits())
    }

    pub(super) fn meter(&self, queries: u64) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), Stage::Searching, Some(queries))
    }

    pub(super) fn chosen(&self) -> Result<Chosen<'_>> {
        let AnySnapshot { kernel, plan, .. } = self.snapshot;
        Ok(Chosen {
            members: self.snapshot.members()?,
            filters: self.sifters()?,
            kernel,
            plan,
            asker: None,
        })
    }

    pub(super) fn sifters(&self) -> Result<&[Sifter<'a>]> {
        let AnySnapshot { state, kernel, plan, .. } = &self.snapshot;
        let make = || {
            let members = self.snapshot.members()?;
            vouched(members, || self.filter.sifters(members, &state.shared, (*kernel, *plan)))
        };
        Ok(try_once(&self.sifters, make)?)
    }
}

debug_as!(<> AnyQuery<'_>, "Query", |own| { k: own.k, radius: own.radius });
