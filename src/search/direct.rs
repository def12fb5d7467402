//! The commonest query, without the machinery of a batch: one fingerprint, and a radius so small
//! that it looks in one bucket of each table.

use super::batch::{Searcher, Stats};
use super::hits::Hit;
use super::settle::with_room;
use super::sift::slots_near;
use super::target::position;
use crate::Result;
use crate::fingerprint::width::differ;
use crate::kernel::{Pattern, Survivor};
use crate::segment::Buffers;
use crate::store::Buffer;

const MOST_TABLES: usize = 8;
const MOST_PROBES: usize = 40;
/// A larger bucket is a crowd, for which a scan may be better.
const MOST_ITEMS: usize = 2048;

impl Searcher<'_> {
    /// Appends the segment's hits. Returns `false`, having done nothing, if the query is another kind.
    pub fn look_up(self, query: &[u64], hits: &mut Vec<Hit>, stats: &mut Stats) -> Result<bool> {
        let (Searcher { target, planner, .. }, radius) = (self, self.goal.radius);
        let (ring, buffer) = (&target.segment.ring, &mut Buffer::default());
        let tables = target.segment.tables.get(..=radius as usize).unwrap_or_default();
        if !(1..=MOST_TABLES).contains(&tables.len()) || !planner.reaches(radius) {
            return Ok(false);
        }
        // A table, a pattern, and its slots until the directory has been read; then its items.
        let (mut probes, mut count) = (
            [const { (0, Pattern { tag: 0, limit: 0, slack: 0, label: 0 }, 0..0) }; MOST_PROBES],
            0,
        );
        for (number, table) in tables.iter().enumerate() {
            let (key, layout) = (ring.key(query, number), table.layout);
            let pattern = planner.budgets(radius, number).pattern(layout.tag(key), 0, 0);
            for slots in slots_near(layout, layout.prefix(key), &pattern) {
                let Some(probe) = probes.get_mut(count) else { return Ok(false) };
                table.prefetch_slot(slots.start);
                (*probe, count) = ((number, pattern, slots), count + 1);
            }
        }
        let mut latest = None;
        for (number, pattern, items) in &mut probes[..count] {
            let table = &tables[*number];
            *items = table.items(items.clone(), buffer)?;
            if items.len() > MOST_ITEMS {
                return Ok(false);
            }
            table.prefetch_tags(items.clone());
            // Tags are spread evenly, so a near one's row can be fetched before it is found.
            if latest.replace(*number) != Some(*number) {
                let share =
                    (u64::from(pattern.tag << table.layout.cell_bits) * items.len() as u64) >> 32;
                table.prefetch_rows(items.start + share as u32);
            }
        }

        let (mut survivors, buffers) = (Vec::with_capacity(8), &mut Buffers::default());
        with_room(query.len(), |difference| {
            let mut distance = None;
            for (number, pattern, items) in probes.into_iter().take(count) {
                let table = &tables[number];
                let (layout, tags) = (table.layout, table.tags(items.clone(), buffer)?);
                survivors.clear();
                planner.kernel.sift(tags, &[pattern], &mut survivors);
                (stats.probes, stats.candidates) =
                    (stats.probes + 1, stats.candidates + tags.len() as u64);
                for &Survivor { index, .. } in &survivors {
                    let tag = tags[index as usize];
                    let known = layout.known_key(0, tag ^ pattern.tag);
                    // Every table has an item for the fingerprint that was read last. If only one has
                    // that key, it is that item, and need not be read unless this table is its owner.
                    let is_known = |distance| {
                        let has_twin = |at: u32| tags.get(at as usize) == Some(&tag);
                        (ring.key(difference, number) ^ known) >> (32 - layout.prefix_bits) == 0
                            && !(has_twin(index.wrapping_sub(1)) || has_twin(index + 1))
                            && !ring.owns(number, difference, distance)
                    };
                    if !planner.may_own(ring, radius, number, known)
                        || distance.is_some_and(is_known)
                    {
                        continue;
                    }
                    let rows = table.rows(items.start + index, buffers)?;
                    target.segment.column.read(rows.first(), difference, buffers)?;
                    let distance = *distance.insert(differ(difference, query));
                    if distance <= radius && ring.owns(number, difference, distance) {
                        let hit = |&own: &u32| Hit { distance, id: position(target.number, own) };
                        target.for_each_run(table, rows, usize::MAX, buffers, |run| {
                            hits.extend(run.iter().map(hit));
                            Ok(())
                        })?;
                    }
                }
            }
            Ok(true)
        })
    }
}
