//! Keeps parts in the file although no manifest may list them: those of work that is not published
//! yet, and those that a merge is reading.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::database::Store;
use crate::support::parallel::lock;

pub(crate) struct Hold {
    pub(super) store: Arc<Store>,
    seeds: Mutex<Vec<u64>>,
    /// Whether the file has slabs that only this knows of, which go when it does.
    pub(super) has_drafts: AtomicBool,
}

impl Hold {
    pub fn new(store: &Arc<Store>, seeds: impl IntoIterator<Item = u64>) -> Arc<Self> {
        let seeds = Vec::from_iter(seeds);
        lock(&store.held).extend(&seeds);
        Arc::new(Self { store: store.clone(), seeds: seeds.into(), has_drafts: false.into() })
    }

    /// The name of a new part.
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
            held.iter().position(|&own| own == seed).map(|place| held.swap_remove(place));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let has_drafts = *self.has_drafts.get_mut();
        self.release();
        // A store that only this keeps open is mostly a temporary one. Else, or if this fails, a later
        // writer does it.
        if has_drafts && Arc::strong_count(&self.store) > 1 {
            let _ = self.store.drop_orphans();
        }
    }
}
