//! Many queries at once.

use super::{Snapshot, queries};
use crate::search::{MAX_SEEKERS, Searcher, Seeker};
use crate::{Fingerprint, Hit, Id, Result, parallel};

impl<F: Fingerprint, I: Id> Snapshot<F, I> {
    /// [`within`](Self::within) for each query, in parallel.
    pub fn within_batch(&self, queries: &[F], radius: u32) -> Result<Vec<Vec<Hit<I>>>> {
        self.nearest_within_batch(queries, usize::MAX, radius)
    }

    /// [`nearest`](Self::nearest) for each query, in parallel. Queries share the memory that they
    /// read, so a large batch is several times faster than a loop even on one thread.
    pub fn nearest_batch(&self, queries: &[F], k: usize) -> Result<Vec<Vec<Hit<I>>>> {
        self.nearest_within_batch(queries, k, F::BITS)
    }

    /// [`nearest_within`](Self::nearest_within) for each query, in parallel.
    pub fn nearest_within_batch(
        &self,
        queries: &[F],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Vec<Hit<I>>>> {
        let goal = queries::goal::<I>(&self.tables, k, radius);
        let rounds = queries.len().div_ceil(self.threads * MAX_SEEKERS).max(1);
        let share = queries.len().div_ceil(self.threads * rounds).max(1);
        let planner = self.planner_for(&self.tables, share);
        let answer = |unit: usize| {
            let queries = queries[unit * share..].iter().take(share);
            let mut seekers: Vec<_> =
                queries.map(|query| Seeker::new(query.to_words(), &goal)).collect();
            Searcher { tables: &self.tables, planner: &planner }.run(&mut seekers, &goal)?;
            let name = |seeker: Seeker| queries::name_hits(&self.tables.view, seeker.hits, k);
            // Collecting in place would keep the seekers' far larger buffer until the end.
            let mut answers = Vec::with_capacity(seekers.len());
            for seeker in seekers {
                answers.push(name(seeker)?);
            }
            Ok(answers)
        };
        let answers = parallel::map(self.threads, queries.len().div_ceil(share), answer)?;
        let mut all = Vec::with_capacity(queries.len());
        answers.into_iter().for_each(|mut part| all.append(&mut part));
        Ok(all)
    }
}
