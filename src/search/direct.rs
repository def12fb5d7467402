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
            tables.len(),
        );
        // Each table's own cell comes first. Its TLB misses overlap with the other tables' only if
        // their prefetches stand side by side, and then serve its other cells too.
        for (number, table) in tables.iter().enumerate() {
            let (key, layout) = (ring.key(query, number), table.layout);
            let pattern = planner.budgets(radius, number).pattern(layout.tag(key), 0, 0);
            let mut cells = slots_near(layout, layout.prefix(key), &pattern);
            probes[number] = (number, pattern, cells.next().unwrap_or_default());
            for slots in cells {
                let Some(probe) = probes.get_mut(count) else { return Ok(false) };
                (*probe, count) = ((number, pattern, slots), count + 1);
            }
        }
        probes[..count]
            .iter()
            .for_each(|(number, _, slots)| tables[*number].prefetch_slot(slots.start));
        let (own, others) = probes[..count].split_at_mut(tables.len());
        for ((_, _, items), table) in own.iter_mut().zip(tables) {
            *items = table.items(items.clone(), buffer)?;
        }
        own.iter().zip(tables).for_each(|((_, _, items), table)| table.prefetch_tag(items.start));
        // Tags are spread evenly, so a near one's row can be fetched before it is found. Among many
        // cells that pays only in the first table, which owns most hits.
        let guessed = if others.is_empty() { tables.len() } else { 1 };
        for ((_, pattern, items), table) in own.iter().zip(tables).take(guessed) {
            let share =
                (u64::from(pattern.tag << table.layout.cell_bits) * items.len() as u64) >> 32;
            table.prefetch_item(items.start + share as u32);
        }
        for (number, _, items) in others {
            *items = tables[*number].items(items.clone(), buffer)?;
        }
        for (number, _, items) in &probes[..count] {
            match items.len() {
                // A loop over a cell's two or three lines would be mispredicted.
                1..=48 if !tables[*number].is_cold() => {
                    [items.start, items.start + items.len() as u32 / 2, items.end - 1]
                        .into_iter()
                        .for_each(|item| tables[*number].prefetch_tag(item))
                }
                ..=MOST_ITEMS => tables[*number].prefetch_tags(items.clone()),
                _ => return Ok(false),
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
                    let (item, known_bits) = (items.start + index, layout.prefix_bits + 32);
                    let distance = *distance.insert(match table.tails() {
                        Some(tails) => {
                            let tail = u64::from(tails[item as usize]) << 48
                                ^ ring.key(query, number) << known_bits;
                            difference[0] = ring.fingerprint(known | tail >> known_bits, number);
                            difference[0].count_ones()
                        }
                        None => {
                            target.segment.column.read(
                                table.rows(item, buffers)?.first(),
                                difference,
                                buffers,
                            )?;
                            differ(difference, query)
                        }
                    });
                    if distance <= radius && ring.owns(number, difference, distance) {
                        let rows = table.rows(item, buffers)?;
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
