//! One query in flight, and the best hits that it has so far.

use super::planner::Plan;
use crate::fingerprint::Words;

/// An entry that a query found. Hits order by distance, then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Hit<I = u64> {
    /// The number of bits in which its fingerprint differs from the query.
    pub distance: u32,
    /// The entry's id.
    pub id: I,
}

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

/// The `limit` nearest entries within `radius`.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub radius: u32,
    pub limit: usize,
    /// Also keep all that tie with the last, because ids do not sort as rows do.
    pub keep_ties: bool,
    /// Rows to treat as absent.
    pub skip: Option<&'a (dyn Fn(u64) -> bool + Sync)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Probing,
    NeedsScan,
    Done,
}

pub(crate) struct Seeker {
    pub(super) query: Words,
    /// Nothing farther is of interest.
    pub(super) radius: u32,
    /// Whether `radius` is short of the goal's for the sake of speed, so that it may find too few.
    pub(super) is_capped: bool,
    pub(super) state: State,
    /// The planner's cost of the probes so far.
    pub(super) spent: f64,
    /// How many hits there were when they were last trimmed.
    trimmed: usize,
    pub hits: Vec<Hit>,
    pub stats: Stats,
}

impl Seeker {
    #[inline]
    pub fn new(query: Words, goal: &Goal) -> Self {
        Self {
            query,
            radius: goal.radius,
            is_capped: false,
            state: if goal.limit == 0 { State::Done } else { State::Probing },
            spent: 0.0,
            trimmed: 0,
            hits: Vec::new(),
            stats: Stats { plan: Plan::Tables, ..Stats::default() },
        }
    }

    /// Takes ascending rows that are all at `distance`, which is within the radius.
    #[inline]
    pub(super) fn offer(&mut self, distance: u32, rows: &[u64], goal: &Goal) {
        let most = if goal.keep_ties { usize::MAX } else { goal.limit };
        let hits = rows.iter().map(|&id| Hit { distance, id });
        match goal.skip {
            None => self.hits.extend(hits.take(most)),
            Some(skip) => self.hits.extend(hits.filter(|hit| !skip(hit.id)).take(most)),
        }
        if self.hits.len() / 2 >= goal.limit.max(self.trimmed) {
            self.trim(goal);
        }
    }

    /// Once there are enough hits, shrinks the radius to the last that counts.
    #[inline]
    pub(super) fn trim(&mut self, goal: &Goal) {
        if self.hits.len() < goal.limit || self.hits.len() == self.trimmed {
            return;
        }
        let radius = self.hits.select_nth_unstable(goal.limit - 1).1.distance;
        match goal.keep_ties {
            true => self.hits.retain(|hit| hit.distance <= radius),
            false => self.hits.truncate(goal.limit),
        }
        (self.radius, self.is_capped, self.trimmed) = (radius, false, self.hits.len());
    }

    /// Looks no farther than `radius` for now.
    pub(super) fn cap(&mut self, radius: u32) {
        (self.radius, self.is_capped) = (radius, true);
    }

    /// Starts again if there were too few hits within the cap.
    pub(super) fn retry_if_capped(&mut self, goal: &Goal) {
        if self.is_capped {
            *self = Self { stats: self.stats, ..Self::new(self.query, goal) };
        }
    }

    /// Forgets the hits, since a scan finds them again, but keeps the bound that they gave.
    pub(super) fn restart_for_scan(&mut self, goal: &Goal) {
        self.trim(goal);
        if self.is_capped {
            self.radius = goal.radius;
        }
        self.hits.clear();
        self.trimmed = 0;
        self.stats.plan = Plan::Scan;
    }

    #[inline]
    pub(super) fn finish(&mut self, goal: &Goal) {
        self.trim(goal);
        // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
        self.hits.sort();
    }
}
