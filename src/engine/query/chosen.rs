//! The segments of a snapshot, as one query's conditions leave them.

use crate::engine::filter::Sifter;
use crate::engine::member::Member;
use crate::search::{Planner, Target, Workload};
use crate::{Kernel, Plan};

pub struct Chosen<'q> {
    pub members: &'q [Member],
    /// One for each member, or none if there are no conditions.
    pub filters: &'q [Sifter<'q>],
    pub kernel: Kernel,
    pub plan: Plan,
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
    pub fn targets(&self) -> impl Iterator<Item = Target<'_>> {
        let numbers = (0..self.members.len()).filter(|&number| self.workload(number).allowed > 0);
        numbers.map(|number| match self.filters.get(number) {
            Some(filter) => Target { filter: Some(filter), ..self.members[number].target(number) },
            None => self.members[number].target(number),
        })
    }

    /// For a single query.
    #[inline]
    pub fn planner(&self, target: &Target) -> &Planner {
        match self.filters.get(target.number) {
            Some(filter) => filter.selection.planners.current(target.segment),
            None => self.members[target.number].planner(),
        }
    }

    pub fn batch_planner(&self, target: &Target, batch: usize) -> Planner {
        let workload = Workload { batch, ..self.workload(target.number) };
        Planner::new(target.segment, self.kernel, self.plan, workload)
    }
}
