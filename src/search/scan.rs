//! The linear scan. Each tile of rows serves every query while it is in the CPU's cache.

use std::ops::Range;

use super::batch::{Batch, Goal, Phase, Search, Searcher, Stats};
use super::hits::{Hit, HitPool};
use super::planner::Plan;
use super::target::{Target, position};
use crate::kernel::{Panel, Scanner};
use crate::segment::Buffers;
use crate::store::Access;
use crate::support::parallel;
use crate::support::progress::{Meter, Pulse};
use crate::{Kernel, Result};

/// Scanning so many words takes several times as long as starting a thread.
const WORDS_FOR_A_THREAD: usize = 1 << 20;
/// Setting up a batch would show beside a scan of so many words.
const SHORT_WORDS: usize = 1 << 15;

/// Shows `visit` every hit of one query within `radius`, and holds none. Returns how many
/// fingerprints it compared.
pub(crate) fn scan_one(
    target: Target,
    kernel: Kernel,
    (query, radius): (&[u64], u32),
    meter: &Meter,
    mut visit: impl FnMut(Hit) -> Result<()>,
) -> Result<u64> {
    let (mut near, mut compared, buffers) = (Vec::new(), 0, &mut Buffers::new(Access::Pass));
    // An entry's rows follow each other.
    let mut open = None;
    target.for_each_tile(Target::ALL_ROWS, Panel::tile_size(query.len()), |rows, tile| {
        near.clear();
        kernel.scan(tile, query, radius, &mut near);
        for near in &near {
            let Some(entry) = target.entry(rows.at(near.index), buffers)? else { continue };
            let hit = Hit { distance: near.distance, id: position(target.number, entry) };
            match &mut open {
                Some(same @ Hit { .. }) if same.id == hit.id => *same = hit.min(*same),
                _ => open.replace(hit).map_or(Ok(()), &mut visit)?,
            }
        }
        compared += tile.len() as u64;
        meter.advance(0)
    })?;
    open.map_or(Ok(()), visit).map(|()| compared)
}

impl Searcher<'_> {
    /// Appends the segment's hits of one query without a limit, if a short scan is the way to them, as for
    /// the journal. Returns whether it was.
    pub fn scan_if_short(
        self,
        query: &[u64],
        hits: &mut Vec<Hit>,
        stats: &mut Stats,
    ) -> Result<bool> {
        let Searcher { target, planner, goal, meter, is_largest } = self;
        if planner.reaches(goal.radius) || planner.scanned as usize * query.len() > SHORT_WORDS {
            return Ok(false);
        }
        stats.candidates += scan_one(target, planner.kernel, (query, goal.radius), meter, |hit| {
            hits.push(hit);
            Ok(())
        })?;
        if is_largest {
            stats.plan = Plan::Scan;
        }
        Ok(true)
    }
}

/// How many entries a search has met in this scan. Rows ascend as their ids do, so once those are enough,
/// a later row counts only if it is nearer than the last that counts. That keeps a million ties cheap.
#[derive(Clone, Copy, Default)]
struct Met {
    count: usize,
    /// The latest hit. The next may be of the same entry.
    last: Option<Hit>,
}

impl Met {
    /// `None` if no later row can count.
    fn radius_for(&self, radius: u32, limit: usize) -> Option<u32> {
        radius.checked_sub(u32::from(self.count >= limit))
    }
}

/// Answers the searches that need a scan, and counts them on the meter as it goes.
pub(super) fn scan(searcher: Searcher, Batch { searches, pool }: &mut Batch) -> Result<()> {
    let Searcher { target, planner, goal, is_largest, .. } = searcher;
    let needing = searches.iter_mut().filter(|search| search.phase == Phase::NeedsScan);
    let mut searches = Vec::from_iter(needing);
    let words = target.segment.column.words;
    let together = searches.len().div_ceil(searches.len().div_ceil(Scanner::most_queries(words)));
    for searches in searches.chunks_mut(together) {
        searches.iter_mut().for_each(|search| search.restart_for_scan(goal, pool));
        let shares = goal.threads.min(planner.scanned as usize * words / WORDS_FOR_A_THREAD);
        let scanned = match target.stretches(shares)? {
            Some(stretches) => scan_together(searcher, &stretches, searches, pool)?,
            None => scan_rows(searcher, Target::ALL_ROWS, searches, pool)?,
        };
        for search in searches {
            search.stats.candidates += scanned;
            search.spent += planner.scan_cost;
            if is_largest {
                search.stats.plan = Plan::Scan;
            }
        }
    }
    Ok(())
}

