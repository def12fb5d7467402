//! All pairs within a radius, by one ordered pass over each table.

use std::ops::RangeInclusive;

use super::all_pairs::compare_all;
use super::links::{Join, Outbox};
use crate::kernel::{Pattern, Survivor};
use crate::progress::{Meter, Pulse, Stage};
use crate::ring::masks;
use crate::tables::Bucket;
use crate::width::differ;
use crate::{Result, parallel};

/// Items sifted against a bucket at once, which bounds the list of survivors.
const PATTERNS: usize = 256;
/// Neighbouring buckets whose loads from memory overlap.
const WINDOW: usize = 6;

/// A bucket and its prefix.
type Placed<'a> = (Bucket<'a>, u32);

impl Join<'_> {
    pub fn run(&self) -> Result<()> {
        if self.planner.reach().is_none_or(|reach| reach < self.radius) {
            return compare_all(self);
        }
        let ranges = self.left().ranges(|table| self.right.prefix_bits(table));
        let meter = Meter::new(self.observer, Stage::Pairing, Some(ranges.len() as u64));
        let pass = |unit: usize| {
            let (table, prefixes) = ranges[unit].clone();
            let pass = Pass {
                join: self,
                table,
                outbox: Outbox::new(self),
                pulse: Pulse::new(&meter),
                patterns: Vec::new(),
                survivors: Vec::new(),
                fingerprints: vec![0; 2 * self.right.ring().width().words()],
            };
            pass.run(prefixes)?;
            meter.advance(1)
        };
        parallel::map(self.threads, ranges.len(), pass).map(drop)
    }
}

/// One worker's way through a part of one table.
struct Pass<'a> {
    join: &'a Join<'a>,
    table: usize,
    outbox: Outbox<'a>,
    pulse: Pulse<'a>,
    patterns: Vec<Pattern>,
    survivors: Vec<Survivor>,
    /// Room for two.
    fingerprints: Vec<u64>,
}

impl Pass<'_> {
    /// Joins each left bucket in `prefixes` with the right ones that the table's budget reaches.
    fn run(mut self, prefixes: RangeInclusive<u32>) -> Result<()> {
        let Self { join, table, .. } = self;
        let (bits, is_one_index) = (join.right.prefix_bits(table), join.left.is_none());
        let budget = join.planner.budgets(join.radius, table).prefix;
        if budget == 0 {
            return Ok(());
        }
        let flips: Vec<u32> = (0..budget).flat_map(|errors| masks(bits, errors)).collect();
        let mut partners = Vec::new();
        join.left().for_each_bucket(table, bits, prefixes, |prefix, bucket| {
            if bucket.tags().is_empty() {
                return Ok(());
            }
            // Equal fingerprints belong to table 0.
            if is_one_index && table == 0 {
                (0..bucket.tags().len())
                    .try_for_each(|item| self.outbox.among(&bucket.serials(item)))?;
            }
            partners.clear();
            partners.extend(flips.iter().map(|flip| prefix ^ flip));
            if is_one_index {
                partners.retain(|&partner| partner >= prefix);
            }
            for (position, &partner) in partners.iter().enumerate() {
                if let Some(&ahead) = partners.get(position + WINDOW) {
                    join.right.prefetch_head(table, ahead);
                }
                if is_one_index && partner == prefix {
                    self.join_buckets((bucket, prefix), (bucket, prefix))?;
                } else {
                    let other = join.right.bucket(table, partner)?;
                    self.join_buckets((bucket, prefix), (other.get(), partner))?;
                }
            }
            Ok(())
        })?;
        self.outbox.flush()
    }

    #[inline]
    fn join_buckets(&mut self, left: Placed, right: Placed) -> Result<()> {
        let Join { planner, radius, .. } = *self.join;
        let (budgets, errors) =
            (planner.budgets(radius, self.table), (left.1 ^ right.1).count_ones());
        let is_same_bucket = self.join.left.is_none() && left.1 == right.1;
        for (part, tags) in left.0.tags().chunks(PATTERNS).enumerate() {
            self.survivors.clear();
            self.patterns.clear();
            let pattern = |(label, &tag)| budgets.pattern(tag, errors, label);
            self.patterns.extend(tags.iter().enumerate().map(pattern));
            let compared = right.0.sift(planner.kernel, &self.patterns, &mut self.survivors);
            self.pulse.add(compared + Pulse::LOOKUP)?;
            for position in 0..self.survivors.len() {
                let Survivor { label, index } = self.survivors[position];
                let (a, b) = (part * PATTERNS + usize::from(label), index as usize);
                if !is_same_bucket || a < b {
                    self.settle((left, a), (right, b))?;
                }
            }
        }
        Ok(())
    }

    /// Reports two items if they are within the radius and this table is the one that owns them.
    fn settle(
        &mut self,
        ((left, left_prefix), a): (Placed, usize),
        ((right, right_prefix), b): (Placed, usize),
    ) -> Result<()> {
        let Self { join, table, .. } = *self;
        let (ring, bits) = (join.right.ring(), join.right.prefix_bits(table));
        let key_difference = left.key(a, left_prefix, bits) ^ right.key(b, right_prefix, bits);
        self.pulse.add(Pulse::LOOKUP)?;
        if !ring.may_own(join.radius, table, key_difference) {
            return Ok(());
        }
        let (difference, other) = self.fingerprints.split_at_mut(ring.width().words());
        let distance = if ring.keys_are_whole() {
            difference[0] = ring.unrotate(key_difference, table);
            key_difference.count_ones()
        } else {
            join.left().read(left.serials(a)[0], difference)?;
            join.right.read(right.serials(b)[0], other)?;
            differ(difference, other)
        };
        if distance <= join.radius && ring.owns(table, difference, distance) {
            self.outbox.between(&left.serials(a), &right.serials(b), distance)?;
        }
        Ok(())
    }
}
