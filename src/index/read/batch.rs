//! Many queries at once, divided into a share for each thread.

use std::ops::Range;

use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::lookup::{IdResolver, Limits};
use crate::search::{
    Goal, MAX_SEARCHES, Neighbours, PlannedSegment, Position, QueryBatch, RawHit, Stop,
    answer_each, map_until_stop, never_overfull,
};
use crate::support::progress::Meter;
use crate::{Hit, Result, Stats};

/// Queries that run together.
#[derive(Clone, Copy)]
pub(super) struct BatchRequest<'a> {
    /// The words of all.
    pub queries: &'a [u64],
    /// The hits that each wants.
    pub limit: usize,
    /// The hits that the threads may hold between them.
    pub most_held: usize,
    /// The position of the entry whose fingerprints they are, which is then no hit.
    pub asker: Option<Position>,
}

/// What a join has found beforehand for a batch.
#[derive(Clone, Copy)]
pub(super) struct JoinedHits<'a> {
    pub neighbours: &'a Neighbours,
    /// The number that the batch's first query has in the join.
    pub first_query: usize,
}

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

/// What one thread keeps while it collects the hits of its share.
struct Collector<'a, T, I> {
    result: T,
    resolver: IdResolver<'a>,
    /// The hits of the latest query.
    resolved: Vec<Hit<I>>,
}

/// Batches whose hits are all returned.
impl Runner<'_> {
    pub fn flat_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Hits<I>> {
        // One query needs no planner of its own.
        if queries.len() == self.words() {
            let mut hits = Hits::new();
            hits.push(self.answer(queries)?.hits);
            return Ok(hits);
        }
        let shares = self.collect(queries, Hits::new, |share, hits| share.push(hits.drain(..)))?;
        Ok(shares.into_iter().reduce(Hits::followed_by).unwrap_or_else(Hits::new))
    }

    /// A list for each query. They are made on the workers' threads, since that takes a while.
    pub fn nested_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Vec<Vec<Hit<I>>>> {
        let shares =
            self.collect(queries, Vec::new, |share, hits| share.push(std::mem::take(hits)))?;
        Ok(shares.into_iter().flatten().collect())
    }

    /// Returns a result for each share, into which `take` has moved the hits of each query.
    fn collect<I: FromAnyId, T: Send>(
        &self,
        queries: &[u64],
        new_result: fn() -> T,
        take: impl Fn(&mut T, &mut Vec<Hit<I>>) + Sync,
    ) -> Result<Vec<T>> {
        let segments = self.reader.segments()?;
        let new_collector = || Collector {
            result: new_result(),
            resolver: IdResolver::new(segments),
            resolved: Vec::new(),
        };
        let collect = |collector: &mut Collector<T, I>, hits: &[RawHit], _| {
            let Collector { result, resolver, resolved } = collector;
            resolved.reserve(hits.len());
            for &hit in hits {
                resolved.push(resolver.resolve(hit)?);
            }
            resolver.keep_first(resolved, self.k);
            take(result, resolved);
            Ok(())
        };

        let batch = BatchRequest { queries, limit: self.k, most_held: usize::MAX, asker: None };
        let meter = self.meter(self.query_count(batch) as u64);
        let collectors = self.vouched(|| {
            let neighbours = self.join_batch(batch, None, None, &meter)?;
            let joined =
                neighbours.as_ref().map(|neighbours| JoinedHits { neighbours, first_query: 0 });
            never_overfull(self.run_batch(batch, joined, &meter, new_collector, collect))
        })?;
        Ok(collectors.into_iter().map(|collector| collector.result).collect())
    }
}

/// Running one batch.
impl Runner<'_> {
    /// Answers as much of `batch` by a join as pays, and as has room in `hit_memory` if that is given.
    /// [`QueryBatch`] explains `query_positions`.
    pub(super) fn join_batch(
        &self,
        batch: BatchRequest,
        query_positions: Option<&[Position]>,
        hit_memory: Option<usize>,
        meter: &Meter,
    ) -> Result<Option<Neighbours>> {
        if !Neighbours::may_pay(self.query_count(batch), self.reader.strategy.plan) {
            return Ok(None);
        }
        // Hits without a limit belong to the caller, as the result does.
        let options = self.join_options().without_memory(hit_memory.unwrap_or(0));
        let hit_memory = hit_memory.unwrap_or(usize::MAX);
        self.with_plans(batch, |planned| {
            Neighbours::find(QueryBatch { query_positions, ..planned }, &options, hit_memory, meter)
        })?
    }

    /// Splits `batch` into consecutive shares for the threads, and returns a result for each. `collect`
    /// gets a share's result so far, and one query's hits on positions.
    pub(super) fn run_batch<T: Send>(
        &self,
        batch: BatchRequest,
        joined: Option<JoinedHits>,
        meter: &Meter,
        new_result: impl Fn() -> T + Sync,
        collect: impl Fn(&mut T, &[RawHit], Stats) -> Result<(), Stop> + Sync,
    ) -> Result<Vec<T>, Stop> {
        let share_size = self.share_size(batch);
        self.with_plans(batch, |planned| {
            let shares = Vec::from_iter(batch.queries.chunks(share_size * planned.words));
            map_until_stop(self.reader.threads, shares.len(), |number| {
                let share = QueryBatch { queries: shares[number], ..planned };
                let mut result = new_result();
                let visit = |hits: &[RawHit], stats| collect(&mut result, hits, stats);
                match joined {
                    Some(JoinedHits { neighbours, first_query }) => {
                        let first_of_share = first_query + number * share_size;
                        neighbours.answer_each(first_of_share, share, meter, visit)?;
                    }
                    None => answer_each(share, meter, visit)?,
                }
                Ok(result)
            })
        })?
    }

    /// Calls `work` with `batch` as `search/` takes it: with its goal, and a planner for each segment.
    fn with_plans<T>(&self, batch: BatchRequest, work: impl FnOnce(QueryBatch) -> T) -> Result<T> {
        let filtered = self.filtered()?.without(batch.asker);

        // With fewer queries than threads, each query gets several.
        let busy_threads = self.reader.threads.min(self.query_count(batch)).max(1);
        let threads = self.reader.threads / busy_threads;
        let limits = Limits { k: batch.limit, radius: self.radius, threads };
        let goal =
            Goal { most_held: batch.most_held / busy_threads, ..limits.goal(filtered.segments) };

        let share_size = self.share_size(batch);
        let planners = filtered.targets().map(|target| filtered.batch_planner(&target, share_size));
        let planners = planners.collect::<Result<Vec<_>>>()?;
        let segments = filtered.targets().zip(&planners);
        let segments =
            Vec::from_iter(segments.map(|(target, planner)| PlannedSegment { target, planner }));
        Ok(work(QueryBatch {
            segments: &segments,
            queries: batch.queries,
            words: self.words(),
            goal: &goal,
            query_positions: None,
        }))
    }

    fn query_count(&self, batch: BatchRequest) -> usize {
        batch.queries.len() / self.words()
    }

    /// The queries that one thread takes at a time. All threads get equally many shares.
    fn share_size(&self, batch: BatchRequest) -> usize {
        let threads = self.reader.threads;
        let count = self.query_count(batch);
        let shares_each = count.div_ceil(threads * MAX_SEARCHES).max(1);
        count.div_ceil(threads * shares_each).max(1)
    }
}
