//! The segments of a snapshot, as one query's conditions leave them.

use crate::Result;
use crate::engine::filter::Sifter;
use crate::engine::member::Member;
use crate::search::{Planner, Position, TargetSegment, Workload};
use crate::{Kernel, Plan};

pub struct Chosen<'q> {
    pub members: &'q [Member],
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

    pub fn batch_planner(&self, target: &TargetSegment, batch: usize) -> Result<Planner> {
        let all = self.workload(target.number);
        // A scan passes over the asker's own rows, while the tables would meet each.
        let scanned = all.scanned.saturating_sub(target.askers_rows()?.len() as u64);
        let workload = Workload { batch, scanned, ..all };
        Ok(Planner::new(target.segment, self.kernel, self.plan, workload))
    }
}
