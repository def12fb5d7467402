//! The linear scan. Each tile of entries serves every query while it is in the CPU's cache.

use super::batch::{Batch, Phase, Searcher, Stats};
use super::goal::{Goal, Scope};
use super::hits::Hit;
use super::planner::Plan;
use crate::Result;
use crate::tables::Chunk;
use crate::work::progress::Pulse;

impl Searcher<'_> {
    /// Shows `visit` every hit of one query within the radius, in no order, and holds none.
    pub fn scan_one(
        self,
        query: &[u64],
        mut visit: impl FnMut(Hit) -> Result<()>,
    ) -> Result<Stats> {
        let (mut near, mut stats) = (Vec::new(), Stats { plan: Plan::Scan, ..Stats::default() });
        for_each_chunk(self, |chunk| {
            for (first, tile) in chunk.panel().tiles() {
                near.clear();
                self.planner.kernel.scan(tile, query, self.goal.radius, &mut near);
                for near in &near {
                    let id = chunk.serial(first + near.index as usize);
                    if self.goal.allows(id)? {
                        visit(Hit { distance: near.distance, id })?;
                    }
                }
            }
            stats.candidates += chunk.len() as u64;
            self.meter.advance(0)
        })?;
        Ok(stats)
    }
}

fn for_each_chunk(searcher: Searcher, mut visit: impl FnMut(&Chunk) -> Result<()>) -> Result<()> {
    let Searcher { reader, goal, .. } = searcher;
    match goal.filter.map_or_else(|| reader.all_chunks().map(Scope::Chunks), |f| f.scope(reader))? {
        Scope::Chunks(mut chunks) => {
            chunks.try_for_each(|chunk| visit(&reader.pin().chunk(chunk)?))
        }
        Scope::Shortlist(chunks) => chunks.iter().try_for_each(visit),
    }
}

/// The hits that one search has met in the current stretch of ascending ids. Once they are enough,
/// the rest of the stretch counts only if it is nearer, which keeps a million ties cheap.
#[derive(Clone, Copy, Default)]
struct Met {
    stretch_end: Option<u64>,
    radius: u32,
    count: usize,
}

impl Met {
    /// `None` if nothing in the tile can count.
    #[inline]
    fn radius_for(&self, stretch_end: Option<u64>, radius: u32, limit: usize) -> Option<u32> {
        let is_enough =
            self.count >= limit && (self.stretch_end, self.radius) == (stretch_end, radius);
        radius.checked_sub(u32::from(is_enough && stretch_end.is_some()))
    }

    fn add(&mut self, stretch_end: Option<u64>, radius: u32) {
        if (self.stretch_end, self.radius) != (stretch_end, radius) {
            *self = Self { stretch_end, radius, count: 0 };
        }
        self.count += 1;
    }
}

/// Answers the searches that need a scan, and counts them on the meter as it goes.
pub(super) fn scan(searcher: Searcher, Batch { searches, pool }: &mut Batch) -> Result<()> {
    let Searcher { reader, planner, goal, meter } = searcher;
    let needing = searches.iter_mut().filter(|search| search.phase == Phase::NeedsScan);
    let mut searches = Vec::from_iter(needing.map(|search| (search, Met::default())));
    searches.iter_mut().for_each(|(search, _)| search.restart_for_scan(goal, pool));
    let (count, words) = (searches.len(), reader.ring().width().words());
    let (mut near, mut pulse, mut scanned, mut reported) = (Vec::new(), Pulse::new(meter), 0, 0);
    let unfiltered = &Goal { filter: None, ..*goal };

    for_each_chunk(searcher, |chunk| {
        for (first, tile) in chunk.panel().tiles() {
            let end =
                goal.names.map_or(Some(u64::MAX), |_| reader.end_of_sorted(chunk.serial(first)));
            let end = end.filter(|&end| chunk.serial(first + tile.len() - 1) < end);
            for (search, met) in &mut searches {
                let Some(radius) = met.radius_for(end, search.radius, goal.limit) else { continue };
                near.clear();
                planner.kernel.scan(tile, search.query, radius, &mut near);
                for near in &near {
                    let serial = chunk.serial(first + near.index as usize);
                    let Some(radius) = met.radius_for(end, search.radius, goal.limit) else {
                        break;
                    };
                    if near.distance <= radius && goal.allows(serial)? {
                        met.add(end, search.radius);
                        search.offer(near.distance, &[serial], unfiltered, pool)?;
                    }
                }
                pulse.add(tile.len() * words + 64 * near.len())?;
            }
        }
        scanned += chunk.len() as u64;
        let due = (count as u64 * scanned / planner.scanned.max(1)).min(count as u64 - 1) as usize;
        if due > reported {
            meter.advance(due - std::mem::replace(&mut reported, due))
        } else {
            Ok(())
        }
    })?;
    searches.iter_mut().for_each(|(search, _)| search.stats.candidates += scanned);
    meter.advance(count - reported)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_passed_over_only_in_the_stretch_and_at_the_radius_that_had_enough() {
        let (mut met, stretch) = (Met::default(), Some(100));
        met.add(stretch, 3);
        assert_eq!(met.radius_for(stretch, 3, 2), Some(3));
        met.add(stretch, 3);
        assert_eq!(met.radius_for(stretch, 3, 2), Some(2));
        assert_eq!(
            [met.radius_for(Some(200), 3, 2), met.radius_for(stretch, 1, 2)],
            [Some(3), Some(1)]
        );
    }
}
