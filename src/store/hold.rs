//! Keeps parts in the file although no manifest may list them: those of work that is not published
//! yet, and those that a merge is reading.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::database::Store;
use crate::support::parallel::lock;

/// Keeps the parts with these seeds from being deleted, until it is released or dropped.
pub(crate) struct Hold {
    pub(super) store: Arc<Store>,
    seeds: Mutex<Vec<u64>>,
    /// Whether the file has slabs that only this knows of, which go when it does.
    has_drafts: AtomicBool,
}

impl Hold {
    pub fn new(store: &Arc<Store>, seeds: impl IntoIterator<Item = u64>) -> Arc<Self> {
        let seeds = Vec::from_iter(seeds);
        lock(&store.held).extend(&seeds);
        Arc::new(Self { store: store.clone(), seeds: seeds.into(), has_drafts: false.into() })
    }

    /// Notes that slabs of its parts are about to be committed.
    pub(super) fn note_drafts(&self) {
        self.has_drafts.store(true, Ordering::Relaxed);
    }

    /// Chooses the seed of a new part, and holds that part too.
    pub(super) fn new_seed(&self) -> u64 {
        let seed = RandomState::new().hash_one(std::time::SystemTime::now());
        lock(&self.seeds).push(seed);
        lock(&self.store.held).push(seed);
        seed
    }

    /// From now on its parts stay only while a manifest lists them.
    pub(super) fn release(&self) {
        self.has_drafts.store(false, Ordering::Relaxed);
        let seeds = std::mem::take(&mut *lock(&self.seeds));
        let mut held = lock(&self.store.held);
        for seed in seeds {
            if let Some(index) = held.iter().position(|&held_seed| held_seed == seed) {
                held.swap_remove(index);
            }
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let has_drafts = *self.has_drafts.get_mut();
        self.release();
        // A store that only this keeps open is mostly a temporary one, and not worth tidying. Whatever
        // stays behind, for that reason or after a failure, a later writer deletes.
        let is_store_in_use = Arc::strong_count(&self.store) > 1;
        if has_drafts && is_store_in_use {
            let _ = self.store.drop_orphans();
        }
    }
}
