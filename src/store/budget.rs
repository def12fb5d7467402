//! The memory that `preload` may fill.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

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

    /// Its size in bytes.
    pub fn capacity(&self) -> usize {
        self.0.capacity
    }
}

impl fmt::Debug for SharedCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedCache").field("capacity", &self.capacity()).finish()
    }
}

pub(crate) struct Budget {
    capacity: usize,
    used: AtomicUsize,
}

/// A share of a budget, which goes back when this is dropped.
pub struct Lease(Arc<Budget>, usize);

impl Budget {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, used: AtomicUsize::new(0) })
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub(super) fn lease(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        let add = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.capacity);
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
        Some(Lease(self.clone(), bytes))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Ordering::Relaxed);
    }
}
