//! Any number of queries within the memory budget.
//!
//! They run in rounds: the largest batches whose hits fit. A query whose own hits do not is a scan.
//! Where it pays, a join has found most hits beforehand.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::batch::{BatchRequest, JoinedHits};
use super::runner::Runner;
use crate::search::{Neighbours, Position, RawHit, Stop, scan_one, unless_overfull};
use crate::support::progress::Meter;
use crate::{Error, Plan, Result, Stats};

/// So many queries are enough to share their probes.
const MAX_BATCH: usize = 1 << 15;
/// The size of the first batch, where the first answers are to come soon.
const FIRST_BATCH: usize = 16;

/// Takes hits one at a time.
pub type PushHit<'p> = &'p mut dyn FnMut(RawHit) -> Result<()>;
/// Takes a query's number and its hits.
type TakeFound<'t, E> = &'t mut dyn FnMut(usize, Found) -> Result<(), E>;

/// One query's hits on positions.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    /// The hits in order.
    Listed(&'a [RawHit]),
    /// They are too many to hold, so this finds them, in no order.
    Scanned(&'a dyn Fn(PushHit) -> Result<()>),
}

impl Found<'_> {
    pub fn for_each(self, push: PushHit) -> Result<()> {
        match self {
            Self::Listed(hits) => hits.iter().copied().try_for_each(push),
            Self::Scanned(scan) => scan(push),
        }
    }
}

/// What one thread has found for its share of a round.
#[derive(Default)]
struct ShareHits {
    /// The hits of each query in turn.
    hits: Vec<RawHit>,
    queries: Vec<QueryOutcome>,
}

struct QueryOutcome {
    hit_count: usize,
    stats: Stats,
}

/// What a join has found for the queries from `start` on.
struct Join {
    neighbours: Neighbours,
    start: usize,
}

impl Join {
    /// The number of the first query that it had no room for.
    fn end(&self) -> usize {
        self.start + self.neighbours.len()
    }
}

/// A list of queries, and how far they have been answered.
pub struct Rounds {
    /// The words of all.
    queries: Vec<u64>,
    /// How many of them have been answered.
    done: usize,
    /// For the meter, how many were answered before the latest refill.
    done_earlier: u64,
    /// For the meter, how many there are in all refills.
    total: u64,
    /// What all searches so far have done.
    stats: Stats,
    /// The hits that each query wants.
    limit: usize,
    batch_size: usize,
    /// See [`BatchRequest::asker`].
    asker: Option<Position>,
    /// See [`QueryBatch::query_positions`](crate::search::QueryBatch::query_positions).
    query_positions: Option<Vec<Position>>,
    /// The latest join, if it has answers for the next queries.
    join: Option<Join>,
    /// A join of the remaining queries is tried once so many are answered.
    join_due_at: usize,
}

impl Rounds {
    /// It has no queries yet. The meter counts up to `total`.
    pub fn new(limit: usize, total: u64) -> Self {
        Self {
            queries: Vec::new(),
            done: 0,
            done_earlier: 0,
            total,
            stats: Stats::of_tables(),
            limit,
            batch_size: MAX_BATCH,
            asker: None,
            query_positions: None,
            join: None,
            join_due_at: 0,
        }
    }

    /// Answers all `queries` in turn, and returns what the searches did between them.
    pub fn run<E: From<Error>>(
        runner: &Runner,
        queries: Vec<u64>,
        limit: usize,
        take: TakeFound<E>,
    ) -> Result<Stats, E> {
        let count = queries.len() / runner.words();
        let mut rounds = Self::new(limit, count as u64);
        rounds.refill(queries, None);
        // A bad condition is an error even where there are no queries.
        runner.filtered()?;
        while rounds.done < count {
            rounds.step(runner, take)?;
        }
        Ok(rounds.stats)
    }

    /// Has the first answers come soon: batches start small, and no join comes before them.
    pub fn start_small(&mut self, plan: Plan) {
        self.batch_size = FIRST_BATCH;
        self.join_due_at = if plan == Plan::Join { 0 } else { 8 * FIRST_BATCH };
    }

    /// Says that all queries are fingerprints of this entry, which is then no hit.
    pub fn set_asker(&mut self, asker: Position) {
        self.asker = Some(asker);
    }

