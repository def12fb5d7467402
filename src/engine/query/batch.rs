//! Many queries at once.

use std::ops::Range;

use super::builder::AnyQuery;
use crate::engine::ids;
use crate::id::FromAnyId;
use crate::search::{Goal, MAX_SEARCHES, Searcher};
use crate::tables::Reader;
use crate::work::parallel;
use crate::work::progress::Meter;
use crate::{AnyId, Hit, IdKind, Result, Stats};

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
    fn push(&mut self, hits: impl Iterator<Item = (u32, I)>) {
        for (distance, id) in hits {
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
        let state = &self.snapshot.state;
        // One query needs no planner of its own.
        if queries.len() == state.width().words() {
            let mut hits = Hits::new();
            hits.push(self.explain_words(queries)?.0.into_iter().map(|hit| (hit.distance, hit.id)));
            return Ok(hits);
        }
        let collect = |part: &mut Hits<I>, hits: &[Hit], _| {
            if state.view.header.ids == IdKind::Number {
                part.push(
                    hits.iter().map(|hit| (hit.distance, I::from_any_id(AnyId::Number(hit.id)))),
                );
            } else {
                let hits = ids::name_hits(state, hits.to_vec(), self.k)?;
                part.push(hits.into_iter().map(|hit| (hit.distance, hit.id)));
            }
            Ok(())
        };
        let parts = self.run_batch(
            queries,
            (self.k, usize::MAX),
            &self.meter_for(queries),
            Hits::new,
            collect,
        )?;
        Ok(parts.into_iter().reduce(Hits::followed_by).unwrap_or_else(Hits::new))
    }

    /// A list for each query. They are made on the workers' threads, since that takes a while.
    pub(crate) fn nested_hits<I: FromAnyId>(&self, queries: &[u64]) -> Result<Vec<Vec<Hit<I>>>> {
        let collect = |part: &mut Vec<_>, hits: &[Hit], _| {
            part.push(ids::name_hits(&self.snapshot.state, hits.to_vec(), self.k)?);
            Ok(())
        };
        let parts = self.run_batch(
            queries,
            (self.k, usize::MAX),
            &self.meter_for(queries),
            Vec::new,
            collect,
        )?;
        let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|mut part| all.append(&mut part));
        Ok(all)
    }

    fn meter_for(&self, queries: &[u64]) -> Meter<'_> {
        self.meter((queries.len() / self.snapshot.width().words()) as u64)
    }

    /// Splits `queries` into consecutive parts for the threads. `collect` gets a part's result so
    /// far, and a query's hits on serials. The threads hold `most_held` hits between them.
    pub(super) fn run_batch<T: Send>(
        &self,
        queries: &[u64],
        (limit, most_held): (usize, usize),
        meter: &Meter,
        new_part: fn() -> T,
        collect: impl Fn(&mut T, &[Hit], Stats) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let (threads, words) = (self.snapshot.threads, self.snapshot.width().words());
        let count = queries.len() / words;
        let rounds = count.div_ceil(threads * MAX_SEARCHES).max(1);
        let share = count.div_ceil(threads * rounds).max(1);
        let filter = self.id_filter()?;
        let most_held = most_held / threads.min(count).max(1);
        let goal = &Goal { most_held, ..self.goal(limit, &filter) };
        let planner = &self.batch_planner(&filter, share)?;
        parallel::map(threads, count.div_ceil(share), |unit| {
            let (mut part, position) = (new_part(), unit * share);
            let own = &queries[position * words..count.min(position + share) * words];
            let reader = &Reader::new(&self.snapshot.state);
            Searcher { reader, planner, goal, meter }
                .answer_each(own, |hits, stats| collect(&mut part, hits, stats))?;
            Ok(part)
        })
    }
}
