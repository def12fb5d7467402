//! Widens a batch of queries step by step; a single query is a batch of one.
//!
//! Step `s` gives table `s % tables` one more error and probes the prefixes that this adds.
//! After it, everything within distance `s` is known.

use super::batch::{Batch, MAX_SEARCHES, Phase, Search, Searcher, Stats};
use super::hits::{Hit, HitPool};
use super::planner::{Plan, SPECULATION};
use super::probe::{Probe, Prober};
use super::scan::scan;
use crate::Result;
use crate::fingerprint::ring::{choose, masks};
use crate::kernel::Pattern;
use crate::tables::Bucket;

/// Probes that are queued at a time.
const QUEUE: usize = 1 << 10;
/// Searches that stay in the CPU's first cache, and are enough to overlap their probes.
const FEW_SEARCHES: usize = 200;
/// Probes that are ordered by prefix at a time.
const TILE: f64 = 8192.0;

impl Searcher<'_> {
    /// The hits of one query, in order.
    #[inline]
    pub fn answer(self, query: &[u64]) -> Result<(Vec<Hit>, Stats)> {
        let mut searches = [Search::new(query, self.goal)];
        let pool = self.run(&mut searches)?;
        Ok((pool.into_hits(searches[0].hits), searches[0].stats))
    }

    /// Shows `visit` the hits of each query in turn. Their words lie one after another.
    pub fn answer_each(
        self,
        queries: &[u64],
        mut visit: impl FnMut(&[Hit], Stats) -> Result<()>,
    ) -> Result<()> {
        let (words, mut searches) = (self.reader.ring().width().words(), Vec::new());
        let shares_nothing =
            self.probes_once_a_table() && !self.is_worth_ordering(queries.len() / words, 0, 0);
        let together = if shares_nothing { FEW_SEARCHES } else { MAX_SEARCHES };
        for queries in queries.chunks(together * words) {
            searches.clear();
            searches.extend(queries.chunks_exact(words).map(|query| Search::new(query, self.goal)));
            let mut pool = self.run(&mut searches)?;
            searches.iter().try_for_each(|search| visit(pool.get(search.hits), search.stats))?;
        }
        Ok(())
    }

    /// Whether each query looks in its own bucket of some tables, and no more.
    fn probes_once_a_table(self) -> bool {
        self.planner.reach().is_some_and(|reach| self.goal.radius <= reach)
            && (self.goal.radius as usize) < self.reader.ring().tables()
            && !self.is_limited()
    }

    /// Whether so many searches do better to take a step in the order of the prefixes. Probes of the
    /// file gain from that long before they share buckets, since they share its branch pages.
    fn is_worth_ordering(self, searches: usize, table: usize, errors: u32) -> bool {
        let bits = self.reader.prefix_bits(table);
        let least = if self.reader.coldness().of_buckets() > 0.0 { 1.0 / 64.0 } else { 2.0 };
        searches > 1 && searches as f64 * choose(bits, errors) >= least * f64::from(bits).exp2()
    }

    fn run(self, searches: &mut [Search]) -> Result<HitPool> {
        let (goal, is_limited) = (self.goal, self.is_limited());
        let mut batch = Batch { searches, pool: HitPool::default() };
        // With a radius that is nearly sure to hold enough, few candidates survive from the start.
        if is_limited
            && let Some(guess) = self.planner.guess(goal.limit).filter(|&guess| guess < goal.radius)
        {
            batch.searches.iter_mut().for_each(|search| search.cap(guess));
            self.widen(&mut batch)?;
            batch.searches.iter_mut().for_each(|search| search.retry_if_capped(goal));
        }
        for search in batch.searches.iter_mut().filter(|search| search.phase == Phase::Probing) {
            match self.planner.reach() {
                Some(reach) if goal.radius <= reach => {}
                Some(reach) if is_limited => search.cap(reach),
                _ => search.phase = Phase::NeedsScan,
            }
        }
        self.widen(&mut batch)?;
        let done = batch.searches.iter().filter(|search| search.phase != Phase::NeedsScan).count();
        self.meter.advance(done)?;
        if done < batch.searches.len() {
            scan(self, &mut batch)?;
        }
        batch.searches.iter_mut().for_each(|search| search.finish(goal, &mut batch.pool));
        Ok(batch.pool)
    }

    #[inline]
    fn is_limited(self) -> bool {
        (self.goal.limit as u64) < self.reader.entries()
    }

    /// Steps until every search is done or needs a scan.
    fn widen(self, batch: &mut Batch) -> Result<()> {
        let mut prober = Prober::new(self);
        let mut queue = Vec::with_capacity(32);
        let (mut step, mut table, mut errors) = (0, 0, 0);
        while let active @ 1.. = self.review(batch, step, table, errors) {
            let bits = self.reader.prefix_bits(table);
            if self.is_worth_ordering(active, table, errors) {
                self.probe_by_prefix(&mut prober, batch, table, errors)?;
            } else {
                for label in 0..batch.searches.len() {
                    let Some(own) = self.aim(&batch.searches[label], label, table, errors) else {
                        continue;
                    };
                    match errors {
                        0 => queue.push(own),
                        _ => queue.extend(
                            masks(bits, errors)
                                .map(|mask| Probe { prefix: own.prefix ^ mask, ..own }),
                        ),
                    }
                    if queue.len() >= QUEUE {
                        prober.run(&mut queue, batch)?;
                    }
                }
            }
            // Without a limit no step depends on the last, so their memory accesses can overlap.
            if self.is_limited() || step == self.goal.radius {
                prober.run(&mut queue, batch)?;
            }
            (step, table) = (step + 1, table + 1);
            if table == self.reader.ring().tables() {
                (table, errors) = (0, errors + 1);
            }
        }
        Ok(())
    }

    /// Retires the searches that have no use for `step`, and counts the others.
    fn review(self, batch: &mut Batch, step: u32, table: usize, errors: u32) -> usize {
        let mut active = 0;
        for search in batch.searches.iter_mut().filter(|search| search.phase == Phase::Probing) {
            search.trim(self.goal, &mut batch.pool);
            let is_too_dear = || {
                let next = self.planner.step_cost(self.reader, table, errors);
                self.planner.plan == Plan::Auto
                    && search.spent + next > SPECULATION * self.planner.scan_cost
            };
            if search.is_capped && (step > search.radius || is_too_dear()) {
                search.phase = Phase::NeedsScan;
            } else if step > search.radius {
                search.phase = Phase::Done;
            } else {
                active += 1;
            }
        }
        active
    }

    /// The probe of a search's own bucket, as a pattern for those that are `errors` bits from it.
    #[inline]
    fn aim(self, search: &Search, label: usize, table: usize, errors: u32) -> Option<Probe> {
        (search.phase == Phase::Probing).then(|| {
            let (key, bits) =
                (self.reader.ring().key(search.query, table), self.reader.prefix_bits(table));
            let pattern = self.planner.budgets(search.radius, table).pattern(
                Bucket::tag(key, bits),
                errors,
                label,
            );
            Probe { table: table as u32, prefix: (key >> (64 - bits)) as u32, pattern }
        })
    }

    /// One step of a large batch as an ordered pass, in which each bucket serves all that want it.
    /// The table is taken in tiles, so that the probes never have to be held all at once.
    fn probe_by_prefix(
        self,
        prober: &mut Prober,
        batch: &mut Batch,
        table: usize,
        errors: u32,
    ) -> Result<()> {
        let searches = &mut *batch.searches;
        let bits = self.reader.prefix_bits(table);
        let aim = |(label, search)| self.aim(search, label, table, errors);
        let mut aims: Vec<Probe> = searches.iter().enumerate().filter_map(aim).collect();
        let probes = aims.len() as f64 * choose(bits, errors);
        let low_bits = bits.saturating_sub((probes / TILE).log2().ceil() as u32).min(8);
        let low_masks: Vec<Vec<u32>> =
            (0..=errors).map(|ones| masks(low_bits, ones).collect()).collect();
        let cost = self.planner.step_cost(self.reader, table, errors);
        aims.iter().for_each(|aim| searches[usize::from(aim.pattern.label)].spent += cost);
        aims.sort_unstable_by_key(|aim| aim.prefix);
        let by_tile: Vec<_> =
            aims.chunk_by(|a, b| a.prefix >> low_bits == b.prefix >> low_bits).collect();

        let bound = |search: &Search| (self.reader.ring().key(search.query, table), search.radius);
        let bounds: Vec<_> = searches.iter().map(bound).collect();

        let mut wanting: Vec<Vec<Pattern>> = vec![Vec::new(); 1 << low_bits];
        for tile in 0..1u32 << (bits - low_bits) {
            for aims in &by_tile {
                let Some(left) =
                    errors.checked_sub((aims[0].prefix >> low_bits ^ tile).count_ones())
                else {
                    continue;
                };
                for mask in &low_masks[left as usize] {
                    for aim in *aims {
                        wanting[((aim.prefix ^ mask) & ((1 << low_bits) - 1)) as usize]
                            .push(aim.pattern);
                    }
                }
            }
            prober.serve((table, tile << low_bits), &mut wanting, &bounds, batch)?;
        }
        Ok(())
    }
}
