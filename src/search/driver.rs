//! Widens a batch of queries step by step; a single query is a batch of one.
//!
//! Step `s` gives table `s % tables` one more error and probes the prefixes that this adds.
//! After it, everything within distance `s` is known.

use super::Searcher;
use super::planner::Plan;
use super::probe::{Probe, Prober};
use super::seeker::{Goal, Seeker, State};
use crate::Result;
use crate::rotation::{choose, masks};

/// The share of a scan's cost that a query may spend on tables before it has a bound.
const SPECULATION: f64 = 0.1;
/// Probes that are queued, or ordered by prefix, at a time.
const QUEUE: usize = 1 << 15;

impl Searcher<'_> {
    /// Leaves each seeker with its hits in order.
    pub fn run(self, seekers: &mut [Seeker], goal: &Goal) -> Result<()> {
        let is_limited = (goal.limit as u64) < self.tables.entries();
        for seeker in seekers.iter_mut().filter(|seeker| seeker.state == State::Probing) {
            match self.planner.reach() {
                Some(reach) if goal.radius <= reach => {}
                Some(reach) if is_limited => (seeker.radius, seeker.is_capped) = (reach, true),
                _ => seeker.state = State::NeedsScan,
            }
        }

        let mut prober = Prober::new(self, goal);
        let mut queue = Vec::with_capacity(32);
        let (mut step, mut table, mut errors) = (0, 0, 0);
        while let active @ 1.. = self.review(seekers, goal, step, table, errors) {
            let bits = self.tables.prefix_bits(table);
            if active > 1 && active as f64 * choose(bits, errors) >= f64::from(bits).exp2() {
                self.probe_by_prefix(&mut prober, seekers, table, errors)?;
            } else {
                for seeker in 0..seekers.len() {
                    let Some(own) = self.prefix_of(&seekers[seeker], table) else { continue };
                    for mask in masks(bits, errors) {
                        queue.push(Probe::new(table, own ^ mask, errors, seeker));
                        if queue.len() == QUEUE {
                            prober.run(&queue, seekers)?;
                            queue.clear();
                        }
                    }
                }
            }
            // Without a limit no step depends on the last, so their memory accesses can overlap.
            if is_limited || step == goal.radius {
                prober.run(&queue, seekers)?;
                queue.clear();
            }
            (step, table) = (step + 1, table + 1);
            if table == self.tables.ring().tables() {
                (table, errors) = (0, errors + 1);
            }
        }

        if seekers.iter().any(|seeker| seeker.state == State::NeedsScan) {
            self.scan(seekers, goal)?;
        }
        seekers.iter_mut().for_each(|seeker| seeker.finish(goal));
        Ok(())
    }

    /// Retires the seekers that have no use for `step`, and counts the others.
    fn review(
        self,
        seekers: &mut [Seeker],
        goal: &Goal,
        step: u32,
        table: usize,
        errors: u32,
    ) -> usize {
        let mut active = 0;
        for seeker in seekers.iter_mut().filter(|seeker| seeker.state == State::Probing) {
            seeker.trim(goal);
            let is_too_dear = || {
                let next = self.planner.step_cost(self.tables, table, errors);
                self.planner.plan == Plan::Auto
                    && seeker.spent + next > SPECULATION * self.planner.scan_cost
            };
            if seeker.is_capped && (step > seeker.radius || is_too_dear()) {
                seeker.state = State::NeedsScan;
            } else if step > seeker.radius {
                seeker.state = State::Done;
            } else {
                active += 1;
            }
        }
        active
    }

    /// The bucket of a seeker that is still probing.
    #[inline]
    fn prefix_of(self, seeker: &Seeker, table: usize) -> Option<u32> {
        let key = self.tables.ring().key(&seeker.query, table);
        (seeker.state == State::Probing)
            .then(|| (key >> (64 - self.tables.prefix_bits(table))) as u32)
    }

    /// One step of a large batch as an ordered pass, in which each bucket serves all that want it.
    /// The table is taken in tiles, so that the probes never have to be held all at once.
    fn probe_by_prefix(
        self,
        prober: &mut Prober,
        seekers: &mut [Seeker],
        table: usize,
        errors: u32,
    ) -> Result<()> {
        let bits = self.tables.prefix_bits(table);
        let own = |(index, seeker)| Some((self.prefix_of(seeker, table)?, index));
        let active: Vec<(u32, usize)> = seekers.iter().enumerate().filter_map(own).collect();
        let probes = active.len() as f64 * choose(bits, errors);
        let tile_bits = ((probes / QUEUE as f64).log2().ceil() as u32).min(bits);
        let low_bits = bits - tile_bits;
        let low_masks: Vec<Vec<u32>> =
            (0..=errors).map(|ones| masks(low_bits, ones).collect()).collect();

        let mut by_prefix = vec![Vec::new(); 1 << low_bits];
        let mut ordered = Vec::new();
        for tile in 0..1u32 << tile_bits {
            for &(own, seeker) in &active {
                let Some(left) = errors.checked_sub((own >> low_bits ^ tile).count_ones()) else {
                    continue;
                };
                for mask in &low_masks[left as usize] {
                    by_prefix[((own ^ mask) & ((1 << low_bits) - 1)) as usize].push(seeker as u32);
                }
            }
            ordered.clear();
            for (prefix, wanting) in (tile << low_bits..).zip(&mut by_prefix) {
                ordered.extend(
                    wanting
                        .drain(..)
                        .map(|seeker| Probe::new(table, prefix, errors, seeker as usize)),
                );
            }
            prober.run(&ordered, seekers)?;
        }
        Ok(())
    }
}
