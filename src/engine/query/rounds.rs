//! Takes queries through the largest batches whose hits fit the memory budget. One whose own hits do
//! not is a scan.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::builder::AnyQuery;
use crate::search::scan_one;
use crate::{Error, Hit, Plan, Result, Stats};

/// Enough queries to share their probes.
pub(super) const MAX_BATCH: usize = 1 << 15;

type Push<'p> = &'p mut dyn FnMut(Hit) -> Result<()>;
/// Gets each query's number and hits.
type Take<'t, E> = &'t mut dyn FnMut(usize, Found) -> Result<(), E>;
/// One thread's hits, and how many of them each query has.
type Part = (Vec<Hit>, Vec<(usize, Stats)>);

/// One query's hits on positions.
#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    /// In order.
    Listed(&'a [Hit]),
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

pub(super) struct Rounds {
    /// The words of all.
    pub queries: Vec<u64>,
    /// How many have been answered.
    pub done: usize,
    /// For the meter: the queries before these, and those in all.
    pub progress: (u64, u64),
    pub stats: Stats,
    limit: usize,
    batch_size: usize,
}

impl Rounds {
    pub fn new(queries: Vec<u64>, limit: usize, total: u64) -> Self {
        let stats = Stats::of_tables();
        Self { queries, done: 0, progress: (0, total), stats, limit, batch_size: MAX_BATCH }
    }

    /// Answers them all.
    pub fn run<E: From<Error>>(
        query: &AnyQuery,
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
    pub fn step<E: From<Error>>(&mut self, query: &AnyQuery, take: Take<E>) -> Result<(), E> {
        query.vouched(|| self.answer_next(query, take))
    }

    fn answer_next<E: From<Error>>(&mut self, query: &AnyQuery, take: Take<E>) -> Result<(), E> {
        let words = query.snapshot.width().words();
        let room = query.snapshot.options().memory_for_results() / size_of::<Hit>();
        let parts = loop {
            let count = self.batch_size.min(self.queries.len() / words - self.done);
            let queries = &self.queries[self.done * words..][..count * words];
            match Error::unless_overfull(self.search(query, queries, room))? {
                Some(parts) => break parts,
                None if count == 1 => return self.scan_next(query, take),
                None => self.batch_size = count.div_ceil(8),
            }
        };
        let held: usize = parts.iter().map(|(hits, _)| hits.len()).sum();
        if held < room / 16 {
            self.batch_size = MAX_BATCH.min(2 * self.batch_size);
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

    fn search(&self, query: &AnyQuery, queries: &[u64], room: usize) -> Result<Vec<Part>> {
        let held = AtomicUsize::new(0);
        let collect = |part: &mut Part, hits: &[Hit], stats| {
            if held.fetch_add(hits.len(), Ordering::Relaxed) + hits.len() > room {
                return Err(Error::overfull());
            }
            part.0.extend(hits);
            part.1.push((hits.len(), stats));
            Ok(())
        };
        let meter = query.meter(self.progress.1).starting_at(self.progress.0 + self.done as u64);
        query.run_batch(queries, (self.limit, room), &meter, Part::default, collect)
    }

    fn scan_next<E: From<Error>>(&mut self, query: &AnyQuery, take: Take<E>) -> Result<(), E> {
        let (chosen, width, compared) =
            (query.chosen()?, query.snapshot.width(), std::cell::Cell::new(0));
        let meter = query.meter(self.progress.1).starting_at(self.progress.0 + self.done as u64);
        let own = (
            &self.queries[self.done * width.words()..][..width.words()],
            query.radius.min(width.bits()),
        );
        let scan = |push: Push| {
            let counts =
                chosen.targets().map(|one| scan_one(one, chosen.kernel, own, &meter, &mut *push));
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
        if stats.plan == Plan::Scan {
            self.stats.plan = Plan::Scan;
        }
    }
}
