//! The memory that `preload` may fill.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::mapping::Words;
use crate::support::debug::debug_as;

/// One memory budget for what several open indexes [preload](crate::Snapshot::preload); see
/// [`Options::shared_cache`](crate::Options::shared_cache). What does not fit is searched in the
/// file. Clones are the same cache.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// use hamdex::{Index, Options, SharedCache};
///
/// let options = Options::new().shared_cache(&SharedCache::new(512 << 20));
/// let news = Index::<u64>::create_with(folder.path().join("news.hdx"), &options)?;
/// let photos = Index::<[u8; 18], String>::create_with(folder.path().join("photos.hdx"), &options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SharedCache(pub(crate) Arc<Budget>);

impl SharedCache {
    /// Allows `bytes`. Memory is taken only as indexes are preloaded, and comes back as they close.
    pub fn new(bytes: usize) -> Self {
        Self(Budget::new(bytes))
    }
}

debug_as!(<> SharedCache, "SharedCache", |cache| { capacity: cache.0.capacity });

/// Counts the bytes that preloaded copies take, up to a limit.
pub(crate) struct Budget {
    capacity: usize,
    used: AtomicUsize,
    /// The bytes that fitted the budget, but that the system would not give.
    pub refused: AtomicUsize,
}

/// Some bytes of a budget, which go back when this is dropped.
pub struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, used: 0.into(), refused: 0.into() })
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    /// So many zeros, if both the budget and the system have room.
    pub fn words(self: &Arc<Self>, count: usize) -> Option<(Words, Lease)> {
        let bytes = Words::bytes_for(count)?;
        let add = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.capacity);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        let lease = Lease { budget: self.clone(), bytes };

        let Some(words) = Words::zeroed(count) else {
            self.refused.fetch_add(bytes, Ordering::Relaxed);
            return None;
        };
        Some((words, lease))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
