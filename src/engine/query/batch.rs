//! Many queries at once.

use std::ops::Range;

use super::builder::AnyQuery;
use crate::engine::ids::{self, Namer};
use crate::id::FromAnyId;
use crate::search::{Goal, MAX_SEARCHES, answer_each};
use crate::work::parallel;
use crate::work::progress::Meter;
use crate::{AnyId, Hit, Result, Stats};

/// The hits of a batch of queries, as flat arrays. Those of each query are in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hits<I = u64> {
    /// Query `q` has the positions from `offsets[q]` up to, but without, `offsets[q + 1]`.
    pub offsets: Vec<usize>,
    /// The distance of each hit.
    pub distances: Vec<u32>,
    /// The id of each hit.
    pub ids: Vec<I>,
}

impl<I> Hits<I> {
    /// For each query in turn, its positions in [`distances`](Self::distances) and
    /// [`ids`](Self::ids).
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.offsets.windows(2).map(|ends| ends[0]..ends[1])
    }

    fn new() -> Self {
        Self { offsets: vec![0], distances: Vec::new(), ids: Vec::new() }
    }

    #[inline]
    fn push(&mut self, hits: impl IntoIterator<Item = Hit<I>>) {
        for Hit { distance, id } in hits {
            self.distances.push(distance);
            self.ids.push(id);
        }
        self.offsets.push(self.ids.len());
    }

    fn followed_by(mut self, mut later: Self) -> Self {
        self.offsets.extend(later.offsets[1..].iter().map(|offset| offset + self.ids.len()));
        self.distances.append(&mut later.distances);
        self.ids.append(&mut later.ids);
        self
    }
}

impl AnyQuery<'_> {
    /// The hits of many fingerprints, which lie one after another in `fingerprints`.
    pub fn near_each(&self, fingerprints: &[u8]) -> Result<Hits<AnyId>> {
        self.flat_hits(&self.snapshot.width().words_of_all(fingerprints)?)
    }

    pub(crate) fn flat_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Hits<I>> {
        // One query needs no planner of its own.
        if queries.len() == self.snapshot.width().words() {
            let mut hits = Hits::new();
            hits.push(self.explain_words(queries)?.0);
            return Ok(hits);
        }
        let parts = self.collect(queries, Hits::new, |part, hits| part.push(hits.drain(..)))?;
        Ok(parts.into_iter().reduce(Hits::followed_by).unwrap_or_else(Hits::new))
    }

    /// A list for each query. They are made on the workers' threads, since that takes a while.
    pub(crate) fn nested_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Vec<Vec<Hit<I>>>> {
        let parts =
            self.collect(queries, Vec::new, |part, hits| part.push(std::mem::take(hits)))?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// `take` moves one query's hits into its thread's part of the result.
    fn collect<I: FromAnyId, T: Send>(
        &self,
        queries: &[u64],
        new_part: fn() -> T,
        take: impl Fn(&mut T, &mut Vec<Hit<I>>) + Sync,
    ) -> Result<Vec<T>> {
        let members = self.snapshot.members()?;
        let meter = &self.meter((queries.len() / self.snapshot.width().words()) as u64);
        let collect = |(part, namer, named): &mut (T, Namer, Vec<Hit<I>>), hits: &[Hit], _| {
            named.reserve(hits.len());
            hits.iter().try_for_each(|&hit| namer.name(hit).map(|hit| named.push(hit)))?;
            namer.keep_first(named, self.k);
            take(part, named);
            Ok(())
        };
        let start = || (new_part(), Namer::new(members), Vec::new());
        let parts =
            self.vouched(|| self.run_batch(queries, (self.k, usize::MAX), meter, start, collect))?;
        Ok(parts.into_iter().map(|part| part.0).collect())
    }

    /// Splits `queries` into consecutive parts for the threads. `collect` gets a part's result so
    /// far, and a query's hits on positions. The threads hold `most_held` hits between them.
    pub(super) fn run_batch<T: Send>(
        &self,
        queries: &[u64],
        (limit, most_held): (usize, usize),
        meter: &Meter,
        new_part: impl Fn() -> T + Sync,
        collect: impl Fn(&mut T, &[Hit], Stats) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let (threads, words) = (self.snapshot.threads, self.snapshot.width().words());
        let count = queries.len() / words;
        let rounds = count.div_ceil(threads * MAX_SEARCHES).max(1);
        let share = count.div_ceil(threads * rounds).max(1);
        let chosen = self.chosen()?;
        let most_held = most_held / threads.min(count).max(1);
        let goal = &Goal { most_held, ..ids::goal(chosen.members, limit, self.radius) };
        let planners =
            Vec::from_iter(chosen.targets().map(|target| chosen.batch_planner(&target, share)));
        let targets = Vec::from_iter(chosen.targets().zip(&planners));
        parallel::map(threads, count.div_ceil(share), |unit| {
            let (mut part, position) = (new_part(), unit * share);
            let own = &queries[position * words..count.min(position + share) * words];
            answer_each(&targets, (own, words), goal, meter, |hits, stats| {
                collect(&mut part, hits, stats)
            })?;
            Ok(part)
        })
    }
}
