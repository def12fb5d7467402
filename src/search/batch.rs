//! Queries in flight, and the best hits that each has so far.

use super::hits::{HitPool, HitSpan, RawHit, keep_nearest_of_each};
use super::planner::{PATIENCE, Plan, Planner};
use super::stop::Stop;
use super::target::TargetSegment;
use crate::Result;
use crate::support::progress::Meter;

/// The most searches in one batch. A pattern's label must be able to name each.
pub(crate) const MAX_SEARCHES: usize = 1 << 14;
/// What the planner allows for each hit, which a scan would have to collect too.
const HIT_COST: f64 = 60.0;
/// Longer lists of the best hits are quicker to gather and trim than to keep in order.
const MOST_IN_ORDER: usize = 32;

/// What a query did; see [`Query::explain`](crate::Query::explain).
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

/// The `k` nearest entries within `radius`.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub radius: u32,
    pub k: usize,
    /// Whether an entry can be met more than once.
    pub is_multi: bool,
    /// A batch that would hold more hits at once ends with [`Stop::Overfull`].
    pub most_held: usize,
    /// The threads that may share a long scan.
    pub threads: usize,
}

impl Goal {
    #[inline]
    pub(super) fn has_k(&self) -> bool {
        self.k != usize::MAX
    }

    /// Whether a search that has enough hits puts each further one in its place at once.
    #[inline]
    fn keeps_order(&self) -> bool {
        self.k <= MOST_IN_ORDER && !self.is_multi
    }
}

/// What the searches need in one segment.
#[derive(Clone, Copy)]
pub(super) struct Searcher<'a> {
    pub target: TargetSegment<'a>,
    pub planner: &'a Planner,
    pub goal: &'a Goal,
    pub meter: &'a Meter<'a>,
    /// The largest segment stands for all in the progress and in the plan that is reported.
    pub is_largest: bool,
}

impl Searcher<'_> {
    /// Charges a search for one probe, which `compared` so many tags.
    pub fn charge(&self, search: &mut Search, compared: usize) {
        search.stats.candidates += compared as u64;
        self.spend(search, self.planner.probe_cost + compared as f64 * self.planner.tag_cost);
    }

    /// Charges a search, and gives up on the tables if skewed data has made them too dear.
    pub fn spend(&self, search: &mut Search, cost: f64) {
        let planner = self.planner;
        search.spent += cost;
        if search.spent > planner.scan_cost
            && planner.plan == Plan::Auto
            && search.spent
                > PATIENCE * planner.scan_cost + search.segment_hits.len() as f64 * HIT_COST
        {
            search.phase = Phase::NeedsScan;
        }
    }

    /// Reports progress, if this segment stands for all.
    pub fn count_answered(&self, searches: usize) -> Result<()> {
        self.meter.advance(if self.is_largest { searches } else { 0 })
    }
}

/// Searches that run together. A search's index among them is the label of its patterns.
pub(super) struct SearchBatch<'b, 'q> {
    pub searches: &'b mut [Search<'q>],
    pub pool: HitPool,
}

/// How far a search has come in the current segment.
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
    pub segment_radius: u32,
    /// Whether that is short of the bound for the sake of speed, so that it may find too few.
    pub is_capped: bool,
    pub phase: Phase,
    /// The planner's cost of its work since it last started.
    pub spent: f64,
    /// The cost of all its work before that.
    pub spent_before: f64,
    /// Whether `segment_hits` holds exactly those that count.
    pub is_trimmed: bool,
    /// The hits in the current segment.
    pub segment_hits: HitSpan,
    /// The hits of the earlier segments. Each has the first of its ties by id, so all are kept.
    pub earlier_hits: HitSpan,
    pub stats: Stats,
}

impl<'q> Search<'q> {
    pub fn new(query: &'q [u64], goal: &Goal) -> Self {
        Self {
            query,
            bound: goal.radius,
            segment_radius: goal.radius,
            is_capped: false,
            phase: Phase::Done,
            spent: 0.0,
            spent_before: 0.0,
            is_trimmed: false,
            segment_hits: HitSpan::default(),
            earlier_hits: HitSpan::default(),
            stats: Stats::of_tables(),
        }
    }

