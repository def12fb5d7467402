//! A search for pairs in one segment or between two, and its results on their way out.

use std::sync::atomic::{AtomicU64, Ordering};

use super::planner::Planner;
use super::target::{Target, position};
use crate::Result;
use crate::segment::{Buffers, Segment};
use crate::work::progress::Meter;

/// Links passed on at once.
const BATCH: usize = 4096;

/// Two positions within the radius; `a` is from the left side.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: u64,
    pub b: u64,
    pub distance: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub target: Target<'a>,
    /// Whether its segment is a copy, whose ids are the positions that its rows came from.
    is_copy: bool,
}

impl<'a> Side<'a> {
    pub fn original(target: Target<'a>) -> Self {
        Self { target, is_copy: false }
    }

    pub fn copy(segment: &'a Segment) -> Self {
        Self { target: Target { number: 0, segment, filter: None }, is_copy: true }
    }

    /// A row's position.
    pub fn name(&self, row: u32, buffers: &mut Buffers) -> Result<u64> {
        match self.is_copy {
            true => self.target.segment.ids.number(row, buffers),
            false => Ok(position(self.target.number, row)),
        }
    }

    /// `None` if the row does not count.
    #[inline]
    pub fn position(&self, row: u32, buffers: &mut Buffers) -> Result<Option<u64>> {
        self.target.allows(row, buffers)?.then(|| self.name(row, buffers)).transpose()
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
        self.links.push(Link { a, b, distance });
        if self.links.len() == BATCH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.join.all.deliver)(std::mem::take(&mut self.links))
    }
}
