//! All pairs within a radius, by one ordered pass over each table.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::Searcher;
use crate::cache::{Bucket, Tables};
use crate::fingerprint::{ones, xor};
use crate::kernel::{Needle, Survivor};
use crate::progress::{Meter, Observer, Stage};
use crate::rotation::masks;
use crate::{Result, parallel};

/// Items sifted against a bucket at once, which bounds the list of survivors.
const NEEDLES: usize = 256;
/// Links passed on at once.
const BATCH: usize = 4096;
/// Neighbouring buckets whose loads from memory overlap.
const WINDOW: usize = 6;

/// Two rows within the radius; `a` is from the left side.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: u64,
    pub b: u64,
    pub distance: u32,
}

pub(crate) struct Join<'a> {
    /// Another index, with as many tables; or `None` to pair `right` with itself.
    pub left: Option<&'a Tables>,
    pub right: Searcher<'a>,
    pub radius: u32,
    /// Report only enough links to connect what is connected, so equal fingerprints stay linear.
    pub connect_only: bool,
    pub threads: usize,
    pub memory: usize,
    pub observer: Option<&'a Observer>,
    pub deliver: &'a (dyn Fn(Vec<Link>) -> Result<()> + Sync),
}

/// One worker's links on their way out.
pub(super) struct Outbox<'a> {
    join: &'a Join<'a>,
    links: Vec<Link>,
}

impl<'a> Outbox<'a> {
    pub fn new(join: &'a Join<'a>) -> Self {
        Self { join, links: Vec::new() }
    }

    /// Links the rows of one fingerprint with those of another.
    pub fn between(&mut self, left: &[u64], right: &[u64], distance: u32) -> Result<()> {
        let most = if self.join.connect_only { 1 } else { usize::MAX };
        for &a in left.iter().take(most) {
            for &b in right.iter().take(most) {
                self.links.push(Link { a, b, distance });
                if self.links.len() == BATCH {
                    self.flush()?;
                }
            }
        }
        Ok(())
    }

    /// Links the rows of one fingerprint with each other.
    pub fn among(&mut self, rows: &[u64]) -> Result<()> {
        (1..rows.len()).try_for_each(|later| self.between(&rows[..later], &rows[later..=later], 0))
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.join.deliver)(std::mem::take(&mut self.links))
    }
}

/// A bucket and its prefix.
type Placed<'a> = (Bucket<'a>, u32);

#[derive(Default)]
struct Scratch {
    needles: Vec<Needle>,
    survivors: Vec<Survivor>,
}

impl Join<'_> {
    pub(super) fn left(&self) -> &Tables {
        self.left.unwrap_or(self.right.tables)
    }

    pub fn run(&self) -> Result<()> {
        if self.right.planner.reach().is_none_or(|reach| reach < self.radius) {
            return self.compare_all();
        }
        let ranges = self.left().ranges(|table| self.right.tables.prefix_bits(table));
        let meter = Meter::new(self.observer, Stage::Pairing, Some(ranges.len() as u64));
        let pass = |unit: usize| {
            let (table, prefixes) = ranges[unit].clone();
            self.pass(table, prefixes)?;
            meter.advance(1)
        };
        parallel::map(self.threads, ranges.len(), pass).map(drop)
    }

    /// Joins each left bucket in `prefixes` with the right ones that the table's budget reaches.
    fn pass(&self, table: usize, prefixes: RangeInclusive<u32>) -> Result<()> {
        let right = self.right.tables;
        let bits = right.prefix_bits(table);
        let budget = self.right.planner.budgets(self.radius, table).prefix;
        if budget == 0 {
            return Ok(());
        }
        let flips: Vec<u32> = (0..budget).flat_map(|errors| masks(bits, errors)).collect();
        let (mut outbox, mut scratch, mut partners) =
            (Outbox::new(self), Scratch::default(), Vec::new());
        self.left().read_buckets(table, bits, prefixes, |prefix, words| {
            let bucket = Bucket::new(words);
            if bucket.tags().is_empty() {
                return Ok(());
            }
            // Equal fingerprints belong to table 0.
            if self.left.is_none() && table == 0 {
                (0..bucket.tags().len()).try_for_each(|item| outbox.among(&bucket.rows(item)))?;
            }
            partners.clear();
            partners.extend(flips.iter().map(|flip| prefix ^ flip));
            if self.left.is_none() {
                partners.retain(|&partner| partner >= prefix);
            }
            for (position, &partner) in partners.iter().enumerate() {
                if let Some(&ahead) = partners.get(position + WINDOW) {
                    right.cached_bucket(table, ahead).map(Bucket::prefetch);
                }
                let other = match self.left.is_none() && partner == prefix {
                    true => Cow::from(words),
                    false => right.bucket(table, partner)?,
                };
                let other = (Bucket::new(&other), partner);
                self.join_buckets(table, (bucket, prefix), other, &mut scratch, &mut outbox)?;
            }
            Ok(())
        })?;
        outbox.flush()
    }

    #[inline]
    fn join_buckets(
        &self,
        table: usize,
        left: Placed,
        right: Placed,
        Scratch { needles, survivors }: &mut Scratch,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let planner = self.right.planner;
        let (budgets, errors) =
            (planner.budgets(self.radius, table), (left.1 ^ right.1).count_ones());
        let is_same_bucket = self.left.is_none() && left.1 == right.1;
        for (chunk, tags) in left.0.tags().chunks(NEEDLES).enumerate() {
            survivors.clear();
            needles.clear();
            needles.extend(
                tags.iter().enumerate().map(|(label, &tag)| budgets.needle(tag, errors, label)),
            );
            right.0.sift(planner.kernel, needles, survivors);
            for survivor in survivors.iter() {
                let (a, b) =
                    (chunk * NEEDLES + usize::from(survivor.label), survivor.index as usize);
                if !is_same_bucket || a < b {
                    self.settle(table, (left, a), (right, b), outbox)?;
                }
            }
        }
        Ok(())
    }

    /// Reports two items if they are within the radius and this table is the one that owns them.
    fn settle(
        &self,
        table: usize,
        ((left, left_prefix), a): (Placed, usize),
        ((right, right_prefix), b): (Placed, usize),
        outbox: &mut Outbox,
    ) -> Result<()> {
        let tables = self.right.tables;
        let (ring, bits) = (tables.ring(), tables.prefix_bits(table));
        let (left_key, right_key) =
            (left.key(a, left_prefix, bits), right.key(b, right_prefix, bits));
        if !ring.may_own(self.radius, table, left_key ^ right_key) {
            return Ok(());
        }
        let difference = xor(
            &self.left().complete(table, left_key, &left, a)?,
            &tables.complete(table, right_key, &right, b)?,
        );
        let distance = ones(&difference);
        if distance <= self.radius && ring.owns(table, &difference, distance) {
            outbox.between(&left.rows(a), &right.rows(b), distance)?;
        }
        Ok(())
    }
}