/// Gives each of some `stretches` of rows to a thread. Returns how many rows those were.
fn scan_together(
    searcher: Searcher,
    stretches: &[Range<u32>],
    searches: &mut [&mut Search],
    pool: &mut HitPool,
) -> Result<u64> {
    let goal = &Goal { most_held: searcher.goal.most_held / stretches.len(), ..*searcher.goal };
    let helper = Searcher { goal, is_largest: false, ..searcher };
    let shares = parallel::map(stretches.len(), stretches.len(), |share| {
        let copies = searches
            .iter()
            .map(|search| Search::new(search.query, &Goal { radius: search.radius, ..*goal }));
        let (mut copies, mut pool) = (Vec::from_iter(copies), HitPool::default());
        let rows = stretches[share].clone();
        let scanned = scan_rows(helper, rows, &mut Vec::from_iter(&mut copies), &mut pool)?;
        Ok((Vec::from_iter(copies.iter().map(|copy| copy.hits)), pool, scanned))
    })?;
    let mut all_scanned = 0;
    for (spans, mut found, scanned) in shares {
        for (search, span) in searches.iter_mut().zip(spans) {
            search.offer(found.get(span).iter().copied(), searcher.goal, pool)?;
        }
        all_scanned += scanned;
    }
    searcher.count_answered(searches.len()).map(|()| all_scanned)
}

/// Returns how many rows it compared.
fn scan_rows(
    searcher: Searcher,
    rows: Range<u32>,
    searches: &mut [&mut Search],
    pool: &mut HitPool,
) -> Result<u64> {
    let Searcher { target, planner, goal, meter, .. } = searcher;
    let (count, words) = (searches.len(), target.segment.column.words);
    let mut scanner =
        Scanner::new(planner.kernel, searches.iter().map(|search| search.query).collect());
    (0..count).for_each(|number| scanner.set_radius(number, Some(searches[number].radius)));
    let mut all_met = vec![Met::default(); count];
    let (mut pulse, buffers) = (Pulse::new(meter), &mut Buffers::new(Access::Pass));
    let (mut scanned, mut reported) = (0, 0);

    target.for_each_tile(rows, scanner.tile_size(), |rows, tile| {
        scanner.scan(tile, |number, all_near| {
            let (search, met) = (&mut *searches[number], &mut all_met[number]);
            for near in all_near {
                let Some(radius) = met.radius_for(search.radius, goal.limit) else { break };
                if near.distance <= radius
                    && let Some(entry) = target.entry(rows.at(near.index), buffers)?
                {
                    let hit = Hit { distance: near.distance, id: position(target.number, entry) };
                    match met.last.filter(|last| last.id == hit.id) {
                        Some(last) if last <= hit => continue,
                        Some(_) => {}
                        None => met.count += 1,
                    }
                    search.offer([*met.last.insert(hit)].into_iter(), goal, pool)?;
                }
            }
            pulse.add(64 * all_near.len()).map(|()| met.radius_for(search.radius, goal.limit))
        })?;
        pulse.add(count * tile.len() * words)?;
        scanned += tile.len() as u64;
        if count > 1 {
            let due =
                (count as u64 * scanned / planner.scanned.max(1)).min(count as u64 - 1) as usize;
            if due > reported {
                searcher.count_answered(due - std::mem::replace(&mut reported, due))?;
            }
        }
        Ok(())
    })?;
    searcher.count_answered(count - reported).map(|()| scanned)
}
