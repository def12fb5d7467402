//! All pairs within a radius, by one ordered pass over each table.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::all_pairs::compare_all;
use super::dense::spanning_links;
use super::links::{Join, Outbox};
use crate::Result;
use crate::fingerprint::ring::masks;
use crate::fingerprint::width::differ;
use crate::kernel::{Pattern, Survivor};
use crate::tables::{Bucket, Share};
use crate::work::parallel;
use crate::work::parallel::lock;
use crate::work::progress::{Meter, Pulse, Stage};

/// Items sifted against a bucket at once, and the comparisons that bound the list of survivors.
const PATTERNS: usize = 256;
const COMPARISONS: usize = 1 << 20;
/// With more survivors than this for each item, a large bucket is a crowd.
const CROWDED: usize = 8;
/// Neighbouring buckets whose loads from memory overlap.
const WINDOW: usize = 6;

/// What a worker may spend however many there are.
const LEAST_BYTES: usize = 8 << 20;
/// Connecting two crowded buckets takes this many times the memory of building one.
const CROWD_FACTOR: usize = 4;

/// A bucket and its prefix.
type Placed<'a> = (Bucket<'a>, u32);

impl Join<'_> {
    pub fn run(&self) -> Result<()> {
        if self.planner.reach().is_none_or(|reach| reach < self.radius) {
            return compare_all(self);
        }
        let ranges = self.left().ranges(|table| self.right.prefix_bits(table));
        let meter = Meter::new(self.observer, Stage::Pairing, Some(ranges.len() as u64));
        let large_turn = Mutex::new(());
        let pass = |unit: usize| {
            let (table, prefixes) = ranges[unit].clone();
            let pass = Pass {
                join: self,
                table,
                outbox: Outbox::new(self),
                pulse: Pulse::new(&meter),
                partners: Vec::new(),
                patterns: Vec::new(),
                survivors: Vec::new(),
                fingerprints: vec![0; 2 * self.right.ring().width().words()],
            };
            pass.run(prefixes, &large_turn)?;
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
    partners: Vec<u32>,
    patterns: Vec<Pattern>,
    survivors: Vec<Survivor>,
    /// Room for two.
    fingerprints: Vec<u64>,
}

impl Pass<'_> {
    /// Joins each left bucket in `prefixes` with the right ones that the table's budget reaches.
    fn run(mut self, prefixes: RangeInclusive<u32>, large_turn: &Mutex<()>) -> Result<()> {
        let Self { join, table, .. } = self;
        let bits = join.right.prefix_bits(table);
        let budget = join.planner.budgets(join.radius, table).prefix;
        if budget == 0 {
            return Ok(());
        }
        let flips: Vec<u32> = (0..budget).flat_map(|errors| masks(bits, errors)).collect();
        let [usual, large] = [join.memory / 8 / join.threads, join.memory / 3]
            .map(|bytes| join.right.postings_in(bytes.max(LEAST_BYTES) / CROWD_FACTOR));
        join.left().for_each_bucket((table, bits), prefixes, usual, |own, bucket| {
            match own.piece {
                None => self.join_partners(own, bucket, &flips, usual),
                // Each two pieces are joined, so one worker at a time gets the memory for fewer.
                Some(0) => {
                    let (_turn, prefix) = (lock(large_turn), own.prefix..=own.prefix);
                    join.left().for_each_bucket((table, bits), prefix, large, |own, bucket| {
                        self.join_partners(own, bucket, &flips, large)
                    })
                }
                Some(_) => Ok(()),
            }
        })?;
        self.outbox.flush()
    }

    /// A partner with more than `most` postings is taken in pieces.
    #[inline]
    fn join_partners(
        &mut self,
        own: Share,
        bucket: Bucket,
        flips: &[u32],
        most: usize,
    ) -> Result<()> {
        let Self { join, table, .. } = *self;
        let (prefix, left, is_one_index) = (own.prefix, (bucket, own.prefix), join.left.is_none());
        if bucket.tags().is_empty() {
            return Ok(());
        }
        // Equal fingerprints belong to table 0.
        if is_one_index && table == 0 {
            (0..bucket.tags().len())
                .try_for_each(|item| self.outbox.among(&bucket.serials(item)))?;
        }
        let mut partners = std::mem::take(&mut self.partners);
        partners.clear();
        partners.extend(flips.iter().map(|flip| prefix ^ flip));
        if is_one_index {
            partners.retain(|&partner| partner >= prefix);
        }
        let pinned = join.right.pin_for_pass();
        for (position, &partner) in partners.iter().enumerate() {
            if let Some(&ahead) = partners.get(position + WINDOW) {
                pinned.prefetch_head(table, ahead);
            }
            let is_own = is_one_index && partner == prefix;
            if is_own && own.piece.is_none() {
                self.join_buckets(left, left, true)?;
            } else if !is_own
                && let Some(other) = pinned.bucket(table, partner)?
                && other.get().tags().len() <= most
            {
                self.join_buckets(left, (other.get(), partner), false)?;
            } else {
                self.join_pieces(left, partner, most, own.piece.filter(|_| is_own))?;
            }
        }
        self.partners = partners;
        Ok(())
    }

    /// Joins `left` with the pieces of a large bucket. If it is one of them, with those from it on.
    #[cold]
    fn join_pieces(
        &mut self,
        left: Placed,
        prefix: u32,
        most: usize,
        own: Option<usize>,
    ) -> Result<()> {
        let right = self.join.right;
        let table = (self.table, right.prefix_bits(self.table));
        right.for_each_bucket(table, prefix..=prefix, most, |Share { piece, .. }, bucket| {
            match piece < own {
                true => self.pulse.add(most),
                false => self.join_buckets(left, (bucket, prefix), own.is_some() && piece == own),
            }
        })
    }

    #[inline]
    fn join_buckets(&mut self, left: Placed, right: Placed, is_same_bucket: bool) -> Result<()> {
        let Join { planner, radius, .. } = *self.join;
        let (budgets, errors) =
            (planner.budgets(radius, self.table), (left.1 ^ right.1).count_ones());
        let (items, mut survived) = (left.0.tags().len() + right.0.tags().len(), 0);
        let at_once =
            if items <= COMPARISONS / PATTERNS { PATTERNS } else { (COMPARISONS / items).max(1) };
        for (part, tags) in left.0.tags().chunks(at_once).enumerate() {
            self.survivors.clear();
            self.patterns.clear();
            let pattern = |(label, &tag)| budgets.pattern(tag, errors, label);
            self.patterns.extend(tags.iter().enumerate().map(pattern));
            let compared = right.0.sift(planner.kernel, &self.patterns, &mut self.survivors);
            self.pulse.add(compared + Pulse::LOOKUP)?;
            survived += self.survivors.len();
            if survived > (items / 8).max(CROWDED * (part * at_once + tags.len()))
                && self.may_be_crowd(items)
            {
                return self.connect_crowd(&[left, right][usize::from(is_same_bucket)..]);
            }
            for position in 0..self.survivors.len() {
                let Survivor { label, index } = self.survivors[position];
                let (a, b) = (part * at_once + usize::from(label), index as usize);
                if !is_same_bucket || a < b {
                    self.settle((left, a), (right, b))?;
                }
            }
        }
        Ok(())
    }

    fn may_be_crowd(&self, items: usize) -> bool {
        let Join { right, connect_only, .. } = self.join;
        *connect_only && items as u64 > 8 * (right.entries() >> right.prefix_bits(self.table)) + 128
    }

    /// Connects all items of some buckets, whichever table owns their pairs.
    #[cold]
    fn connect_crowd(&mut self, buckets: &[Placed]) -> Result<()> {
        let Join { right: reader, radius, .. } = *self.join;
        let words = reader.ring().width().words();
        let (mut serials, mut fingerprints) = (Vec::new(), Vec::new());
        for &(bucket, prefix) in buckets {
            for item in 0..bucket.tags().len() {
                let Some(serial) = self.outbox.first_allowed(&bucket.serials(item))? else {
                    continue;
                };
                let start = fingerprints.len();
                // A whole key is its fingerprint turned, which keeps the distances.
                fingerprints.resize(start + words, bucket.key(item, prefix));
                if !reader.ring().keys_are_whole() {
                    reader.read(serial, &mut fingerprints[start..])?;
                    self.pulse.add(Pulse::LOOKUP)?;
                }
                serials.push(serial);
            }
        }
        if !fingerprints.chunks(words).is_sorted() {
            let mut entries = Vec::from_iter(fingerprints.chunks(words).zip(serials));
            entries.sort_unstable();
            serials = entries.iter().map(|entry| entry.1).collect();
            fingerprints = entries.iter().flat_map(|entry| entry.0).copied().collect();
        }
        let links = spanning_links(&fingerprints, words, radius, &mut self.pulse)?;
        links
            .into_iter()
            .try_for_each(|(a, b)| self.outbox.link(&[serials[a]], &[serials[b]], radius))
    }

    /// Reports two items if they are within the radius and this table is the one that owns them.
    fn settle(
        &mut self,
        ((left, left_prefix), a): (Placed, usize),
        ((right, right_prefix), b): (Placed, usize),
    ) -> Result<()> {
        let Self { join, table, .. } = *self;
        let ring = join.right.ring();
        let key_difference = left.key(a, left_prefix) ^ right.key(b, right_prefix);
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
