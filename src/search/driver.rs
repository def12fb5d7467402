//! Widens a batch of queries step by step. A single query that `direct` cannot answer is a batch of one.
//!
//! Step `s` gives table `s % tables` one more error and probes the prefixes that this adds.
//! After it, everything within distance `s` is known.

use super::batch::{Phase, Search, SearchBatch, Searcher};
use super::planner::{Plan, SPECULATION};
use super::probe::Prober;
use super::scan::scan;
use super::settle::KeyBound;
use super::stop::Stop;
use crate::Result;
use crate::fingerprint::ring::{choose, masks};
use crate::kernel::Pattern;

/// Probes that are queued at a time.
const QUEUE: usize = 1 << 10;
/// Probes that are ordered by prefix at a time.
const PROBES_IN_A_SWEEP: f64 = 8192.0;

/// One step of the widening: the prefixes of one table that have exactly so many errors.
#[derive(Clone, Copy)]
struct Step {
    /// Everything within this distance is known once the step is taken.
    radius: u32,
    table: usize,
    errors: u32,
}

impl Step {
    const FIRST: Self = Self { radius: 0, table: 0, errors: 0 };

    /// The step after it, in a segment of so many `tables`.
    fn next(self, tables: usize) -> Self {
        let radius = self.radius + 1;
        if self.table + 1 == tables {
            Self { radius, table: 0, errors: self.errors + 1 }
        } else {
            Self { radius, table: self.table + 1, errors: self.errors }
        }
    }
}

/// What one search looks for in one step.
#[derive(Clone, Copy)]
struct Aim {
    /// The prefix of its key, from which the step's buckets differ by the step's errors.
    prefix: u32,
    pattern: Pattern,
}

