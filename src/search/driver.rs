//! Widens a batch of queries step by step; a single query is a batch of one.
//!
//! Step `s` gives table `s % tables` one more error and probes the prefixes that this adds.
//! After it, everything within distance `s` is known.

use super::Searcher;
use super::planner::{Plan, SPECULATION};
use super::probe::{Probe, Prober};
use super::seeker::{Goal, Seeker, State};
use crate::Result;
use crate::cache::Bucket;
use crate::kernel::Needle;
use crate::rotation::{choose, masks};

/// Probes that are queued at a time.
const QUEUE: usize = 1 << 10;
/// Probes that are ordered by prefix at a time.
const TILE: f64 = 8192.0;
/// The most seekers in one run. A needle's label must be able to name each.
pub(crate) const MAX_SEEKERS: usize = 1 << 14;

impl Searcher<'_> {
    /// Leaves each seeker with its hits in order.
    pub fn run(self, seekers: &mut [Seeker], goal: &Goal) -> Result<()> {
        let is_limited = self.is_limited(goal);
        // With a radius that is nearly sure to hold enough, few candidates survive from the start.
        if is_limited
            && let Some(guess) = self.planner.guess(goal.limit).filter(|&guess| guess < goal.radius)
        {
            seekers.iter_mut().for_each(|seeker| seeker.cap(guess));
            self.widen(seekers, goal)?;
            seekers.iter_mut().for_each(|seeker| seeker.retry_if_capped(goal));
        }
        for seeker in seekers.iter_mut().filter(|seeker| seeker.state == State::Probing) {
            match self.planner.reach() {
                Some(reach) if goal.radius <= reach => {}
                Some(reach) if is_limited => seeker.cap(reach),
                _ => seeker.state = State::NeedsScan,
            }
        }
        self.widen(seekers, goal)?;
        if seekers.iter().any(|seeker| seeker.state == State::NeedsScan) {
            self.scan(seekers, goal)?;
        }
        seekers.iter_mut().for_each(|seeker| seeker.finish(goal));
        Ok(())
    }

    fn is_limited(self, goal: &Goal) -> bool {
        (goal.limit as u64) < self.tables.entries()
    }

    /// Steps until every seeker is done or needs a scan.
    fn widen(self, seekers: &mut [Seeker], goal: &Goal) -> Result<()> {
        let mut prober = Prober::new(self, goal);
        let mut queue = Vec::with_capacity(32);
        let (mut step, mut table, mut errors) = (0, 0, 0);
        while let active @ 1.. = self.review(seekers, goal, step, table, errors) {
            let bits = self.tables.prefix_bits(table);
            if active > 1 && active as f64 * choose(bits, errors) >= 2.0 * f64::from(bits).exp2() {
                self.probe_by_prefix(&mut prober, seekers, table, errors)?;
            } else {
                for label in 0..seekers.len() {
                    let Some(own) = self.aim(&seekers[label], label, table, errors) else {
                        continue;
                    };
                    queue.extend(
                        masks(bits, errors).map(|mask| Probe { prefix: own.prefix ^ mask, ..own }),
                    );
                    if queue.len() >= QUEUE {
                        prober.run(&mut queue, seekers)?;
                    }
                }
            }
            // Without a limit no step depends on the last, so their memory accesses can overlap.
            if self.is_limited(goal) || step == goal.radius {
                prober.run(&mut queue, seekers)?;
            }
            (step, table) = (step + 1, table + 1);
            if table == self.tables.ring().tables() {
                (table, errors) = (0, errors + 1);
            }
        }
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

    /// The probe of a seeker's own bucket, as a pattern for those that are `errors` bits from it.
    #[inline]
    fn aim(self, seeker: &Seeker, label: usize, table: usize, errors: u32) -> Option<Probe> {
        (seeker.state == State::Probing).then(|| {
            let (key, bits) =
                (self.tables.ring().key(&seeker.query, table), self.tables.prefix_bits(table));
            let needle = self.planner.budgets(seeker.radius, table).needle(
                Bucket::tag(key, bits),
                errors,
                label,
            );
            Probe { table: table as u32, prefix: (key >> (64 - bits)) as u32, needle }
        })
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
        let aim = |(label, seeker)| self.aim(seeker, label, table, errors);
        let mut aims: Vec<Probe> = seekers.iter().enumerate().filter_map(aim).collect();
        let probes = aims.len() as f64 * choose(bits, errors);
        let low_bits = bits.saturating_sub((probes / TILE).log2().ceil() as u32).min(8);
        let low_masks: Vec<Vec<u32>> =
            (0..=errors).map(|ones| masks(low_bits, ones).collect()).collect();
        let cost = self.planner.step_cost(self.tables, table, errors);
        aims.iter().for_each(|aim| seekers[usize::from(aim.needle.label)].spent += cost);
        aims.sort_unstable_by_key(|aim| aim.prefix);
        let by_tile: Vec<_> =
            aims.chunk_by(|a, b| a.prefix >> low_bits == b.prefix >> low_bits).collect();

        let bound = |seeker: &Seeker| (self.tables.ring().key(&seeker.query, table), seeker.radius);
        let bounds: Vec<_> = seekers.iter().map(bound).collect();

        let mut wanting: Vec<Vec<Needle>> = vec![Vec::new(); 1 << low_bits];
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
                            .push(aim.needle);
                    }
                }
            }
            prober.serve((table, tile << low_bits), &mut wanting, &bounds, seekers)?;
        }
        Ok(())
    }
}
