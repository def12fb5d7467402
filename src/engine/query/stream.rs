//! Hits in their order, within the memory budget however many there are.
//!
//! Queries run in the largest batches whose hits fit. One whose own hits do not is a scan into an
//! external sort.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::builder::AnyQuery;
use crate::engine::ids::{self, Namer};
use crate::search::scan_one;
use crate::spill::RankedIds;
use crate::work::progress::Meter;
use crate::{AnyId, Error, Hit, IdKind, IdRef, Plan, Result, Stats};

/// Enough queries to share their probes.
pub(super) const MAX_BATCH: usize = 1 << 15;
/// So many text ids are small enough to sort as they are, whatever their length.
const FEW_TEXTS: usize = 256;

/// Some queries, on their way through batches.
pub(super) struct Stream {
    /// The words of all, and where they are stored entries their positions.
    pub queries: Vec<u64>,
    pub positions: Vec<u64>,
    /// How many have been answered.
    pub done: usize,
    /// For the meter: the queries before these, and those in all.
    pub progress: (u64, u64),
    batch_size: usize,
    stats: Stats,
}

type Visit<'v, E> = &'v mut dyn FnMut(usize, Hit<AnyId>) -> Result<(), E>;
/// One thread's hits on positions, and how many of them each query has.
type Part = (Vec<Hit>, Vec<(usize, Stats)>);

impl AnyQuery<'_> {
    /// Shows `visit` the hits of [`near_each`](Self::near_each) in turn, each with its query's
    /// position. It stays within the memory budget however many there are. Returns what the
    /// searches did between them.
    ///
    /// ```
    /// # use hamdex::{AnyIndex, IdKind, Options, Width};
    /// # let index = AnyIndex::temporary(std::env::temp_dir(), Width::new(32)?, IdKind::Number, &Options::new())?;
    /// index.insert(7, &[0, 0, 0, 1])?;
    /// index.snapshot()?.query().radius(3).stream(&[0; 4], |query, hit| {
    ///     println!("{query} {} {}", hit.id, hit.distance);
    ///     Ok::<(), hamdex::Error>(())
    /// })?;
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn stream<E: From<Error>>(
        &self,
        fingerprints: &[u8],
        mut visit: impl FnMut(usize, Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Stats, E> {
        let width = self.snapshot.width();
        let count = fingerprints.len() / width.bytes();
        let mut stream = Stream::new(width.words_of_all(fingerprints)?, Vec::new(), count as u64);
        while stream.done < count {
            stream.step(self, &mut visit)?;
        }
        Ok(stream.stats)
    }

    /// [`stream`](Self::stream) for [`near_id`](Self::near_id); `None` if the id is absent.
    pub fn stream_id<'i, E: From<Error>>(
        &self,
        id: impl Into<IdRef<'i>>,
        mut visit: impl FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Option<Stats>, E> {
        let mut words = vec![0; self.snapshot.width().words()];
        let Some(own) = self.snapshot.find(id.into(), &mut words)? else { return Ok(None) };
        let mut stream = Stream::new(words, vec![own], 1);
        stream.step(self, &mut |_, hit| visit(hit))?;
        Ok(Some(stream.stats))
    }
}

impl Stream {
    pub fn new(queries: Vec<u64>, positions: Vec<u64>, total: u64) -> Self {
        let stats = Stats::of_tables();
        Self { queries, positions, done: 0, progress: (0, total), batch_size: MAX_BATCH, stats }
    }

    /// Answers the next queries, at least one.
    pub fn step<E: From<Error>>(&mut self, query: &AnyQuery, visit: Visit<E>) -> Result<(), E> {
        let words = query.snapshot.width().words();
        let room = query.snapshot.options().memory_for_results() / size_of::<Hit>();
        let parts = loop {
            let count = self.batch_size.min(self.queries.len() / words - self.done);
            let queries = &self.queries[self.done * words..][..count * words];
            match Error::unless_overfull(self.search(query, queries, room))? {
                Some(parts) => break parts,
                None if count == 1 => return self.scan_next(query, visit),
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
                self.pass_on(query, rest.split_off(..count).unwrap_or_default(), visit)?;
                self.finish_query(stats);
            }
        }
        Ok(())
    }

    fn meter<'q>(&self, query: &'q AnyQuery) -> Meter<'q> {
        query.meter(self.progress.1).starting_at(self.progress.0 + self.done as u64)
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
        let limit = query.k.saturating_add(usize::from(!self.positions.is_empty()));
        query.run_batch(queries, (limit, room), &self.meter(query), Part::default, collect)
    }

    /// Names the next query's hits, which are in the order of their positions.
    fn pass_on<E: From<Error>>(
        &self,
        query: &AnyQuery,
        hits: &[Hit],
        visit: Visit<E>,
    ) -> Result<(), E> {
        let (members, own) = (query.snapshot.members()?, self.positions.get(self.done));
        let (mut others, mut namer) =
            (hits.iter().copied().filter(|hit| Some(&hit.id) != own), Namer::new(members));
        if members.len() == 1 {
            others.take(query.k).try_for_each(|hit| visit(self.done, namer.name(hit)?))
        } else if hits.len() <= FEW_TEXTS || query.snapshot.state.header().ids == IdKind::Number {
            let named = namer.name_hits(others.collect(), query.k)?;
            named.into_iter().try_for_each(|hit| visit(self.done, hit))
        } else {
            self.sort(query, |push| others.try_for_each(push), visit)
        }
    }

    fn scan_next<E: From<Error>>(&mut self, query: &AnyQuery, visit: Visit<E>) -> Result<(), E> {
        let (chosen, words) = (query.chosen()?, query.snapshot.width().words());
        let radius = ids::goal(chosen.members, query.k, query.radius).radius;
        let (own, meter) =
            ((&self.queries[self.done * words..][..words], radius), self.meter(query));
        let scan = |push: &mut dyn FnMut(Hit) -> Result<()>| {
            chosen.targets().map(|one| scan_one(one, chosen.kernel, own, &meter, &mut *push)).sum()
        };
        let candidates = self.sort(query, scan, visit)?;
        meter.advance(1)?;
        self.finish_query(Stats { plan: Plan::Scan, probes: 0, candidates });
        Ok(())
    }

    /// Passes on the first `k` of the hits that `find` pushes.
    fn sort<T, E: From<Error>>(
        &self,
        query: &AnyQuery,
        find: impl FnOnce(&mut dyn FnMut(Hit) -> Result<()>) -> Result<T>,
        visit: Visit<E>,
    ) -> Result<T, E> {
        let mut sorted = RankedIds::new(query.snapshot.options().memory_for_results());
        let mut namer = Namer::new(query.snapshot.members()?);
        let found = find(&mut |hit| match self.positions.get(self.done) == Some(&hit.id) {
            true => Ok(()),
            false => sorted.push(hit.distance.into(), namer.id_at(hit.id)?),
        })?;
        sorted.drain(query.k, |distance, id| {
            visit(self.done, Hit { distance: distance as u32, id })
        })?;
        Ok(found)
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