    /// Starts on a segment, or starts on it again.
    pub fn start(&mut self) {
        self.segment_radius = self.bound;
        self.is_capped = false;
        self.phase = Phase::Probing;
        self.spent_before += std::mem::take(&mut self.spent);
        self.forget_hits();
    }

    fn forget_hits(&mut self) {
        self.is_trimmed = false;
        self.segment_hits.clear();
    }

    /// Takes hits that are within the radius.
    #[inline(always)]
    pub fn offer(
        &mut self,
        hits: impl ExactSizeIterator<Item = RawHit>,
        goal: &Goal,
        pool: &mut HitPool,
    ) -> Result<(), Stop> {
        if pool.len() + hits.len() > goal.most_held {
            return Err(Stop::Overfull);
        }
        pool.extend(&mut self.segment_hits, hits);
        if self.is_trimmed && goal.keeps_order() {
            self.insert_latest(goal.k, pool);
            return Ok(());
        }
        self.is_trimmed = false;
        if self.segment_hits.len() / 2 >= goal.k || goal.keeps_order() {
            self.trim(goal, pool);
        }
        Ok(())
    }

    /// Moves the hits after the first `limit`, which are in order, in among those.
    #[inline(always)]
    fn insert_latest(&mut self, limit: usize, pool: &mut HitPool) {
        let (best, latest) = pool.get(self.segment_hits).split_at_mut(limit);
        for &hit in latest.iter() {
            let mut rank = limit - 1;
            if hit < best[rank] {
                while rank > 0 && hit < best[rank - 1] {
                    best[rank] = best[rank - 1];
                    rank -= 1;
                }
                best[rank] = hit;
            }
        }
        self.segment_radius = best[limit - 1].distance;
        self.segment_hits.truncate(limit);
    }

    /// Once there are enough hits, shrinks the radius to the last that counts.
    pub fn trim(&mut self, goal: &Goal, pool: &mut HitPool) {
        if self.segment_hits.len() >= goal.k
            && !self.is_trimmed
            && self.drop_repeats(goal, pool) >= goal.k
        {
            let (nearer, last, _) = pool.get(self.segment_hits).select_nth_unstable(goal.k - 1);
            if goal.keeps_order() {
                nearer.sort_unstable();
            }
            self.segment_radius = last.distance;
            self.is_capped = false;
            self.is_trimmed = true;
            self.segment_hits.truncate(goal.k);
        }
    }

    /// Leaves one hit for each entry, and returns how many hits are left.
    fn drop_repeats(&mut self, goal: &Goal, pool: &mut HitPool) -> usize {
        if goal.is_multi {
            let distinct = keep_nearest_of_each(pool.get(self.segment_hits));
            self.segment_hits.truncate(distinct);
        }
        self.segment_hits.len()
    }

    /// Looks no farther than `radius` for now.
    pub fn cap(&mut self, radius: u32) {
        self.segment_radius = radius;
        self.is_capped = true;
    }

    /// Looks no farther than `guess` for now, if that is short of the bound.
    pub fn try_radius(&mut self, guess: u32) {
        self.segment_radius = guess.min(self.bound);
        self.is_capped = guess < self.bound;
    }

    /// Forgets the hits, since a scan finds them again, but keeps the bound that they gave.
    pub fn restart_for_scan(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        if self.is_capped {
            self.segment_radius = self.bound;
        }
        self.forget_hits();
    }

    /// Adds the segment's hits to those found, and tightens the bound for the next.
    pub fn end_segment(&mut self, goal: &Goal, pool: &mut HitPool) {
        self.trim(goal, pool);
        if self.drop_repeats(goal, pool) == 0 {
            return;
        }
        pool.append(&mut self.earlier_hits, &mut self.segment_hits);
        let found = pool.get(self.earlier_hits);
        // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
        found.sort();
        if let Some(last) = found.get(goal.k - 1) {
            self.bound = last.distance;
            self.earlier_hits.truncate(found.partition_point(|hit| hit.distance <= self.bound));
        }
    }
}
