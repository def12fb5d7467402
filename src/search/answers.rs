//! Takes queries through the segments, largest first, with one bound on the distance for all.
//!
//! The hits that come out are in order. They include every tie that may be among the first by its id.

use super::batch::{Goal, MAX_SEARCHES, Search, SearchBatch, Searcher, Stats};
use super::hits::{HitPool, RawHit, keep_nearest_of_each};
use super::planner::{Planner, saving_in_a_batch};
use super::position::Position;
use super::stop::{Stop, never_overfull};
use super::target::TargetSegment;
use crate::Result;
use crate::support::progress::Meter;

/// Searches that stay in the CPU's first cache, and are enough to overlap their probes.
const FEW_SEARCHES: usize = 200;

/// A segment to search, with the planner that knows its costs.
#[derive(Clone, Copy)]
pub(crate) struct PlannedSegment<'a> {
    pub target: TargetSegment<'a>,
    pub planner: &'a Planner,
}

impl<'a> PlannedSegment<'a> {
    #[inline(always)]
    fn searcher(self, goal: &'a Goal, meter: &'a Meter<'a>, is_largest: bool) -> Searcher<'a> {
        Searcher { target: self.target, planner: self.planner, goal, meter, is_largest }
    }
}

/// Many queries, and where they look.
#[derive(Clone, Copy)]
pub(crate) struct QueryBatch<'a> {
    pub segments: &'a [PlannedSegment<'a>],
    /// The words of all queries, one query after another.
    pub queries: &'a [u64],
    /// The words of one query.
    pub words: usize,
    pub goal: &'a Goal,
    /// The queries' positions, if they are the very entries that count, in the order of their ids. A
    /// join then looks for each pair once, and serves both.
    pub query_positions: Option<&'a [Position]>,
}

impl QueryBatch<'_> {
    pub(super) fn count(&self) -> usize {
        self.queries.len() / self.words
    }
}

/// Answers one query, whose `goal` must put no bound on the hits that are held.
#[inline]
pub(crate) fn answer<'a>(
    segments: impl Iterator<Item = PlannedSegment<'a>>,
    query: &[u64],
    goal: &Goal,
    meter: &Meter,
) -> Result<(Vec<RawHit>, Stats)> {
    let mut segments = segments.peekable();
    let mut hits = Vec::new();
    let mut stats = Stats::of_tables();
    let mut is_largest = true;

    // Without a limit, most segments can be answered without setting up a batch.
    while let Some(segment) = segments.peek()
        && !goal.has_k()
    {
        let searcher = segment.searcher(goal, meter, is_largest);
        let is_answered = searcher.probe_directly(query, &mut hits, &mut stats)?
            || searcher.scan_if_short(query, &mut hits, &mut stats)?;
        if !is_answered {
            break;
        }
        segments.next();
        is_largest = false;
    }

    if segments.peek().is_some() {
        let mut searches = [Search { stats, ..Search::new(query, goal) }];
        let pool = never_overfull(run(segments, &mut searches, goal, meter, is_largest))?;
        if is_largest {
            return Ok((pool.into_hits(searches[0].earlier_hits), searches[0].stats));
        }
        hits.append(&mut pool.into_hits(searches[0].earlier_hits));
        stats = searches[0].stats;
    }

    if goal.is_multi {
        let distinct = keep_nearest_of_each(&mut hits);
        hits.truncate(distinct);
    }
    // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
    hits.sort();
    meter.advance(1)?;
    Ok((hits, stats))
}

/// Shows `visit` the hits of each query in turn.
pub(crate) fn answer_each(
    batch: QueryBatch,
    meter: &Meter,
    mut visit: impl FnMut(&[RawHit], Stats) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let QueryBatch { segments, queries, words, goal, .. } = batch;
    let shares_nothing = segments
        .first()
        .is_some_and(|largest| largest.searcher(goal, meter, true).shares_nothing(batch.count()));
    let together = if shares_nothing { FEW_SEARCHES } else { MAX_SEARCHES };

    let mut searches = Vec::new();
    for queries in queries.chunks(together * words) {
        searches.clear();
        searches.extend(queries.chunks_exact(words).map(|query| Search::new(query, goal)));
        let mut pool = run(segments.iter().copied(), &mut searches, goal, meter, true)?;
        for search in &searches {
            visit(pool.get(search.earlier_hits), search.stats)?;
        }
    }
    Ok(())
}

/// How one query has fared.
pub(super) struct Rehearsal {
    /// The least radius that settles it.
    pub radius: u32,
    pub hits: usize,
    /// What the planners would charge it as one of a large batch.
    pub cost: f64,
}

/// Answers a few `queries` only to see how they fare.
pub(super) fn rehearse<'q>(
    segments: &[PlannedSegment],
    queries: impl Iterator<Item = &'q [u64]>,
    goal: &Goal,
    meter: &Meter,
) -> Result<Vec<Rehearsal>, Stop> {
    let mut searches = Vec::from_iter(queries.map(|query| Search::new(query, goal)));
    run(segments.iter().copied(), &mut searches, goal, meter, false)?;
    let rehearsal = |search: Search| Rehearsal {
        radius: search.bound,
        hits: search.earlier_hits.len(),
        cost: search.spent_before + search.spent - saving_in_a_batch(search.stats.probes),
    };
    Ok(searches.into_iter().map(rehearsal).collect())
}

/// Takes `searches` through the segments, and returns the pool that holds their hits. `is_largest` says
/// whether the first segment is [the one that stands for all](Searcher::is_largest).
#[inline]
fn run<'a>(
    segments: impl Iterator<Item = PlannedSegment<'a>>,
    searches: &mut [Search],
    goal: &Goal,
    meter: &Meter,
    mut is_largest: bool,
) -> Result<HitPool, Stop> {
    let mut batch = SearchBatch { searches, pool: HitPool::default() };
    if goal.k > 0 {
        for segment in segments {
            segment.searcher(goal, meter, is_largest).run(&mut batch)?;
            is_largest = false;
        }
    }
    // No segment has counted the searches as answered.
    if is_largest {
        meter.advance(batch.searches.len())?;
    }
    Ok(batch.pool)
}
