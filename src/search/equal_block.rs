//! The one search that is not exact: it looks only at the entries that have a block equal to the
//! query's. For MinHashes, the tables are then the bands of locality-sensitive hashing.

use std::ops::Range;

use super::target::Target;
use crate::Result;
use crate::segment::{Buffers, Segment, Table};
use crate::store::Buffer;

/// So many tags are read at once, rather than halved again.
const TAGS_AT_ONCE: u32 = 128;

/// The first of `items`, which are of one bucket, whose tag is not below `tag`.
fn seek(table: &Table, items: Range<u32>, tag: u64, buffer: &mut Buffer) -> Result<u32> {
    let Range { start: mut low, end: mut high } = items;
    while high - low > TAGS_AT_ONCE {
        let middle = low.midpoint(high);
        let is_below = u64::from(table.tags(middle..middle + 1, buffer)?[0]) < tag;
        (low, high) = if is_below { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low + table.tags(low..high, buffer)?.partition_point(|&own| u64::from(own) < tag) as u32)
}

/// The items of table `number` that have the same block as `query`.
fn equal_items(
    segment: &Segment,
    query: &[u64],
    number: usize,
    buffer: &mut Buffer,
) -> Result<Range<u32>> {
    let (table, key) = (&segment.tables[number], segment.ring.key(query, number));
    let (layout, free_bits) =
        (table.layout, 32 + table.layout.prefix_bits - segment.ring.block_bits(number));
    let bucket = table.items(layout.bucket(layout.prefix(key)), buffer)?;
    let least = u64::from(layout.tag(key)) >> free_bits << free_bits;
    let start = seek(table, bucket.clone(), least, buffer)?;
    Ok(start..seek(table, start..bucket.end, least + (1 << free_bits), buffer)?)
}

/// Shows `visit` each entry that has the query's block `number`, until it returns `false`.
pub(crate) fn for_each_with_block(
    target: Target,
    (query, number): (&[u64], usize),
    buffers: &mut Buffers,
    mut visit: impl FnMut(u32) -> bool,
) -> Result<()> {
    let table = &target.segment.tables[number];
    for item in equal_items(target.segment, query, number, &mut Buffer::default())? {
        let rows = &mut (table.rows(item, buffers)?, None);
        while let Some(entry) = target.next_entry(table, rows, buffers)? {
            if !visit(entry) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Has the CPU fetch the query's bucket of every table at once.
pub(crate) fn prefetch_blocks(segment: &Segment, query: &[u64]) -> Result<()> {
    let buckets = segment.tables.iter().enumerate().map(|(number, table)| {
        (table, table.layout.bucket(table.layout.prefix(segment.ring.key(query, number))))
    });
    buckets.clone().for_each(|(table, slots)| table.prefetch_slot(slots.start));
    for (table, slots) in buckets.filter(|_| !segment.is_read_each_time()) {
        table.prefetch_tag(table.items(slots, &mut Buffer::default())?.start);
    }
    Ok(())
}
