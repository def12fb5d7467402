//! Queries in flight, and the best hits that each has so far.

use super::hits::{Hit, HitPool, Span, keep_nearest_of_each};
use super::planner::{PATIENCE, Plan, Planner};
use super::target::Target;
use crate::support::progress::Meter;
use crate::{Error, Result};

/// The most searches in one batch. A pattern's label must be able to name each.
pub(crate) const MAX_SEARCHES: usize = 1 << 14;
/// What the planner allows for each hit, which a scan would have to collect too.
const HIT_COST: f64 = 60.0;
/// Longer lists of the best hits are quicker to gather and trim than to keep in order.
const MOST_IN_ORDER: usize = 32;

/// What a query did; see [`Snapshot::explain`](crate::Snapshot::explain).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The plan that gave the answer in the largest segment: [`Plan::Tables`], [`Plan::Scan`], or for
    /// a query in a large batch [`Plan::Join`].
    pub plan: Plan,
    /// Prefixes looked up in the tables, before a switch to the scan too.
    pub probes: u64,
    /// Stored fingerprints compared with the query, in part or whole.
    pub candidates: u64,
}

impl Stats {
    pub(crate) fn of_tables() -> Self {
        Self { plan: Plan::Tables, ..Self::default() }
    }
}

/// The `limit` nearest entries within `radius`.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub radius: u32,
    pub limit: usize,
    /// Whether an entry can be met more than once.
    pub is_multi: bool,
    /// A batch that would hold more hits at once fails as [overfull](crate::Error::overfull).
    pub most_held: usize,
    /// Those that may share a long scan.
    pub threads: usize,
}

impl Goal {
    #[inline]
    pub(super) fn is_limited(&self) -> bool {
        self.limit != usize::MAX
    }

    /// Whether a search that has enough hits puts each further one in its place at once.
    #[inline]
    fn keeps_order(&self) -> bool {
        self.limit <= MOST_IN_ORDER && !self.is_multi
    }
}

/// What the searches need in one segment.
#[derive(Clone, Copy)]
pub(super) struct Searcher<'a> {
    pub target: Target<'a>,
    pub planner: &'a Planner,
    pub goal: &'a Goal,
    pub meter: &'a Meter<'a>,
    /// The largest segment stands for all in the progress and in the plan that is reported.
    pub is_largest: bool,
}

impl Searcher<'_> {
    pub fn charge(&self, search: &mut Search, compared: usize) {
        search.stats.candidates += compared as u64;
        self.spend(search, self.planner.probe_cost + compared as f64 * self.planner.tag_cost);
    }

    /// Gives up on the tables if skewed data has made them too dear.
    pub fn spend(&self, search: &mut Search, cost: f64) {
        let planner = self.planner;
        search.spent += cost;
        if search.spent > planner.scan_cost
            && planner.plan == Plan::Auto
            && search.spent > PATIENCE * planner.scan_cost + search.hits.len as f64 * HIT_COST
        {
            search.phase = Phase::NeedsScan;
        }
    }

    pub fn count_answered(&self, searches: usize) -> Result<()> {
        self.meter.advance(if self.is_largest { searches } else { 0 })
    }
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
    /// Nothing farther is of interest, given the earlier segments.
    pub bound: u32,
    /// Nothing farther is looked for in this segment.
    pub radius: u32,
    /// Whether `radius` is short of the bound for the sake of speed, so that it may find too few.
    pub is_capped: bool,
    pub phase: Phase,
    /// The planner's cost of its work since it last started, and of all before that.
    pub spent: f64,
    pub spent_before: f64,
    /// Whether `hits` holds exactly those that count.
    pub is_trimmed: bool,
    pub hits: Span,
    /// Those of the earlier segments. Each has the first by id of its own ties, so all are kept.
    pub found: Span,
    pub stats: Stats,
}

impl<'q> Search<'q> {
    pub fn new(query: &'q [u64], goal: &Goal) -> Self {
        Self {
            query,
            bound: goal.radius,
            radius: goal.radius,
            is_capped: false,
            phase: Phase::Done,
            spent: 0.0,
            spent_before: 0.0,
            is_trimmed: false,
            hits: Span::default(),
            found: Span::default(),
            stats: Stats::of_tables(),
        }
    }

    /// Starts on a segment, or starts on it again.
    pub fn start(&mut self) {
        (self.radius, self.is_capped, self.phase) = (self.bound, false, Phase::Probing);
        self.spent_before += std::mem::take(&mut self.spent);
        self.is_trimmed = false;
        self.hits.len = 0;
    }

    /// Takes hits that are within the radius.
    #[inline(always)]
    pub fn offer(
        &mut self,
        hits: impl ExactSizeIterator<Item = Hit>,
        goal: &Goal,
        pool: &mut HitPool,
    ) -> Result<()> {
        if pool.len() + hits.len() > goal.most_held {
            return Err(Error::overfull());
        }
        pool.extend(&mut self.hits, hits);
        if self.is_trimmed && goal.keeps_order() {
            self.insert_latest(goal.limit, pool);
            return Ok(());
        }
        self.is_trimmed = false;
        if self.hits.len / 2 >= goal.limit || goal.keeps_order() {
            self.trim(goal, pool);
        }
        Ok(())
    }

    /// Moves the hits after the first `limit`, which are in order, to their places among those.
    #[inline(always)]
    fn insert_latest(&mut self, limit: usize, pool: &mut HitPool) {
        let (best, latest) = pool.get(self.hits).split_at_mut(limit);
        for &hit in latest.iter() {
            let mut place = limit - 1;
            if hit < best[place] {
                while place > 0 && hit < best[place - 1] {
                    best[place] = best[place - 1];
                    place -= 1;
                }
                best[place] = hit;
            }
        }
        self.radius = best[limit - 1].distance;
        self.hits.len = limit;
    }

    /// Once there are enough hits, shrinks the radius to the last that counts.
    pub fn trim(&mut self, goal: &Goal, pool: &mut HitPool) {
        if self.hits.len >= goal.limit
            && !self.is_trimmed
            && self.drop_repeats(goal, pool) >= goal.limit
        {
            let (nearer, last, _) = pool.get(self.hits).select_nth_unstable(goal.limit - 1);
            if goal.keeps_order() {
                nearer.sort_unstable();
            }
            self.radius = last.distance;
            (self.is_capped, self.is_trimmed, self.hits.len) = (false, true, goal.limit);
        }
    }

    /// Returns how many hits are left.
    fn drop_repeats(&mut self, goal: &Goal, pool: &mut HitPool) -> usize {
        if goal.is_multi {
            self.hits.len = keep_nearest_of_each(pool.get(self.hits));
        }
        self.hits.len
    }

    /// Looks no farther than `radius` for now.
    pub fn cap(&mut self, radius: u32) {
        (self.radius, self.is_capped) = (radius, true);
    }

    /// Forgets the hits, since a scan finds them again, but keeps the bound that they gave.
    pub fn restart_for_scan(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        if self.is_capped {
            self.radius = self.bound;
        }
        self.is_trimmed = false;
        self.hits.len = 0;
    }

    /// Adds the segment's hits to those found, and tightens the bound for the next.
    pub fn end_segment(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        if self.drop_repeats(goal, pool) == 0 {
            return;
        }
        pool.append(&mut self.found, &mut self.hits);
        let found = pool.get(self.found);
        // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
        found.sort();
        if let Some(last) = found.get(goal.limit - 1) {
            self.bound = last.distance;
            self.found.len = found.partition_point(|hit| hit.distance <= self.bound);
        }
    }
}
