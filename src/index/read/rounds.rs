//! Takes queries through the largest batches whose hits fit the memory budget. One whose own hits do
//! not is a scan. Where it pays, a join has found most hits beforehand.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::batch::Batch;
use super::chosen::Chosen;
use super::runner::Runner;
use crate::search::{Neighbours, Position, RawHit, Stop, scan_one, unless_overfull};
use crate::support::progress::Meter;
use crate::{Error, Plan, Result, Stats};

/// Enough queries to share their probes.
const MAX_BATCH: usize = 1 << 15;
const FIRST_BATCH: usize = 16;

type Push<'p> = &'p mut dyn FnMut(RawHit) -> Result<()>;
/// Gets each query's number and hits.
type Take<'t, E> = &'t mut dyn FnMut(usize, Found) -> Result<(), E>;
/// One thread's hits, and how many of them each query has.
type Part = (Vec<RawHit>, Vec<(usize, Stats)>);

/// One query's hits on positions.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    /// In order.
    Listed(&'a [RawHit]),
    /// Too many to hold, so this finds them, in no order.
    Scanned(&'a dyn Fn(Push) -> Result<()>),
}

impl Found<'_> {
    pub fn for_each(self, push: Push) -> Result<()> {
        match self {
            Self::Listed(hits) => hits.iter().copied().try_for_each(push),
            Self::Scanned(scan) => scan(push),
        }
    }
}

pub struct Rounds {
    /// The words of all.
    queries: Vec<u64>,
    /// How many have been answered.
    pub done: usize,
    /// For the meter: the queries before these, and those in all.
    progress: (u64, u64),
    pub stats: Stats,
    limit: usize,
    batch_size: usize,
    /// See [`Batch::asker`] and [`QueryBatch::query_positions`](crate::search::QueryBatch::query_positions).
    pub asker: Option<Position>,
    pub query_positions: Option<Vec<Position>>,
    /// The latest join, with the number of its first query.
    joined: Option<(Neighbours, usize)>,
    /// Where that ends. Once so many are answered, the others may be joined.
    next_join: usize,
}

impl Rounds {
    pub fn new(queries: Vec<u64>, limit: usize, total: u64) -> Self {
        Self {
            queries,
            done: 0,
            progress: (0, total),
            stats: Stats::of_tables(),
            limit,
            batch_size: MAX_BATCH,
            asker: None,
            query_positions: None,
            joined: None,
            next_join: 0,
        }
    }

    /// Has the first answers come soon: batches start small, and no join comes before them.
    pub fn start_small(&mut self, plan: Plan) {
        self.batch_size = FIRST_BATCH;
        self.next_join = if plan == Plan::Join { 0 } else { 8 * FIRST_BATCH };
    }

    /// Goes on with other `queries`, once all are answered.
    pub fn refill(&mut self, queries: Vec<u64>) {
        if self.done > 0 {
            self.progress.0 += std::mem::take(&mut self.done) as u64;
            self.next_join = 0;
        }
        self.queries = queries;
        self.query_positions = None;
        self.joined = None;
    }

    /// Answers them all.
    pub fn run<E: From<Error>>(
        query: &Runner,
        words: Vec<u64>,
        limit: usize,
        take: Take<E>,
    ) -> Result<Stats, E> {
        let count = words.len() / query.snapshot.width().words();
        let mut rounds = Self::new(words, limit, count as u64);
        query.chosen()?;
        while rounds.done < count {
            rounds.step(query, take)?;
        }
        Ok(rounds.stats)
    }

    /// Answers the next queries, at least one.
    pub fn step<E: From<Error>>(&mut self, query: &Runner, take: Take<E>) -> Result<(), E> {
        query.vouched(|| self.answer_next(query, take))
    }

