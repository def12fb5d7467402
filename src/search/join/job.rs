//! One join, and its matches on their way out.

use std::sync::atomic::{AtomicU64, Ordering};

use super::folded::Folded;
use super::options::JoinOptions;
use crate::Result;
use crate::search::position::Position;
use crate::support::progress::Meter;

/// Matches passed on at once.
const BATCH: usize = 4096;

/// Two fingerprints within the radius, by their indexes on the left and on the right.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub left: u64,
    pub right: u64,
    pub distance: u32,
}

/// Which matches the outlet needs. The fewer, the more of a crowd can be passed over.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// Each of them, once.
    Every,
    /// Of those between the same two entries, the nearest. Others may come too, and any may come again.
    NearestOfEntries,
    /// Enough to connect all that is connected. They may come again, and with any distance.
    Connections,
}

/// Where the matches go. Several threads may bring them at once.
pub(super) trait Outlet: Sync {
    fn take(&self, matches: &[Match]) -> Result<()>;

    /// Replaces each position by the root of all that are known to be connected to it.
    fn replace_by_roots(&self, _positions: &mut [Position]) -> Result<()> {
        Ok(())
    }
}

/// What a join is to find, and where.
pub(super) struct Join<'a> {
    pub options: &'a JoinOptions,
    /// `None` pairs `right` with itself.
    pub left: Option<&'a Folded>,
    pub right: &'a Folded,
    pub radius: u32,
    pub wanted: Wanted,
    pub outlet: &'a dyn Outlet,
    /// The join advances it to its total.
    pub meter: &'a Meter<'a>,
}

impl<'a> Join<'a> {
    /// The left side, which may be the right one too.
    pub fn left(&self) -> &'a Folded {
        self.left.unwrap_or(self.right)
    }

    /// A function that counts some of so many `steps` as done.
    pub fn counter(&self, steps: u64) -> impl Fn(u64) -> Result<()> + Sync {
        let done = AtomicU64::new(0);
        let total = u128::from(self.meter.total().unwrap_or(0));
        let scaled = move |done: u64| total * u128::from(done) / u128::from(steps.max(1));
        move |more| {
            let before = done.fetch_add(more, Ordering::Relaxed);
            self.meter.advance((scaled(before + more) - scaled(before)) as usize)
        }
    }
}

/// One worker's matches, until there are enough to pass on.
pub(super) struct Outbox<'a> {
    outlet: &'a dyn Outlet,
    matches: Vec<Match>,
}

impl<'a> Outbox<'a> {
    pub fn new(outlet: &'a dyn Outlet) -> Self {
        Self { outlet, matches: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, left: u64, right: u64, distance: u32) -> Result<()> {
        self.matches.push(Match { left, right, distance });
        if self.matches.len() == BATCH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.matches.is_empty() {
            self.outlet.take(&self.matches)?;
            self.matches.clear();
        }
        Ok(())
    }
}
