//! The list of a commit's segments. To the store, each is some numbers and some parts.
//!
//! ```text
//! segment: count | numbers … | count | parts …
//! part:    seed | words | chunks in a slab | count | places …
//! ```

use redb::TableDefinition;

use super::slab::{CHUNK_WORDS, Extent};

pub const MANIFEST: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/manifest");
pub const JOURNAL: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/journal");

/// A part has fewer whole chunks than this, so that a chunk's number fits a `u32`.
const CHUNK_LIMIT: u64 = 1 << 31;

/// One segment in the manifest. Its parts are given by their extents, unless `P` says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Listing<P = Extent> {
    pub numbers: Vec<u64>,
    pub parts: Vec<P>,
}

impl Listing {
    /// Whether the places are there, which a compaction withdraws for a while.
    pub fn is_placed(&self) -> bool {
        self.parts.iter().all(Extent::is_placed)
    }
}

pub fn encode(listings: &[Listing]) -> Vec<u8> {
    let mut words = Vec::new();
    for Listing { numbers, parts } in listings {
        words.push(numbers.len() as u64);
        words.extend(numbers);
        words.push(parts.len() as u64);
        for Extent { seed, words: length, slab_chunks, places } in parts {
            words.extend([*seed, *length as u64, (*slab_chunks).into(), places.len() as u64]);
            words.extend(places);
        }
    }
    bytemuck::pod_collect_to_vec(&words)
}

/// `None` if the bytes are malformed.
pub fn decode(bytes: &[u8]) -> Option<Vec<Listing>> {
    let words: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
    let mut rest = &words[..];
    let mut listings = Vec::new();
    while !rest.is_empty() {
        let numbers = take_list(&mut rest)?;
        let count = *rest.split_off_first()?;
        let parts = (0..count).map(|_| take_extent(&mut rest)).collect::<Option<_>>()?;
        listings.push(Listing { numbers, parts });
    }
    bytes.len().is_multiple_of(8).then_some(listings)
}

fn take_list(words: &mut &[u64]) -> Option<Vec<u64>> {
    let count = usize::try_from(*words.split_off_first()?).ok()?;
    words.split_off(..count).map(<[u64]>::to_vec)
}

fn take_extent(words: &mut &[u64]) -> Option<Extent> {
    let &[seed, length, slab_chunks] = words.split_off(..3)? else { return None };
    if length / CHUNK_WORDS as u64 >= CHUNK_LIMIT || slab_chunks == 0 {
        return None;
    }
    let extent = Extent {
        seed,
        words: usize::try_from(length).ok()?,
        slab_chunks: u32::try_from(slab_chunks).ok()?,
        places: take_list(words)?,
    };
    (extent.is_placed() || extent.places.is_empty()).then_some(extent)
}