impl Searcher<'_> {
    /// Whether each of so many queries looks in one bucket of some tables, and few in the same.
    pub fn shares_nothing(self, searches: usize) -> bool {
        self.planner.reaches(self.goal.radius)
            && (self.goal.radius as usize) < self.target.segment.tables.len()
            && !self.goal.has_k()
            && !self.is_worth_ordering(searches, Step::FIRST)
    }

    fn prefix_bits(self, table: usize) -> u32 {
        self.target.segment.tables[table].layout.prefix_bits
    }

    /// Whether so many searches do better to take a step in the order of the prefixes.
    fn is_worth_ordering(self, searches: usize, step: Step) -> bool {
        let bits = self.prefix_bits(step.table);
        searches > 1 && searches as f64 * choose(bits, step.errors) >= f64::from(2 << bits)
    }

    fn step_cost(self, step: Step) -> f64 {
        self.planner.step_cost(self.target.segment, step.table, step.errors)
    }

    /// Takes a batch through this segment.
    pub fn run(self, batch: &mut SearchBatch) -> Result<(), Stop> {
        let goal = self.goal;
        batch.searches.iter_mut().for_each(Search::start);

        // With a radius that is nearly sure to hold enough, few candidates survive from the start.
        if goal.has_k()
            && let Some(guess) = self.planner.guess(goal.k)
        {
            batch.searches.iter_mut().for_each(|search| search.try_radius(guess));
            self.widen(batch)?;
            batch.searches.iter_mut().filter(|search| search.is_capped).for_each(Search::start);
        }

        if self.keep_within_reach(batch) {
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

    /// Caps each search whose bound the tables do not reach, or leaves it to a scan. Returns whether
    /// any search is still probing.
    fn keep_within_reach(self, batch: &mut SearchBatch) -> bool {
        let mut is_any_probing = false;
        for search in batch.searches.iter_mut().filter(|search| search.phase == Phase::Probing) {
            match self.planner.reach {
                Some(reach) if search.bound <= reach => {}
                // Once other segments have given enough, the bound is not likely to shrink much.
                Some(reach) if self.goal.has_k() && search.earlier_hits.len() < self.goal.k => {
                    search.cap(reach)
                }
                _ => search.phase = Phase::NeedsScan,
            }
            is_any_probing |= search.phase == Phase::Probing;
        }
        is_any_probing
    }

    /// Steps until every search is done or needs a scan.
    fn widen(self, batch: &mut SearchBatch) -> Result<(), Stop> {
        let mut prober = Prober::new(self);
        let mut step = Step::FIRST;
        while let active @ 1.. = self.review(batch, step) {
            if self.is_worth_ordering(active, step) {
                self.step_in_prefix_order(&mut prober, batch, step)?;
            } else {
                self.step_by_search(&mut prober, batch, step)?;
            }
            // Without a limit no step depends on the last, so their memory accesses can overlap.
            if self.goal.has_k() || step.radius == self.goal.radius {
                prober.run(batch)?;
            }
            step = step.next(self.target.segment.tables.len());
        }
        Ok(())
    }

    /// Retires the searches that have no use for `step`, and counts the others.
    fn review(self, batch: &mut SearchBatch, step: Step) -> usize {
        let mut active = 0;
        for search in batch.searches.iter_mut().filter(|search| search.phase == Phase::Probing) {
            search.trim(self.goal, &mut batch.pool);
            let is_covered = step.radius > search.segment_radius;
            let is_too_dear = || {
                self.planner.plan == Plan::Auto
                    && search.spent + self.step_cost(step) > SPECULATION * self.planner.scan_cost
            };
            if search.is_capped && (is_covered || is_too_dear()) {
                search.phase = Phase::NeedsScan;
            } else if is_covered {
                search.phase = Phase::Done;
            } else {
                active += 1;
            }
        }
        active
    }

    /// Returns `None` for a search that is not probing.
    fn aim(self, search: &Search, label: usize, step: Step) -> Option<Aim> {
        if search.phase != Phase::Probing {
            return None;
        }
        let segment = self.target.segment;
        let key = segment.ring.key(search.query, step.table);
        let layout = segment.tables[step.table].layout;
        let budgets = self.planner.budgets(search.segment_radius, step.table);
        let pattern = budgets.pattern(layout.tag(key), step.errors, label);
        Some(Aim { prefix: layout.prefix(key), pattern })
    }

    /// Queues one step's probes search by search, and runs the queue whenever it is full.
    #[inline(always)]
    fn step_by_search(
        self,
        prober: &mut Prober,
        batch: &mut SearchBatch,
        step: Step,
    ) -> Result<(), Stop> {
        for label in 0..batch.searches.len() {
            let Some(aim) = self.aim(&batch.searches[label], label, step) else { continue };
            if step.errors == 0 {
                prober.enqueue(step.table, aim.prefix, aim.pattern);
            } else {
                masks(self.prefix_bits(step.table), step.errors)
                    .for_each(|mask| prober.enqueue(step.table, aim.prefix ^ mask, aim.pattern));
            }
            if prober.queued() >= QUEUE {
                prober.run(batch)?;
            }
        }
        Ok(())
    }

    /// Charges the searches for a step, and returns their aims in the order of the prefixes.
    fn ordered_aims(self, searches: &mut [Search], step: Step) -> Vec<Aim> {
        let aim = |(label, search)| self.aim(search, label, step);
        let mut aims: Vec<_> = searches.iter().enumerate().filter_map(aim).collect();
        let cost = self.step_cost(step);
        for aim in &aims {
            searches[usize::from(aim.pattern.label)].spent += cost;
        }
        aims.sort_unstable_by_key(|aim| aim.prefix);
        aims
    }

    /// One step of a large batch as an ordered pass, in which each bucket serves all that want it.
    ///
    /// The table is taken in *sweeps*, the buckets whose prefixes have the same high bits, so that the
    /// probes never have to be held all at once.
    fn step_in_prefix_order(
        self,
        prober: &mut Prober,
        batch: &mut SearchBatch,
        step: Step,
    ) -> Result<(), Stop> {
        let Step { table, errors, .. } = step;
        let aims = self.ordered_aims(batch.searches, step);
        let ring = &self.target.segment.ring;
        let bounds = batch.searches.iter().map(|search| KeyBound::new(search, ring, table));
        let bounds = Vec::from_iter(bounds);

        let bits = self.prefix_bits(table);
        let probes = aims.len() as f64 * choose(bits, errors);
        let low_bits =
            bits.saturating_sub((probes / PROBES_IN_A_SWEEP).log2().ceil() as u32).min(8);
        let low_masks: Vec<Vec<u32>> =
            (0..=errors).map(|ones| masks(low_bits, ones).collect()).collect();
        let by_high_bits: Vec<_> =
            aims.chunk_by(|a, b| a.prefix >> low_bits == b.prefix >> low_bits).collect();

        let mut patterns_by_bucket: Vec<Vec<Pattern>> = vec![Vec::new(); 1 << low_bits];
        for sweep in 0..1u32 << (bits - low_bits) {
            for aims in &by_high_bits {
                let high_errors = (aims[0].prefix >> low_bits ^ sweep).count_ones();
                let Some(low_errors) = errors.checked_sub(high_errors) else { continue };
                for mask in &low_masks[low_errors as usize] {
                    for aim in *aims {
                        let bucket = (aim.prefix ^ mask) & ((1 << low_bits) - 1);
                        patterns_by_bucket[bucket as usize].push(aim.pattern);
                    }
                }
            }
            prober.sift_buckets_in_order(
                table,
                sweep << low_bits,
                &mut patterns_by_bucket,
                &bounds,
                batch,
            )?;
        }
        prober.end_pass(&bounds, batch)
    }
}
