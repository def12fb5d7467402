//! The one search that is not exact: it looks only at the entries that have a block equal to the
//! query's. For MinHashes, the tables are then the bands of locality-sensitive hashing.

use super::goal::Filter;
use super::hits::Hit;
use crate::Result;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::tables::{Bucket, Reader};

/// Texts from one template crowd a block. This many on either side of the query's own place in it
/// are compared, which are those that also have the most of the next block in common with it.
const NEIGHBOURS: usize = 128;

/// The first entry within `radius` that it meets.
pub(crate) fn match_by_block(
    reader: &Reader,
    query: &[u64],
    radius: u32,
    filter: &dyn Filter,
) -> Result<Option<Hit>> {
    let (ring, other) = (reader.ring(), &mut [0; MAX_WORDS][..query.len()]);
    let pinned = reader.pin();
    for table in 0..ring.tables() {
        let (key, bits) = (ring.key(query, table), reader.prefix_bits(table));
        let Some(held) = pinned.bucket(table, (key >> (64 - bits)) as u32)? else { continue };
        let (bucket, own) = (held.get(), Bucket::tag(key, bits));
        let (tags, rest_of_block) = (bucket.tags(), ring.block_bits(table) - bits);
        let place = tags.partition_point(|&tag| tag < own);
        let nearby = place.saturating_sub(NEIGHBOURS)..tags.len().min(place + NEIGHBOURS);
        for index in nearby.filter(|&index| (tags[index] ^ own).leading_zeros() >= rest_of_block) {
            for &serial in bucket.serials(index).iter() {
                if !filter.allows(serial)? {
                    continue;
                }
                reader.read(serial, other)?;
                let distance = differ(other, query);
                if distance <= radius {
                    return Ok(Some(Hit { distance, id: serial }));
                }
                // The serials of an item have one fingerprint.
                break;
            }
        }
    }
    Ok(None)
}
