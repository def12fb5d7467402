//! The cache of one commit, and how it passes to the next.

use std::sync::Arc;

use super::budget::Budget;
use super::layout::{Kind, Layout};
use crate::Result;
use crate::mapping::Slots;
use crate::store::View;

/// Slots that are looked at to tell how much of a kind is cached.
const SAMPLES: usize = 64;

/// What has been read so far from one state of the index.
#[derive(Clone)]
pub(crate) struct Cache {
    pub layout: Arc<Layout>,
    pub slots: Slots,
    /// Whether other indexes use the same arena.
    is_shared: bool,
    /// Entries added or removed since the layout was chosen.
    changes: u64,
}

impl Cache {
    pub fn new(view: &View, budget: &Budget) -> Result<Arc<Self>> {
        let layout = Layout::new(&view.header, view.usual_name_bytes()?, budget.bytes());
        let slots =
            Slots::new(layout.slots(), budget.arena(layout.slots() * 8, layout.full_bytes()));
        let is_shared = matches!(budget, Budget::Shared(_));
        Ok(Arc::new(Self { layout: Arc::new(layout), slots, is_shared, changes: 0 }))
    }

    /// This cache without what held the `touched` entries, or `None` if the index has
    /// changed so much that a new one would serve better.
    pub fn after(mut self: Arc<Self>, touched: &[u64]) -> Option<Arc<Self>> {
        let touched = touched.chunks_exact(1 + self.layout.ring.width().words());
        if self.changes + touched.len() as u64 > self.layout.entries / 2 + 256 {
            return None;
        }
        let cache = Arc::make_mut(&mut self);
        cache.changes += touched.len() as u64;
        for entry in touched {
            for slot in cache.layout.slots_holding(entry[0], &entry[1..]) {
                cache.slots.clear(slot);
            }
        }
        Some(self)
    }

    /// What may be held at once, short of the part that eviction keeps free.
    pub fn usable_bytes(&self) -> usize {
        self.slots.arena().capacity_bytes() / 16 * 15
    }

    /// For buckets and for chunks, the share that will go on being read from the file: what is not
    /// cached now, less what there is room for. Reading the rest is paid for once.
    pub fn cold_shares(&self) -> [f64; 2] {
        let (layout, usable) = (&self.layout, self.usable_bytes() as f64);
        if !self.is_shared && layout.full_bytes() as f64 <= usable {
            return [0.0; 2];
        }
        let pinned = self.slots.pin();
        let held = Kind::ALL.map(|kind| {
            let slots = layout.filled_slots(kind);
            // An odd stride, so that the samples do not share their low bits.
            let samples = slots.clone().step_by((slots.len() / SAMPLES) | 1);
            let count = samples.len().max(1) as f64;
            layout.bytes(kind) as f64 * samples.filter(|&slot| pinned.has(slot)).count() as f64
                / count
        });
        let others = (usable - held.iter().sum::<f64>()).max(0.0);
        // The other indexes will take back some of what is evicted from them.
        let room = (self.slots.arena().free_bytes() as f64)
            .max(others / if self.is_shared { 2.0 } else { 1.0 });
        [Kind::Bucket, Kind::Chunk].map(|kind| {
            (1.0 - (held[kind as usize] + room) / layout.bytes(kind).max(1) as f64).max(0.0)
        })
    }
}
