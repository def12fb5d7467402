//! Takes queries through the segments, largest first, with one bound on the distance for all.
//!
//! The hits that come out are in order and name [positions](super::position). They include every
//! tie that may be among the first by its id.

use super::batch::{Batch, Goal, MAX_SEARCHES, Search, Searcher, Stats};
use super::hits::{Hit, HitPool, keep_nearest_of_each};
use super::planner::{Planner, saving_in_a_batch};
use super::target::Target;
use crate::Result;
use crate::support::progress::Meter;

/// Searches that stay in the CPU's first cache, and are enough to overlap their probes.
const FEW_SEARCHES: usize = 200;

#[inline]
pub(crate) fn answer<'a>(
    targets: impl Iterator<Item = (Target<'a>, &'a Planner)>,
    query: &[u64],
    goal: &Goal,
    meter: &Meter,
) -> Result<(Vec<Hit>, Stats)> {
    let (mut targets, mut hits, mut stats) = (targets.peekable(), Vec::new(), Stats::of_tables());
    let mut is_largest = true;
    while let Some(&(target, planner)) = targets.peek().filter(|_| !goal.is_limited()) {
        let searcher = Searcher { target, planner, goal, meter, is_largest };
        let is_answered = searcher.look_up(query, &mut hits, &mut stats)?
            || searcher.scan_if_short(query, &mut hits, &mut stats)?;
        if !is_answered {
            break;
        }
        targets.next();
        is_largest = false;
    }
    if targets.peek().is_some() {
        let mut searches = [Search { stats, ..Search::new(query, goal) }];
        let pool = run(targets, &mut searches, goal, (meter, is_largest))?;
        if is_largest {
            return Ok((pool.into_hits(searches[0].found), searches[0].stats));
        }
        hits.append(&mut pool.into_hits(searches[0].found));
        stats = searches[0].stats;
    }
    if goal.is_multi {
        let distinct = keep_nearest_of_each(&mut hits);
        hits.truncate(distinct);
    }
    // Equal fingerprints arrive as sorted stretches, which the stable sort exploits.
    hits.sort();
    meter.advance(1).map(|()| (hits, stats))
}

/// Shows `visit` the hits of each query in turn. The queries have so many `words` each.
pub(crate) fn answer_each(
    targets: &[(Target, &Planner)],
    (queries, words): (&[u64], usize),
    goal: &Goal,
    meter: &Meter,
    mut visit: impl FnMut(&[Hit], Stats) -> Result<()>,
) -> Result<()> {
    let shares_nothing = targets.first().is_some_and(|&(target, planner)| {
        Searcher { target, planner, goal, meter, is_largest: true }
            .shares_nothing(queries.len() / words)
    });
    let (together, mut searches) =
        (if shares_nothing { FEW_SEARCHES } else { MAX_SEARCHES }, Vec::new());
    for queries in queries.chunks(together * words) {
        searches.clear();
        searches.extend(queries.chunks_exact(words).map(|query| Search::new(query, goal)));
        let mut pool = run(targets.iter().copied(), &mut searches, goal, (meter, true))?;
        searches.iter().try_for_each(|search| visit(pool.get(search.found), search.stats))?;
    }
    Ok(())
}

/// How one query has fared.
pub(super) struct Rehearsal {
    /// The least radius that settles it.
    pub radius: u32,
    pub hits: usize,
    /// By the planners, as one of a large batch.
    pub cost: f64,
}

/// Answers a few `queries` only to see how they fare.
pub(super) fn rehearse<'q>(
    targets: &[(Target, &Planner)],
    queries: impl Iterator<Item = &'q [u64]>,
    goal: &Goal,
    meter: &Meter,
) -> Result<Vec<Rehearsal>> {
    let mut searches = Vec::from_iter(queries.map(|query| Search::new(query, goal)));
    run(targets.iter().copied(), &mut searches, goal, (meter, false))?;
    let rehearsal = |search: Search| Rehearsal {
        radius: search.bound,
        hits: search.found.len,
        cost: search.spent_before + search.spent - saving_in_a_batch(search.stats.probes),
    };
    Ok(searches.into_iter().map(rehearsal).collect())
}

#[inline]
fn run<'a>(
    targets: impl Iterator<Item = (Target<'a>, &'a Planner)>,
    searches: &mut [Search],
    goal: &Goal,
    (meter, mut is_largest): (&Meter, bool),
) -> Result<HitPool> {
    let mut batch = Batch { searches, pool: HitPool::default() };
    for (target, planner) in targets.filter(|_| goal.limit > 0) {
        Searcher { target, planner, goal, meter, is_largest }.run(&mut batch)?;
        is_largest = false;
    }
    if is_largest {
        meter.advance(batch.searches.len())?;
    }
    Ok(batch.pool)
}
