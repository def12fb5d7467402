//! Queries in flight, and the best hits that each has so far.

use super::goal::Goal;
use super::hits::{HitPool, Span};
use super::planner::{Plan, Planner};
use super::ties::{select_by_name, sorted_head};
use crate::tables::Reader;
use crate::work::progress::Meter;
use crate::{Error, Result};

/// The most searches in one batch. A pattern's label must be able to name each.
pub(crate) const MAX_SEARCHES: usize = 1 << 14;
/// Ties that a search holds before it looks up their text ids.
const MOST_TIES: usize = 16;

/// What a query did; see [`Snapshot::explain`](crate::Snapshot::explain).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The plan that gave the answer: [`Plan::Tables`] or [`Plan::Scan`].
    pub plan: Plan,
    /// Prefixes looked up in the tables, before a switch to the scan too.
    pub probes: u64,
    /// Stored fingerprints compared with the query, in part or whole.
    pub candidates: u64,
}

/// What every search needs.
#[derive(Clone, Copy)]
pub(crate) struct Searcher<'a> {
    pub reader: &'a Reader<'a>,
    pub planner: &'a Planner,
    pub goal: &'a Goal<'a>,
    /// Counts the queries that have been answered.
    pub meter: &'a Meter<'a>,
}

/// A search's position among these is its *label*.
pub(super) struct Batch<'b, 'q> {
    pub searches: &'b mut [Search<'q>],
    pub pool: HitPool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Probing,
    NeedsScan,
    Done,
}

/// One query in flight.
pub(super) struct Search<'q> {
    pub query: &'q [u64],
    /// Nothing farther is of interest.
    pub radius: u32,
    /// Whether `radius` is short of the goal's for the sake of speed, so that it may find too few.
    pub is_capped: bool,
    pub phase: Phase,
    /// The planner's cost of the probes so far.
    pub spent: f64,
    /// How many hits there were when they were last trimmed.
    trimmed: usize,
    pub hits: Span,
    pub stats: Stats,
}

impl<'q> Search<'q> {
    #[inline]
    pub fn new(query: &'q [u64], goal: &Goal) -> Self {
        Self {
            query,
            radius: goal.radius,
            is_capped: false,
            phase: if goal.limit == 0 { Phase::Done } else { Phase::Probing },
            spent: 0.0,
            trimmed: 0,
            hits: Span::default(),
            stats: Stats { plan: Plan::Tables, ..Stats::default() },
        }
    }

    /// Takes ascending serials that are all at `distance`, which is within the radius.
    #[inline]
    pub fn offer(
        &mut self,
        distance: u32,
        serials: &[u64],
        goal: &Goal,
        pool: &mut HitPool,
    ) -> Result<()> {
        match goal.names {
            Some(names) if serials.len() > goal.limit => {
                let mut rest = serials;
                while !rest.is_empty() {
                    let sorted = rest.split_off(..sorted_head(&names, rest)).unwrap_or_default();
                    self.take_first(distance, sorted, goal, pool)?;
                }
                Ok(())
            }
            _ => self.take_first(distance, serials, goal, pool),
        }
    }

    /// Takes as many of the first serials as can count.
    #[inline]
    fn take_first(
        &mut self,
        distance: u32,
        serials: &[u64],
        goal: &Goal,
        pool: &mut HitPool,
    ) -> Result<()> {
        let most = goal.limit;
        if pool.len() + serials.len().min(most) > goal.most_held {
            return Err(Error::overfull());
        }
        if let Some(filter) = goal.filter {
            let earlier = self.hits.len;
            for &serial in serials {
                if self.hits.len - earlier == most {
                    break;
                }
                if filter.allows(serial)? {
                    pool.extend(&mut self.hits, distance, &[serial]);
                }
            }
        } else {
            pool.extend(&mut self.hits, distance, &serials[..serials.len().min(most)]);
        }
        if self.hits.len / 2 >= goal.limit.max(self.trimmed) {
            self.trim(goal, pool);
            self.break_ties(MOST_TIES, goal, pool)?;
        }
        Ok(())
    }

    /// Leaves only the hits that count, if trimming has left more than `spare` others.
    #[inline]
    fn break_ties(&mut self, spare: usize, goal: &Goal, pool: &mut HitPool) -> Result<()> {
        if let Some(names) = goal.names.filter(|_| self.hits.len.saturating_sub(goal.limit) > spare)
        {
            let hits = pool.get(self.hits);
            hits.sort();
            let nearer = hits.partition_point(|hit| hit.distance < self.radius);
            select_by_name(&names, &mut hits[nearer..], goal.limit - nearer)?;
            (self.trimmed, self.hits.len) = (goal.limit, goal.limit);
        }
        Ok(())
    }

    /// Once there are enough hits, shrinks the radius to the last that counts.
    #[inline]
    pub fn trim(&mut self, goal: &Goal, pool: &mut HitPool) {
        if self.hits.len >= goal.limit && self.hits.len != self.trimmed {
            self.keep_nearest(goal, pool);
        }
    }

    fn keep_nearest(&mut self, goal: &Goal, pool: &mut HitPool) {
        let hits = pool.get(self.hits);
        let radius = hits.select_nth_unstable(goal.limit - 1).1.distance;
        let mut kept = goal.limit;
        if goal.names.is_some() {
            for later in goal.limit..hits.len() {
                if hits[later].distance == radius {
                    hits.swap(kept, later);
                    kept += 1;
                }
            }
        }
        (self.radius, self.is_capped, self.trimmed, self.hits.len) = (radius, false, kept, kept);
    }

    /// Looks no farther than `radius` for now.
    pub fn cap(&mut self, radius: u32) {
        (self.radius, self.is_capped) = (radius, true);
    }

    /// Starts again if there were too few hits within the cap.
    pub fn retry_if_capped(&mut self, goal: &Goal) {
        if self.is_capped {
            self.hits.len = 0;
            *self = Self { stats: self.stats, hits: self.hits, ..Self::new(self.query, goal) };
        }
    }

    /// Forgets the hits, since a scan finds them again, but keeps the bound that they gave.
    pub fn restart_for_scan(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        if self.is_capped {
            self.radius = goal.radius;
        }
        (self.hits.len, self.trimmed, self.stats.plan) = (0, 0, Plan::Scan);
    }

    #[inline]
    pub fn finish(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
        pool.get(self.hits).sort();
    }
}
