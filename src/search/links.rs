//! A search for pairs in one segment or between two, and its results on their way out.

use std::sync::atomic::{AtomicU64, Ordering};

use super::planner::Planner;
use super::target::{Target, position};
use crate::Result;
use crate::segment::{Buffers, Segment};
use crate::work::progress::Meter;

/// Links passed on at once.
const BATCH: usize = 4096;

/// Two positions within the radius; `a` is from the left side. Entries with several fingerprints can
/// have several links, one of which has their least distance.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: u64,
    pub b: u64,
    pub distance: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub target: Target<'a>,
    /// Whether its segment is a copy, whose ids are the positions that its entries came from.
    is_copy: bool,
}

impl<'a> Side<'a> {
    pub fn original(target: Target<'a>) -> Self {
        Self { target, is_copy: false }
    }

    pub fn copy(segment: &'a Segment) -> Self {
        Self { target: Target { number: 0, segment, filter: None }, is_copy: true }
    }

    /// An entry's position.
    pub fn name(&self, entry: u32, buffers: &mut Buffers) -> Result<u64> {
        match self.is_copy {
            true => self.target.segment.ids.number(entry, buffers),
            false => Ok(position(self.target.number, entry)),
        }
    }

    /// `None` if the row does not count.
    #[inline]
    pub fn position(&self, row: u32, buffers: &mut Buffers) -> Result<Option<u64>> {
        self.target.entry(row, buffers)?.map(|entry| self.name(entry, buffers)).transpose()
    }
}

/// What all joins of one search have in common.
#[derive(Clone, Copy)]
pub(crate) struct Pairing<'a> {
    pub radius: u32,
    /// Report only enough links to connect what is connected, given the pairs within each side, and
    /// with distances that may be too large. Equal fingerprints and crowds then stay linear.
    pub connect_only: bool,
    pub threads: usize,
    pub memory: usize,
    pub meter: &'a Meter<'a>,
    pub deliver: &'a (dyn Fn(Vec<Link>) -> Result<()> + Sync),
}

pub(crate) struct Join<'a> {
    pub all: Pairing<'a>,
    /// `None` pairs `right` with itself. If the planner reaches the radius, it needs `right`'s prefixes.
    pub left: Option<Side<'a>>,
    pub right: Side<'a>,
    /// For `right`.
    pub planner: &'a Planner,
    /// How far it advances the meter.
    pub weight: u64,
}

impl<'a> Join<'a> {
    pub(super) fn left(&self) -> &Side<'a> {
        self.left.as_ref().unwrap_or(&self.right)
    }

    /// Whether two entries can have many links.
    pub(super) fn is_multi(&self) -> bool {
        self.left().target.segment.is_multi() || self.right.target.segment.is_multi()
    }

    /// A function that counts some of so many `steps` as done.
    pub(super) fn counter(&self, steps: u64) -> impl Fn(u64) -> Result<()> + Sync {
        let done = AtomicU64::new(0);
        let share =
            move |done: u64| u128::from(self.weight) * u128::from(done) / u128::from(steps.max(1));
        move |more| {
            let before = done.fetch_add(more, Ordering::Relaxed);
            self.all.meter.advance((share(before + more) - share(before)) as usize)
        }
    }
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

    /// How many of a fingerprint's positions need links to another's.
    pub fn most(&self) -> usize {
        if self.join.all.connect_only { 1 } else { usize::MAX }
    }

    pub fn link(&mut self, a: u64, b: u64, distance: u32) -> Result<()> {
        // The fingerprints of one entry are no pair, and those of two often meet again and again.
        let is_known = |last: &Link| (last.a, last.b) == (a, b) && last.distance <= distance;
        if a == b && self.join.left.is_none() || self.links.last().is_some_and(is_known) {
            return Ok(());
        }
        self.links.push(Link { a, b, distance });
        if self.links.len() == BATCH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.join.all.deliver)(std::mem::take(&mut self.links))
    }
}
