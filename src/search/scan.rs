//! The linear scan. Each tile of rows serves every query while it is in the CPU's cache.

use super::batch::{Batch, Phase, Searcher};
use super::hits::Hit;
use super::planner::Plan;
use super::target::{Target, position};
use crate::segment::Buffers;
use crate::store::Access;
use crate::work::progress::{Meter, Pulse};
use crate::{Kernel, Result};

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
    target.for_each_tile(|rows, tile| {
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

/// How many entries a search has met at its present radius. Rows ascend as their ids do, so once those
/// are enough, a later row counts only if it is nearer. That keeps a million ties cheap.
#[derive(Clone, Copy, Default)]
struct Met {
    radius: u32,
    count: usize,
    /// The latest hit. The next may be of the same entry.
    last: Option<Hit>,
}

impl Met {
    /// `None` if no later row can count.
    fn radius_for(&self, radius: u32, limit: usize) -> Option<u32> {
        radius.checked_sub(u32::from(self.count >= limit && self.radius == radius))
    }

    fn add(&mut self, radius: u32) {
        (self.radius, self.count) =
            (radius, if self.radius == radius { self.count + 1 } else { 1 });
    }
}

/// Answers the searches that need a scan, and counts them on the meter as it goes.
pub(super) fn scan(searcher: Searcher, Batch { searches, pool }: &mut Batch) -> Result<()> {
    let Searcher { target, planner, goal, meter, is_largest } = searcher;
    let needing = searches.iter_mut().filter(|search| search.phase == Phase::NeedsScan);
    let mut searches = Vec::from_iter(needing.map(|search| (search, Met::default())));
    searches.iter_mut().for_each(|(search, _)| search.restart_for_scan(goal, pool));
    let (count, words) = (searches.len(), target.segment.column.words);
    let (mut near, mut pulse, mut scanned, mut reported) = (Vec::new(), Pulse::new(meter), 0, 0);
    let buffers = &mut Buffers::new(Access::Pass);

    target.for_each_tile(|rows, tile| {
        for (search, met) in &mut searches {
            let Some(radius) = met.radius_for(search.radius, goal.limit) else { continue };
            near.clear();
            planner.kernel.scan(tile, search.query, radius, &mut near);
            for near in &near {
                let Some(radius) = met.radius_for(search.radius, goal.limit) else { break };
                if near.distance <= radius
                    && let Some(entry) = target.entry(rows.at(near.index), buffers)?
                {
                    let hit = Hit { distance: near.distance, id: position(target.number, entry) };
                    match met.last.filter(|last| last.id == hit.id) {
                        Some(last) if last <= hit => continue,
                        Some(_) => {}
                        None => met.add(search.radius),
                    }
                    search.offer([*met.last.insert(hit)].into_iter(), goal, pool)?;
                }
            }
            pulse.add(tile.len() * words + 64 * near.len())?;
        }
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
    for (search, _) in searches {
        search.stats.candidates += scanned;
        if is_largest {
            search.stats.plan = Plan::Scan;
        }
    }
    searcher.count_answered(count - reported)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_passed_over_only_at_the_radius_that_had_enough() {
        let mut met = Met::default();
        met.add(3);
        assert_eq!(met.radius_for(3, 2), Some(3));
        met.add(3);
        assert_eq!([met.radius_for(3, 2), met.radius_for(1, 2)], [Some(2), Some(1)]);
    }
}
