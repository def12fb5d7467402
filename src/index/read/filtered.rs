//! The segments of a revision, as one query's conditions leave them.

use crate::Result;
use crate::id::FromAnyId;
use crate::index::filter::FilterSieve;
use crate::index::state::live_segment::{LiveSegment, Strategy};
use crate::index::state::lookup::{Answer, IdResolver, Limits};
use crate::search::{self, PlannedSegment, Planner, Position, TargetSegment, Workload};
use crate::support::progress::Meter;

/// Segments with the sieves that say which of their entries count.
pub struct FilteredSegments<'q> {
    pub(super) segments: &'q [LiveSegment],
    /// There is one for each segment, or none at all if there are no conditions.
    sieves: &'q [FilterSieve<'q>],
    strategy: Strategy,
    /// The position of an entry that asks, and so does not count.
    asker: Option<Position>,
}

impl<'q> FilteredSegments<'q> {
    #[inline]
    pub fn new(
        segments: &'q [LiveSegment],
        sieves: &'q [FilterSieve<'q>],
        strategy: Strategy,
    ) -> Self {
        Self { segments, sieves, strategy, asker: None }
    }

    /// Has searches pass over the rows of the entry that asks.
    pub(super) fn without(self, asker: Option<Position>) -> Self {
        Self { asker, ..self }
    }

    fn workload(&self, number: usize) -> Workload {
        match self.sieves.get(number) {
            Some(sieve) => sieve.selection.workload,
            None => Workload::unfiltered(&self.segments[number].segment, 1),
        }
    }

    /// The segments to search, without those in which nothing counts.
    #[inline]
    pub(super) fn targets(&self) -> impl Iterator<Item = TargetSegment<'_>> {
        let numbers = (0..self.segments.len()).filter(|&number| self.workload(number).allowed > 0);
        numbers.map(|number| {
            let mut target = self.segments[number].target(number);
            if let Some(sieve) = self.sieves.get(number) {
                target.filter = Some(sieve);
            }
            let asker = self.asker.filter(|asker| asker.segment() == number);
            TargetSegment { asker: asker.map(Position::entry), ..target }
        })
    }

    /// About how many entries count.
    pub(super) fn allowed(&self) -> u64 {
        (0..self.segments.len()).map(|number| self.workload(number).allowed).sum()
    }

    /// The planner for a single query, which is kept from one to the next.
    #[inline]
    fn planner(&self, target: &TargetSegment) -> &Planner {
        match self.sieves.get(target.number) {
            Some(sieve) => sieve.selection.planners.current(target.segment),
            None => self.segments[target.number].planner(),
        }
    }

    /// A new planner for queries that run in batches of this size.
    pub(super) fn batch_planner(&self, target: &TargetSegment, batch: usize) -> Result<Planner> {
        let single = self.workload(target.number);
        // A scan passes over the asker's own rows, while the tables would meet each.
        let scanned = single.scanned.saturating_sub(target.askers_rows()?.len() as u64);
        let workload = Workload { batch, scanned, ..single };
        Ok(Planner::new(target.segment, self.strategy.kernel, self.strategy.plan, workload))
    }

    /// The hits of one fingerprint. If it is that of the entry at the position `asker`, this looks for one
    /// hit more and drops that entry. The caller vouches for the answer.
    #[inline]
    pub fn answer<I: FromAnyId>(
        &self,
        query: &[u64],
        asker: Option<Position>,
        limits: Limits,
        meter: &Meter,
    ) -> Result<Answer<I>> {
        let k_with_asker = limits.k.saturating_add(asker.is_some().into());
        let goal = Limits { k: k_with_asker, ..limits }.goal(self.segments);
        let targets =
            self.targets().map(|target| PlannedSegment { target, planner: self.planner(&target) });
        let (mut hits, stats) = search::answer(targets, query, &goal, meter)?;
        hits.retain(|hit| Some(hit.position) != asker);
        let hits = IdResolver::new(self.segments).resolve_first(hits, limits.k)?;
        Ok(Answer { hits, stats })
    }
}
