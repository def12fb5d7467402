//! The one search that is not exact: it looks only at the entries that have a block equal to the
//! query's. For MinHashes, the tables are then the bands of locality-sensitive hashing.

use super::hits::Hit;
use super::target::{Target, position};
use crate::Result;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::segment::Buffers;
use crate::store::Buffer;

/// Texts from one template crowd a block. This many on either side of the query's own place in it
/// are compared, which are those that also have the most of the next block in common with it.
const NEIGHBOURS: u32 = 128;

/// The first entry within `radius` that it meets.
pub(crate) fn match_by_block(target: Target, query: &[u64], radius: u32) -> Result<Option<Hit>> {
    let (segment, other) = (target.segment, &mut [0; MAX_WORDS][..query.len()]);
    let (buffer, buffers) = (&mut Buffer::default(), &mut Buffers::default());
    for (number, table) in segment.tables.iter().enumerate() {
        let (key, layout) = (segment.ring.key(query, number), table.layout);
        let (bucket, own) =
            (table.items(layout.bucket(layout.prefix(key)), buffer)?, layout.tag(key));
        let (mut low, mut high) = (bucket.start, bucket.end);
        while low < high && bucket.len() > NEIGHBOURS as usize {
            let middle = low.midpoint(high);
            let is_below = table.tags(middle..middle + 1, buffer)?[0] < own;
            (low, high) = if is_below { (middle + 1, high) } else { (low, middle) };
        }
        let nearby =
            low.saturating_sub(NEIGHBOURS).max(bucket.start)..bucket.end.min(low + NEIGHBOURS);
        let rest_of_block = segment.ring.block_bits(number) - layout.prefix_bits;
        let tagged = nearby.clone().zip(table.tags(nearby, buffer)?);
        for (item, _) in tagged.filter(|&(_, tag)| (tag ^ own).leading_zeros() >= rest_of_block) {
            let rows = table.rows(item, buffers)?;
            segment.column.read(rows.first(), other, buffers)?;
            let distance = differ(other, query);
            if distance <= radius
                && let Some(entry) = target.next_entry(table, &mut (rows, None), buffers)?
            {
                return Ok(Some(Hit { distance, id: position(target.number, entry) }));
            }
        }
    }
    Ok(None)
}