    fn answer_next<E: From<Error>>(&mut self, query: &Runner, take: Take<E>) -> Result<(), E> {
        let words = query.snapshot.width().words();
        let room = query.snapshot.options().memory_for_results() / size_of::<RawHit>();
        if self.done >= self.next_join {
            self.join(query, room)?;
        }
        let end = self.queries.len() / words;
        let end = if self.joined.is_some() { self.next_join.min(end) } else { end };
        let parts = loop {
            let count = self.batch_size.min(end - self.done);
            let queries = &self.queries[self.done * words..][..count * words];
            match unless_overfull(self.search(query, queries, room))? {
                Some(parts) => break parts,
                None if count == 1 => return self.scan_next(query, take),
                None => self.batch_size = count.div_ceil(8),
            }
        };
        let held: usize = parts.iter().map(|(hits, _)| hits.len()).sum();
        if held < room / 16 {
            self.batch_size = MAX_BATCH.min(4 * self.batch_size);
        }
        for (hits, counts) in &parts {
            let mut rest = hits.as_slice();
            for &(count, stats) in counts {
                take(self.done, Found::Listed(rest.split_off(..count).unwrap_or_default()))?;
                self.finish_query(stats);
            }
        }
        Ok(())
    }

    fn batch<'a>(&self, queries: &'a [u64], most_held: usize) -> Batch<'a> {
        Batch { queries, limit: self.limit, most_held, asker: self.asker }
    }

    fn meter<'q>(&self, query: &'q Runner) -> Meter<'q> {
        query.meter(self.progress.1).starting_at(self.progress.0 + self.done as u64)
    }

    fn join(&mut self, query: &Runner, room: usize) -> Result<()> {
        self.joined = None;
        // The entries can be joined with themselves only if all of them ask.
        let query_positions = self.query_positions.take();
        let first = if query_positions.is_some() { 0 } else { self.done };
        let batch = self.batch(&self.queries[first * query.snapshot.width().words()..], room);
        let hit_memory = query.join_options().memory / 5 * 2;
        let joined =
            query.join_batch(batch, query_positions.as_deref(), hit_memory, &self.meter(query))?;
        self.next_join = joined.as_ref().map_or(usize::MAX, |joined| first + joined.len());
        // One that had room only for queries that are answered already is of no use.
        self.joined = joined.filter(|_| self.next_join > self.done).map(|joined| (joined, first));
        Ok(())
    }

    fn search(&self, query: &Runner, queries: &[u64], room: usize) -> Result<Vec<Part>, Stop> {
        let held = AtomicUsize::new(0);
        let collect = |part: &mut Part, hits: &[RawHit], stats| {
            if held.fetch_add(hits.len(), Ordering::Relaxed) + hits.len() > room {
                return Err(Stop::Overfull);
            }
            part.0.extend(hits);
            part.1.push((hits.len(), stats));
            Ok(())
        };
        let joined = self.joined.as_ref().map(|(joined, first)| (joined, self.done - first));
        query.run_batch(
            self.batch(queries, room),
            joined,
            &self.meter(query),
            Part::default,
            collect,
        )
    }

    fn scan_next<E: From<Error>>(&mut self, query: &Runner, take: Take<E>) -> Result<(), E> {
        let chosen = Chosen { asker: self.asker, ..query.chosen()? };
        let (words, meter) = (query.snapshot.width().words(), self.meter(query));
        let fingerprint = &self.queries[self.done * words..][..words];
        let radius = query.bounded_radius();
        let compared = std::cell::Cell::new(0);
        let scan = |push: Push| {
            let counts = chosen
                .targets()
                .map(|one| scan_one(one, chosen.kernel, fingerprint, radius, &meter, &mut *push));
            counts.sum::<Result<_>>().map(|count| compared.set(count))
        };
        take(self.done, Found::Scanned(&scan))?;
        meter.advance(1)?;
        self.finish_query(Stats { plan: Plan::Scan, probes: 0, candidates: compared.get() });
        Ok(())
    }

    fn finish_query(&mut self, stats: Stats) {
        self.done += 1;
        self.stats.probes += stats.probes;
        self.stats.candidates += stats.candidates;
        if stats.plan != Plan::Tables && self.stats.plan != Plan::Join {
            self.stats.plan = stats.plan;
        }
    }
}
