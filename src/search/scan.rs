//! The linear scan. Each tile of rows serves every query while it is in the CPU's cache.

use std::ops::Range;

use super::batch::{Goal, Phase, Search, SearchBatch, Searcher, Stats};
use super::hits::{HitPool, HitSpan, RawHit};
use super::planner::Plan;
use super::stop::{Stop, map_until_stop};
use super::target::TargetSegment;
use crate::kernel::{Panel, Scanner};
use crate::segment::Buffers;
use crate::store::Access;
use crate::support::progress::{Meter, Pulse};
use crate::{Kernel, Result};

/// Scanning so many words takes several times as long as starting a thread.
const WORDS_FOR_A_THREAD: usize = 1 << 20;
/// Setting up a batch would show beside a scan of so many words.
const SHORT_WORDS: usize = 1 << 15;

/// Shows `visit` every hit of one query within `radius`, and holds none. Returns how many
/// fingerprints it compared.
pub(crate) fn scan_one(
    target: TargetSegment,
    kernel: Kernel,
    query: &[u64],
    radius: u32,
    meter: &Meter,
    mut visit: impl FnMut(RawHit) -> Result<()>,
) -> Result<u64> {
    let buffers = &mut Buffers::new(Access::Pass);
    let mut all_near = Vec::new();
    let mut compared = 0;
    // An entry's rows follow each other, so its hit is held back until another entry's comes.
    let mut held: Option<RawHit> = None;

    target.for_each_tile(
        TargetSegment::ALL_ROWS,
        Panel::tile_size(query.len()),
        |rows, tile| {
            all_near.clear();
            kernel.scan(tile, query, radius, &mut all_near);
            for near in &all_near {
                let Some(entry) = target.entry(rows.at(near.index), buffers)? else { continue };
                let hit = target.hit(entry, near.distance);
                if let Some(earlier) = &mut held
                    && earlier.position == hit.position
                {
                    *earlier = hit.min(*earlier);
                } else if let Some(finished) = held.replace(hit) {
                    visit(finished)?;
                }
            }
            compared += tile.len() as u64;
            meter.advance(0)
        },
    )?;
    if let Some(last) = held {
        visit(last)?;
    }
    Ok(compared)
}

