//! Widens a batch of queries step by step; a single query is a batch of one.
//!
//! Step `s` gives table `s % tables` one more error and probes the prefixes that this adds.
//! After it, everything within distance `s` is known.

use super::batch::{Batch, Phase, Search, Searcher};
use super::planner::{Plan, SPECULATION};
use super::probe::Prober;
use super::scan::scan;
use crate::Result;
use crate::fingerprint::ring::{choose, masks};
use crate::kernel::Pattern;

/// Probes that are queued at a time.
const QUEUE: usize = 1 << 10;
/// Probes that are ordered by prefix at a time.
const TILE: f64 = 8192.0;

/// A table, and the errors in its prefixes.
type Step = (usize, u32);

impl Searcher<'_> {
    /// Whether each of so many queries looks in its own bucket of some tables, and few in the same.
    pub fn shares_nothing(self, searches: usize) -> bool {
        self.planner.reaches(self.goal.radius)
            && (self.goal.radius as usize) < self.target.segment.tables.len()
            && !self.goal.is_limited()
            && !self.is_worth_ordering(searches, 0, 0)
    }

    fn prefix_bits(self, table: usize) -> u32 {
        self.target.segment.tables[table].layout.prefix_bits
    }

    /// Whether so many searches do better to take a step in the order of the prefixes.
    fn is_worth_ordering(self, searches: usize, table: usize, errors: u32) -> bool {
        let bits = self.prefix_bits(table);
        searches > 1 && searches as f64 * choose(bits, errors) >= f64::from(2 << bits)
    }

    /// Takes a batch through this segment.
    pub fn run(self, batch: &mut Batch) -> Result<()> {
        let goal = self.goal;
        batch.searches.iter_mut().for_each(Search::start);
        // With a radius that is nearly sure to hold enough, few candidates survive from the start.
        if goal.is_limited()
            && let Some(guess) = self.planner.guess(goal.limit)
        {
            for search in batch.searches.iter_mut() {
                search.cap(guess.min(search.bound));
                search.is_capped = guess < search.bound;
            }
            self.widen(batch)?;
            batch.searches.iter_mut().filter(|search| search.is_capped).for_each(Search::start);
        }
        let mut is_any_probing = false;
        for search in batch.searches.iter_mut().filter(|search| search.phase == Phase::Probing) {
            match self.planner.reach {
                Some(reach) if search.bound <= reach => {}
                // Once other segments have given enough, the bound is not likely to shrink much.
                Some(reach) if goal.is_limited() && search.found.len < goal.limit => {
                    search.cap(reach)
                }
                _ => search.phase = Phase::NeedsScan,
            }
            is_any_probing |= search.phase == Phase::Probing;
        }
        if is_any_probing {
            self.widen(batch)?;
        }
        let done = batch.searches.iter().filter(|search| search.phase != Phase::NeedsScan).count();
        self.count_answered(done)?;
        if done < batch.searches.len() {
            scan(self, batch)?;
        }
        batch.searches.iter_mut().for_each(|search| search.end_segment(goal, &mut batch.pool));
        Ok(())
    }

    /// Steps until every search is done or needs a scan.
    fn widen(self, batch: &mut Batch) -> Result<()> {
        let mut prober = Prober::new(self);
        let (mut step, mut table, mut errors) = (0, 0, 0);
        while let active @ 1.. = self.review(batch, step, table, errors) {
            if self.is_worth_ordering(active, table, errors) {
                self.pass(&mut prober, batch, (table, errors))?;
            } else {
                for label in 0..batch.searches.len() {
                    let aim = self.aim(&batch.searches[label], label, (table, errors));
                    let Some((prefix, pattern)) = aim else { continue };
                    match errors {
                        0 => prober.enqueue(table, prefix, pattern),
                        _ => masks(self.prefix_bits(table), errors)
                            .for_each(|mask| prober.enqueue(table, prefix ^ mask, pattern)),
                    }
                    if prober.queue.len() >= QUEUE {
                        prober.run(batch)?;
                    }
                }
            }
            // Without a limit no step depends on the last, so their memory accesses can overlap.
            if self.goal.is_limited() || step == self.goal.radius {
                prober.run(batch)?;
            }
            (step, table) = (step + 1, table + 1);
            if table == self.target.segment.tables.len() {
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
                let next = self.planner.step_cost(self.target.segment, table, errors);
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

    /// A search's own prefix, and its pattern for the buckets that are `errors` bits from that.
    fn aim(self, search: &Search, label: usize, (table, errors): Step) -> Option<(u32, Pattern)> {
        let segment = Some(self.target.segment).filter(|_| search.phase == Phase::Probing)?;
        let (key, layout) = (segment.ring.key(search.query, table), segment.tables[table].layout);
        let budgets = self.planner.budgets(search.radius, table);
        Some((layout.prefix(key), budgets.pattern(layout.tag(key), errors, label)))
    }

    /// One step of a large batch as an ordered pass, in which each bucket serves all that want it.
    /// The table is taken in tiles, so that the probes never have to be held all at once.
    fn pass(self, prober: &mut Prober, batch: &mut Batch, step: Step) -> Result<()> {
        let (searches, (table, errors)) = (&mut *batch.searches, step);
        let bits = self.prefix_bits(table);
        let aim = |(label, search)| self.aim(search, label, step);
        let mut aims: Vec<_> = searches.iter().enumerate().filter_map(aim).collect();
        let probes = aims.len() as f64 * choose(bits, errors);
        let low_bits = bits.saturating_sub((probes / TILE).log2().ceil() as u32).min(8);
        let low_masks: Vec<Vec<u32>> =
            (0..=errors).map(|ones| masks(low_bits, ones).collect()).collect();
        let cost = self.planner.step_cost(self.target.segment, table, errors);
        aims.iter().for_each(|aim| searches[usize::from(aim.1.label)].spent += cost);
        aims.sort_unstable_by_key(|aim| aim.0);
        let by_tile: Vec<_> = aims.chunk_by(|a, b| a.0 >> low_bits == b.0 >> low_bits).collect();

        let bound =
            |search: &Search| (self.target.segment.ring.key(search.query, table), search.radius);
        let bounds: Vec<_> = searches.iter().map(bound).collect();

        let mut wanting: Vec<Vec<Pattern>> = vec![Vec::new(); 1 << low_bits];
        for tile in 0..1u32 << (bits - low_bits) {
            for aims in &by_tile {
                let Some(left) = errors.checked_sub((aims[0].0 >> low_bits ^ tile).count_ones())
                else {
                    continue;
                };
                for mask in &low_masks[left as usize] {
                    for aim in *aims {
                        wanting[((aim.0 ^ mask) & ((1 << low_bits) - 1)) as usize].push(aim.1);
                    }
                }
            }
            prober.serve((table, tile << low_bits), &mut wanting, &bounds, batch)?;
        }
        prober.settler.settle_deferred(&bounds, batch)
    }
}
