//! The tables as searches see them: flat blocks, filled from range scans on first touch and kept
//! while the memory budget lasts.

mod bucket;
mod entries;
mod layout;
mod tables;

use std::sync::Arc;

pub(crate) use bucket::Bucket;
use layout::Layout;
pub(crate) use tables::Tables;

use crate::fingerprint::Words;
use crate::mapping::{Allowance, Shelf};
use crate::store::Header;

/// The blocks read so far from one state of the index.
#[derive(Clone)]
pub(crate) struct Cache {
    layout: Arc<Layout>,
    shelf: Shelf,
    /// Entries added or removed since the layout was chosen.
    changes: u64,
}

impl Cache {
    pub fn new(header: &Header, allowance: &Arc<Allowance>) -> Arc<Self> {
        let layout = Layout::new(header, allowance.bytes());
        let room = allowance.bytes().saturating_sub(layout.slots() * 8);
        // Room for growth and for blocks that commits outdate. Untouched pages cost nothing.
        let bytes = room.min(layout.full_bytes().saturating_mul(4).saturating_add(1 << 20));
        let shelf = Shelf::new(layout.slots(), bytes, allowance.clone());
        Arc::new(Self { layout: Arc::new(layout), shelf, changes: 0 })
    }

    /// This cache without the blocks of the `touched` rows and fingerprints, or `None` if the
    /// index has changed so much that a new one would serve better.
    pub fn after(mut self: Arc<Self>, touched: &[(u64, Words)]) -> Option<Arc<Self>> {
        if self.changes + touched.len() as u64 > self.layout.entries / 2 + 256 {
            return None;
        }
        let cache = Arc::make_mut(&mut self);
        cache.changes += touched.len() as u64;
        for (row, fingerprint) in touched {
            for slot in cache.layout.slots_holding(*row, fingerprint) {
                cache.shelf.clear(slot);
            }
        }
        (!cache.shelf.is_worn()).then_some(self)
    }
}
