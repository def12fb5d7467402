//! Buckets and chunks that have been read from the file, kept while the memory budget lasts.

mod layout;

use std::sync::Arc;

use layout::Layout;
pub(crate) use layout::{chunk_of, serials_of};

use crate::mapping::{Allowance, SlotArena};
use crate::store::Header;

/// What has been read so far from one state of the index.
#[derive(Clone)]
pub(crate) struct Cache {
    pub layout: Arc<Layout>,
    pub arena: SlotArena,
    /// Entries added or removed since the layout was chosen.
    changes: u64,
}

impl Cache {
    pub fn new(header: &Header, allowance: &Arc<Allowance>) -> Arc<Self> {
        let layout = Layout::new(header, allowance.bytes());
        let room = allowance.bytes().saturating_sub(layout.slots() * 8);
        // Room for growth and for what commits outdate. Untouched pages cost nothing.
        let bytes = room.min(layout.full_bytes().saturating_mul(4).saturating_add(1 << 20));
        let arena = SlotArena::new(layout.slots(), bytes, allowance.clone());
        Arc::new(Self { layout: Arc::new(layout), arena, changes: 0 })
    }

    /// This cache without what held the `touched` entries, or `None` if the
    /// index has changed so much that a new one would serve better.
    pub fn after(mut self: Arc<Self>, touched: &[u64]) -> Option<Arc<Self>> {
        let touched = touched.chunks_exact(1 + self.layout.ring.width().words());
        if self.changes + touched.len() as u64 > self.layout.entries / 2 + 256 {
            return None;
        }
        let cache = Arc::make_mut(&mut self);
        cache.changes += touched.len() as u64;
        for entry in touched {
            for slot in cache.layout.slots_holding(entry[0], &entry[1..]) {
                cache.arena.clear(slot);
            }
        }
        (!cache.arena.is_worn()).then_some(self)
    }
}