    /// Goes on with other `queries`, once all are answered. They have `positions` if they are all the
    /// entries of the index.
    pub fn refill(&mut self, queries: Vec<u64>, positions: Option<Vec<Position>>) {
        if self.done > 0 {
            self.done_earlier += self.done as u64;
            self.done = 0;
            self.join_due_at = 0;
        }
        self.queries = queries;
        self.query_positions = positions;
        self.join = None;
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Answers the next queries, at least one.
    pub fn step<E: From<Error>>(&mut self, runner: &Runner, take: TakeFound<E>) -> Result<(), E> {
        runner.vouched(|| self.answer_next(runner, take))
    }

    fn answer_next<E: From<Error>>(
        &mut self,
        runner: &Runner,
        take: TakeFound<E>,
    ) -> Result<(), E> {
        let most_held = runner.memory_for_results() / size_of::<RawHit>();
        if self.done >= self.join_due_at {
            self.try_join(runner, most_held)?;
        }
        let Some(shares) = self.search_what_fits(runner, most_held)? else {
            return self.scan_next(runner, take);
        };

        for share in &shares {
            let mut start = 0;
            for &QueryOutcome { hit_count, stats } in &share.queries {
                take(self.done, Found::Listed(&share.hits[start..][..hit_count]))?;
                start += hit_count;
                self.finish_query(stats);
            }
        }
        Ok(())
    }

    /// Joins as many of the remaining queries as pays and has room.
    fn try_join(&mut self, runner: &Runner, most_held: usize) -> Result<()> {
        // The earlier join's memory is needed for this one.
        self.join = None;
        // The entries can be joined with themselves only if all of them ask.
        let positions = self.query_positions.take();
        let start = if positions.is_some() { 0 } else { self.done };
        let batch = self.batch(&self.queries[start * runner.words()..], most_held);
        let hit_memory = Some(runner.join_options().memory / 5 * 2);
        let meter = self.meter(runner);

        match runner.join_batch(batch, positions.as_deref(), hit_memory, &meter)? {
            Some(neighbours) => {
                let join = Join { neighbours, start };
                self.join_due_at = join.end();
                // One that had room only for queries that are answered already is of no use.
                self.join = (join.end() > self.done).then_some(join);
            }
            None => self.join_due_at = usize::MAX,
        }
        Ok(())
    }

    /// Searches the next batch, which shrinks until its hits fit. Returns `None` if not even those of
    /// one query do.
    fn search_what_fits(
        &mut self,
        runner: &Runner,
        most_held: usize,
    ) -> Result<Option<Vec<ShareHits>>> {
        let words = runner.words();
        let mut end = self.queries.len() / words;
        if let Some(join) = &self.join {
            end = end.min(join.end());
        }

        let shares = loop {
            let count = self.batch_size.min(end - self.done);
            let queries = &self.queries[self.done * words..][..count * words];
            match unless_overfull(self.search(runner, queries, most_held))? {
                Some(shares) => break shares,
                None if count == 1 => return Ok(None),
                None => self.batch_size = count.div_ceil(8),
            }
        };

        let held: usize = shares.iter().map(|share| share.hits.len()).sum();
        if held < most_held / 16 {
            self.batch_size = MAX_BATCH.min(4 * self.batch_size);
        }
        Ok(Some(shares))
    }

    /// Searches one batch, which is overfull if it has more than `most_held` hits.
    fn search(
        &self,
        runner: &Runner,
        queries: &[u64],
        most_held: usize,
    ) -> Result<Vec<ShareHits>, Stop> {
        let held = AtomicUsize::new(0);
        let collect = |share: &mut ShareHits, hits: &[RawHit], stats| {
            if held.fetch_add(hits.len(), Ordering::Relaxed) + hits.len() > most_held {
                return Err(Stop::Overfull);
            }
            share.hits.extend(hits);
            share.queries.push(QueryOutcome { hit_count: hits.len(), stats });
            Ok(())
        };
        let joined = self.join.as_ref().map(|join| JoinedHits {
            neighbours: &join.neighbours,
            first_query: self.done - join.start,
        });
        let batch = self.batch(queries, most_held);
        runner.run_batch(batch, joined, &self.meter(runner), ShareHits::default, collect)
    }

    /// Answers the next query by a scan, which holds no hits.
    fn scan_next<E: From<Error>>(&mut self, runner: &Runner, take: TakeFound<E>) -> Result<(), E> {
        let filtered = runner.filtered()?.without(self.asker);
        let query = &self.queries[self.done * runner.words()..][..runner.words()];
        let kernel = runner.reader.strategy.kernel;
        let radius = runner.bounded_radius();
        let meter = self.meter(runner);

        let compared = Cell::new(0);
        let scan = |push: PushHit| {
            let mut count = 0;
            for target in filtered.targets() {
                count += scan_one(target, kernel, query, radius, &meter, &mut *push)?;
            }
            compared.set(count);
            Ok(())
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
        // The plan of them all is the join if any took that, else the scan if any took that.
        if stats.plan != Plan::Tables && self.stats.plan != Plan::Join {
            self.stats.plan = stats.plan;
        }
    }

    fn batch<'a>(&self, queries: &'a [u64], most_held: usize) -> BatchRequest<'a> {
        BatchRequest { queries, limit: self.limit, most_held, asker: self.asker }
    }

    fn meter<'q>(&self, runner: &'q Runner) -> Meter<'q> {
        runner.meter(self.total).starting_at(self.done_earlier + self.done as u64)
    }
}
