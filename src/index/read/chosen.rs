//! The segments of a snapshot, as one query's conditions leave them.

use crate::Result;
use crate::id::FromAnyId;
use crate::index::filter::Sifter;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::lookup::{self, Explained, Namer};
use crate::search::{self, PlannedSegment, Planner, Position, TargetSegment, Workload};
use crate::support::progress::Meter;
use crate::{Kernel, Plan};

/// What one search looks for, and on how many threads.
#[derive(Clone, Copy)]
pub struct Limits {
    pub k: usize,
    pub radius: u32,
    pub threads: usize,
}

pub struct Chosen<'q> {
    pub members: &'q [LiveSegment],
    /// One for each member, or none if there are no conditions.
    pub filters: &'q [Sifter<'q>],
    pub kernel: Kernel,
    pub plan: Plan,
    /// The position of an entry that asks, and so does not count.
    pub asker: Option<Position>,
}

impl Chosen<'_> {
    fn workload(&self, number: usize) -> Workload {
        match self.filters.get(number) {
            Some(filter) => filter.selection.workload,
            None => Workload::unfiltered(&self.members[number].segment, 1),
        }
    }

    /// Without those in which nothing counts.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = TargetSegment<'_>> {
        let numbers = (0..self.members.len()).filter(|&number| self.workload(number).allowed > 0);
        numbers.map(|number| {
            let mut target = self.members[number].target(number);
            if let Some(filter) = self.filters.get(number) {
                target.filter = Some(filter);
            }
            let asker = self.asker.filter(|asker| asker.segment() == number);
            TargetSegment { asker: asker.map(Position::entry), ..target }
        })
    }

    /// About how many entries count.
    pub fn allowed(&self) -> u64 {
        (0..self.members.len()).map(|number| self.workload(number).allowed).sum()
    }

    /// For a single query.
    #[inline]
    pub fn planner(&self, target: &TargetSegment) -> &Planner {
        match self.filters.get(target.number) {
            Some(filter) => filter.selection.planners.current(target.segment),
            None => self.members[target.number].planner(),
        }
    }

    /// The hits of one fingerprint. If it is that of the entry at the position `asker`, this looks for one
    /// hit more and drops that entry. The caller vouches for the answer.
    #[inline]
    pub fn answer<I: FromAnyId>(
        &self,
        query: &[u64],
        asker: Option<Position>,
        Limits { k, radius, threads }: Limits,
        meter: &Meter,
    ) -> Result<Explained<I>> {
        let limit = k.saturating_add(asker.is_some().into());
        let goal = &lookup::goal(self.members, limit, radius, threads);
        let targets =
            self.targets().map(|target| PlannedSegment { target, planner: self.planner(&target) });
        let (mut hits, stats) = search::answer(targets, query, goal, meter)?;
        hits.retain(|hit| Some(hit.position) != asker);
        Ok((Namer::new(self.members).name_hits(hits, k)?, stats))
    }

    pub fn batch_planner(&self, target: &TargetSegment, batch: usize) -> Result<Planner> {
        let all = self.workload(target.number);
        // A scan passes over the asker's own rows, while the tables would meet each.
        let scanned = all.scanned.saturating_sub(target.askers_rows()?.len() as u64);
        let workload = Workload { batch, scanned, ..all };
        Ok(Planner::new(target.segment, self.kernel, self.plan, workload))
    }
}