impl Searcher<'_> {
    /// Appends the segment's hits of one query without a limit, if a short scan is the way to them, as for
    /// the journal. Returns whether it was.
    pub fn scan_if_short(
        self,
        query: &[u64],
        hits: &mut Vec<RawHit>,
        stats: &mut Stats,
    ) -> Result<bool> {
        let Searcher { target, planner, goal, meter, is_largest } = self;
        if planner.reaches(goal.radius) || planner.scanned as usize * query.len() > SHORT_WORDS {
            return Ok(false);
        }
        stats.candidates += scan_one(target, planner.kernel, query, goal.radius, meter, |hit| {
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
struct EntriesMet {
    count: usize,
    /// The latest hit. The next may be of the same entry.
    last: Option<RawHit>,
}

impl EntriesMet {
    /// The radius within which a later row counts, or `None` if none can.
    fn radius_for(&self, radius: u32, limit: usize) -> Option<u32> {
        radius.checked_sub(u32::from(self.count >= limit))
    }

    /// Takes note of a hit, unless its entry has just had one that is as near. Returns whether it did.
    #[inline(always)]
    fn note(&mut self, hit: RawHit) -> bool {
        match self.last {
            Some(last) if last.position == hit.position => {
                if last <= hit {
                    return false;
                }
            }
            _ => self.count += 1,
        }
        self.last = Some(hit);
        true
    }
}

/// Answers the searches that need a scan, and counts them on the meter as it goes.
pub(super) fn scan(searcher: Searcher, batch: &mut SearchBatch) -> Result<(), Stop> {
    let Searcher { target, planner, goal, is_largest, .. } = searcher;
    let pool = &mut batch.pool;
    let needing = batch.searches.iter_mut().filter(|search| search.phase == Phase::NeedsScan);
    let mut searches = Vec::from_iter(needing);

    let words = target.segment.column.words;
    let threads = goal.threads.min(planner.scanned as usize * words / WORDS_FOR_A_THREAD);
    let rounds = searches.len().div_ceil(Scanner::most_queries(words));
    let together = searches.len().div_ceil(rounds);
    for searches in searches.chunks_mut(together) {
        searches.iter_mut().for_each(|search| search.restart_for_scan(goal, pool));
        let scanned = match target.shares(threads)? {
            Some(shares) => scan_in_parallel(searcher, &shares, searches, pool)?,
            None => scan_rows(searcher, TargetSegment::ALL_ROWS, searches, pool)?,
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

/// What one thread has found in its share of the rows.
struct ScannedShare {
    /// For each search, its hits in the `pool`.
    spans: Vec<HitSpan>,
    pool: HitPool,
    rows: u64,
}

/// Gives each of the `shares` of rows to a thread. Returns how many rows they compared.
fn scan_in_parallel<'q>(
    searcher: Searcher,
    shares: &[Range<u32>],
    searches: &mut [&mut Search<'q>],
    pool: &mut HitPool,
) -> Result<u64, Stop> {
    let goal = &Goal { most_held: searcher.goal.most_held / shares.len(), ..*searcher.goal };
    let worker = Searcher { goal, is_largest: false, ..searcher };
    let copy = |search: &&mut Search<'q>| {
        Search::new(search.query, &Goal { radius: search.segment_radius, ..*goal })
    };
    let scanned_shares = map_until_stop(shares.len(), shares.len(), |share| {
        let mut copies = Vec::from_iter(searches.iter().map(copy));
        let mut pool = HitPool::default();
        let rows =
            scan_rows(worker, shares[share].clone(), &mut Vec::from_iter(&mut copies), &mut pool)?;
        let spans = copies.iter().map(|copy| copy.segment_hits).collect();
        Ok(ScannedShare { spans, pool, rows })
    })?;

    let mut scanned = 0;
    for mut share in scanned_shares {
        for (search, span) in searches.iter_mut().zip(share.spans) {
            search.offer(share.pool.get(span).iter().copied(), searcher.goal, pool)?;
        }
        scanned += share.rows;
    }
    searcher.count_answered(searches.len())?;
    Ok(scanned)
}

/// Compares the searches with one `share` of the rows. Returns how many rows it compared.
fn scan_rows(
    searcher: Searcher,
    share: Range<u32>,
    searches: &mut [&mut Search],
    pool: &mut HitPool,
) -> Result<u64, Stop> {
    let Searcher { target, planner, goal, meter, .. } = searcher;
    let count = searches.len();
    let queries = searches.iter().map(|search| search.query).collect();
    let mut scanner = Scanner::new(planner.kernel, queries);
    for (number, search) in searches.iter().enumerate() {
        scanner.set_radius(number, Some(search.segment_radius));
    }
    let mut all_met = vec![EntriesMet::default(); count];
    let mut pulse = Pulse::new(meter);
    let buffers = &mut Buffers::new(Access::Pass);
    let mut scanned = 0;
    let mut reported = 0;

    target.for_each_tile(share, scanner.tile_size(), |rows, tile| -> Result<(), Stop> {
        scanner.scan(tile, |number, all_near| -> Result<_, Stop> {
            let search = &mut *searches[number];
            let met = &mut all_met[number];
            for near in all_near {
                let Some(radius) = met.radius_for(search.segment_radius, goal.k) else { break };
                if near.distance <= radius
                    && let Some(entry) = target.entry(rows.at(near.index), buffers)?
                {
                    let hit = target.hit(entry, near.distance);
                    if met.note(hit) {
                        search.offer([hit].into_iter(), goal, pool)?;
                    }
                }
            }
            pulse.add(64 * all_near.len())?;
            Ok(met.radius_for(search.segment_radius, goal.k))
        })?;
        pulse.add(count * tile.len() * target.segment.column.words)?;
        scanned += tile.len() as u64;

        let due = searches_due(count, scanned, planner.scanned);
        if due > reported {
            searcher.count_answered(due - reported)?;
            reported = due;
        }
        Ok(())
    })?;
    searcher.count_answered(count - reported)?;
    Ok(scanned)
}

/// How many of a scan's `searches` count as answered once it has `scanned` so many of its `rows`. They
/// all end together, but progress should be steady. The last counts only at the end.
#[inline]
fn searches_due(searches: usize, scanned: u64, rows: u64) -> usize {
    if searches <= 1 {
        return 0;
    }
    (searches as u64 * scanned / rows.max(1)).min(searches as u64 - 1) as usize
}
