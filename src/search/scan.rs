//! The linear scan. Each tile of entries serves every query while it is in the CPU's cache.

use super::batch::{Batch, Phase, Searcher};
use super::goal::Scope;
use crate::Result;
use crate::progress::Pulse;
use crate::tables::Chunk;

/// Answers the searches that need a scan, and counts them on the meter as it goes.
pub(super) fn scan(searcher: Searcher, Batch { searches, pool }: &mut Batch) -> Result<()> {
    let Searcher { reader, planner, goal, meter } = searcher;
    let mut searches: Vec<_> =
        searches.iter_mut().filter(|s| s.phase == Phase::NeedsScan).collect();
    searches.iter_mut().for_each(|search| search.restart_for_scan(goal, pool));
    let (count, words) = (searches.len(), reader.ring().width().words());
    let (mut near, mut pulse, mut scanned, mut reported) = (Vec::new(), Pulse::new(meter), 0, 0);

    let mut scan_chunk = |chunk: &Chunk| {
        for (first, tile) in chunk.panel().tiles() {
            for search in &mut searches {
                near.clear();
                planner.kernel.scan(tile, search.query, search.radius, &mut near);
                for near in &near {
                    if near.distance <= search.radius {
                        search.offer(
                            near.distance,
                            &[chunk.serial(first + near.index as usize)],
                            goal,
                            pool,
                        )?;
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
    };
    match goal.filter.map_or_else(|| reader.all_chunks().map(Scope::Chunks), |f| f.scope(reader))? {
        Scope::Chunks(mut chunks) => {
            chunks.try_for_each(|chunk| scan_chunk(&reader.pin().chunk(chunk)?))?
        }
        Scope::Shortlist(chunks) => chunks.iter().try_for_each(&mut scan_chunk)?,
    }
    searches.iter_mut().for_each(|search| search.stats.candidates += scanned);
    meter.advance(count - reported)
}
