//! The commonest query, without the machinery of a batch: one fingerprint, and a radius so small
//! that it looks in one bucket of each table.

use super::batch::{Searcher, Stats};
use super::hits::Hit;
use super::settle::with_room;
use super::target::position;
use crate::Result;
use crate::fingerprint::width::differ;
use crate::kernel::Survivor;
use crate::segment::Buffers;
use crate::store::Buffer;

const MOST_TABLES: usize = 8;
/// A larger bucket is a crowd, for which a scan may be better.
const MOST_ITEMS: usize = 2048;

impl Searcher<'_> {
    /// Appends the segment's hits. Returns `false`, having done nothing, if the query is another kind.
    pub fn look_up(self, query: &[u64], hits: &mut Vec<Hit>, stats: &mut Stats) -> Result<bool> {
        let (Searcher { target, planner, .. }, radius) = (self, self.goal.radius);
        let (ring, buffer) = (&target.segment.ring, &mut Buffer::default());
        let tables = target.segment.tables.get(..=radius as usize).unwrap_or_default();
        let is_plain = (1..=MOST_TABLES).contains(&tables.len()) && tables[0].layout.cell_bits == 0;
        if !is_plain || !planner.reaches(radius) {
            return Ok(false);
        }
        let mut probes = [const { (0, 0..0) }; MOST_TABLES];
        for (number, (table, (key, _))) in tables.iter().zip(&mut probes).enumerate() {
            *key = ring.key(query, number);
            table.prefetch_slot(table.layout.prefix(*key));
        }
        for (table, (key, items)) in tables.iter().zip(&mut probes) {
            *items = table.items(table.layout.bucket(table.layout.prefix(*key)), buffer)?;
            if items.len() > MOST_ITEMS {
                return Ok(false);
            }
            table.prefetch_tags(items.clone());
            // Tags are spread evenly, so a near one's row can be fetched before it is found.
            let share = (u64::from(table.layout.tag(*key)) * items.len() as u64) >> 32;
            table.prefetch_rows(items.start + share as u32);
        }

        let (mut survivors, buffers) = (Vec::with_capacity(8), &mut Buffers::default());
        with_room(query.len(), |difference| {
            let mut distance = None;
            for (number, (table, (key, items))) in tables.iter().zip(probes).enumerate() {
                let (layout, tags) = (table.layout, table.tags(items.clone(), buffer)?);
                let pattern = planner.budgets(radius, number).pattern(layout.tag(key), 0, 0);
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
                        let hit = |&row: &u32| Hit { distance, id: position(target.number, row) };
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
