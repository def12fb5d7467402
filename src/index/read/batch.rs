//! Many queries at once.

use std::ops::Range;

use super::chosen::Chosen;
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::lookup::{self, Namer};
use crate::search::{
    Goal, MAX_SEARCHES, Neighbours, PlannedSegment, Position, QueryBatch, RawHit, Stop,
    answer_each, map_until_stop, never_overfull,
};
use crate::support::progress::Meter;
use crate::{Hit, Result, Stats};

/// Queries that run together.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The words of all.
    pub queries: &'a [u64],
    /// The hits that each wants, and those that the threads may hold between them.
    pub limit: usize,
    pub most_held: usize,
    /// The position of the entry whose fingerprints they are, which is then no hit.
    pub asker: Option<Position>,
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

impl Runner<'_> {
    pub fn flat_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Hits<I>> {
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
    pub fn nested_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Vec<Vec<Hit<I>>>> {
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
        let collect = |(part, namer, named): &mut (T, Namer, Vec<Hit<I>>), hits: &[RawHit], _| {
            named.reserve(hits.len());
            hits.iter().try_for_each(|&hit| namer.name(hit).map(|hit| named.push(hit)))?;
            namer.keep_first(named, self.k);
            take(part, named);
            Ok(())
        };
        let start = || (new_part(), Namer::new(members), Vec::new());
        let batch = Batch { queries, limit: self.k, most_held: usize::MAX, asker: None };
        let parts = self.vouched(|| {
            let joined = self.join_batch(batch, None, usize::MAX, meter)?;
            never_overfull(self.run_batch(
                batch,
                joined.as_ref().map(|joined| (joined, 0)),
                meter,
                start,
                collect,
            ))
        })?;
        Ok(parts.into_iter().map(|part| part.0).collect())
    }

    /// Calls `work` with the segments and the goal of `batch`, which is to run in shares of one size.
    fn asking<T>(
        &self,
        batch: Batch,
        share: usize,
        work: impl FnOnce(QueryBatch) -> T,
    ) -> Result<T> {
        let chosen = Chosen { asker: batch.asker, ..self.chosen()? };
        let (threads, words) = (self.snapshot.threads, self.snapshot.width().words());
        let busy = threads.min(batch.queries.len() / words).max(1);
        let goal = lookup::goal(chosen.members, batch.limit, self.radius, threads / busy);
        let goal = &Goal { most_held: batch.most_held / busy, ..goal };
        let planners = chosen.targets().map(|target| chosen.batch_planner(&target, share));
        let planners = planners.collect::<Result<Vec<_>>>()?;
        let segments = chosen.targets().zip(&planners);
        let segments =
            &Vec::from_iter(segments.map(|(target, planner)| PlannedSegment { target, planner }));
        Ok(work(QueryBatch {
            segments,
            queries: batch.queries,
            words,
            goal,
            query_positions: None,
        }))
    }

    /// The queries that one thread takes at a time.
    fn share(&self, batch: Batch) -> usize {
        let (threads, count) =
            (self.snapshot.threads, batch.queries.len() / self.snapshot.width().words());
        let rounds = count.div_ceil(threads * MAX_SEARCHES).max(1);
        count.div_ceil(threads * rounds).max(1)
    }

    /// Answers as much of `batch` by a join as pays and has room in `hit_memory`. [`QueryBatch`] explains
    /// `query_positions`.
    pub fn join_batch(
        &self,
        batch: Batch,
        query_positions: Option<&[Position]>,
        hit_memory: usize,
        meter: &Meter,
    ) -> Result<Option<Neighbours>> {
        if !Neighbours::may_pay(
            batch.queries.len() / self.snapshot.width().words(),
            self.snapshot.plan,
        ) {
            return Ok(None);
        }
        // Hits without a limit belong to the caller, as the result does.
        let options = self.join_options();
        let options =
            &options.without_memory(if hit_memory == usize::MAX { 0 } else { hit_memory });
        self.asking(batch, self.share(batch), |asking| {
            Neighbours::find(QueryBatch { query_positions, ..asking }, options, hit_memory, meter)
        })?
    }

    /// Splits `batch` into consecutive parts for the threads. `collect` gets a part's result so far, and a
    /// query's hits on positions. `joined` has the number that the first query has in it.
    pub fn run_batch<T: Send>(
        &self,
        batch: Batch,
        joined: Option<(&Neighbours, usize)>,
        meter: &Meter,
        new_part: impl Fn() -> T + Sync,
        collect: impl Fn(&mut T, &[RawHit], Stats) -> Result<(), Stop> + Sync,
    ) -> Result<Vec<T>, Stop> {
        let share = self.share(batch);
        self.asking(batch, share, |asking| {
            let shares = Vec::from_iter(batch.queries.chunks(share * asking.words));
            map_until_stop(self.snapshot.threads, shares.len(), |unit| {
                let (mut part, queries) = (new_part(), shares[unit]);
                let visit = |hits: &[RawHit], stats| collect(&mut part, hits, stats);
                match joined {
                    Some((joined, first)) => joined.answer_each(
                        first + unit * share,
                        QueryBatch { queries, ..asking },
                        meter,
                        visit,
                    )?,
                    None => answer_each(QueryBatch { queries, ..asking }, meter, visit)?,
                }
                Ok(part)
            })
        })?
    }
}
