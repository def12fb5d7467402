//! The one search that is not exact: it looks only at the entries that have a block equal to the
//! query's. For MinHashes, the tables are then the bands of locality-sensitive hashing.

use std::ops::Range;

use super::target::{PostingEntries, TargetSegment};
use crate::Result;
use crate::segment::{Buffers, Segment, Table};
use crate::store::Buffer;

/// So many tags are read at once, rather than halved again.
const TAGS_AT_ONCE: u32 = 128;

/// The first of `postings`, which are of one bucket, whose tag is not below `tag`.
fn seek(table: &Table, postings: Range<u32>, tag: u64, buffer: &mut Buffer) -> Result<u32> {
    let Range { start: mut low, end: mut high } = postings;
    while high - low > TAGS_AT_ONCE {
        let middle = low.midpoint(high);
        let is_below = u64::from(table.tags(middle..middle + 1, buffer)?[0]) < tag;
        if is_below {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low + table.tags(low..high, buffer)?.partition_point(|&other| u64::from(other) < tag) as u32)
}

/// The postings of table `number` that have the same block as `query`.
fn equal_postings(
    segment: &Segment,
    query: &[u64],
    number: usize,
    buffer: &mut Buffer,
) -> Result<Range<u32>> {
    let table = &segment.tables[number];
    let layout = table.layout;
    let key = segment.ring.key(query, number);
    // The last bits of the tag lie beyond the block, and may have any value.
    let free_bits = 32 + layout.prefix_bits - segment.ring.block_bits(number);

    let bucket = table.postings(layout.bucket(layout.prefix(key)), buffer)?;
    let least = u64::from(layout.tag(key)) >> free_bits << free_bits;
    let start = seek(table, bucket.clone(), least, buffer)?;
    Ok(start..seek(table, start..bucket.end, least + (1 << free_bits), buffer)?)
}

/// Shows `visit` each entry that has the query's block `number`, until it returns `false`.
pub(crate) fn for_each_with_block(
    target: TargetSegment,
    query: &[u64],
    number: usize,
    buffers: &mut Buffers,
    mut visit: impl FnMut(u32) -> bool,
) -> Result<()> {
    let table = &target.segment.tables[number];
    for posting in equal_postings(target.segment, query, number, &mut Buffer::default())? {
        let entries = &mut PostingEntries::new(table.rows(posting, buffers)?);
        while let Some(entry) = target.next_entry(table, entries, buffers)? {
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
    if segment.is_read_each_time() {
        return Ok(());
    }
    for (table, slots) in buckets {
        table.prefetch_tag(table.postings(slots, &mut Buffer::default())?.start);
    }
    Ok(())
}
