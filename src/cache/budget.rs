//! Where a cache gets its memory.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use crate::mapping::Arena;
use crate::work::parallel::lock;

/// One memory budget for the queries of several open indexes; see
/// [`Options::shared_cache`](crate::Options::shared_cache). What was read longest ago makes way,
/// whichever index it belongs to. Clones are the same cache.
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
pub struct SharedCache(Arc<Arena>);

impl SharedCache {
    /// Reserves address space for `bytes`. Memory is taken only as queries fill it.
    pub fn new(bytes: usize) -> Self {
        Self(Arena::new(bytes))
    }

    /// Its size in bytes, which is less than was asked for if the system refused that much.
    pub fn capacity(&self) -> usize {
        self.0.capacity_bytes()
    }
}

impl fmt::Debug for SharedCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedCache").field("capacity", &self.capacity()).finish()
    }
}

/// The memory of one handle's caches.
pub(crate) enum Budget {
    Shared(SharedCache),
    /// The arena lives while a cache uses it, and is noted with the size that was asked for.
    Own {
        bytes: usize,
        arena: Mutex<(usize, Weak<Arena>)>,
    },
}

impl Budget {
    pub fn own(bytes: usize) -> Self {
        Self::Own { bytes, arena: Mutex::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Shared(shared) => shared.capacity(),
            Self::Own { bytes, .. } => *bytes,
        }
    }

    /// For a cache whose slots take `slot_bytes`, and whose items would take `full_bytes`.
    pub(super) fn arena(&self, slot_bytes: usize, full_bytes: usize) -> Arc<Arena> {
        let (room, latest) = match self {
            Self::Shared(shared) => return shared.0.clone(),
            Self::Own { bytes, arena } => (bytes.saturating_sub(slot_bytes), &mut *lock(arena)),
        };
        // Commits leave outdated items, which in time fill any arena, so a small index gets a small
        // one. Growing fourfold keeps all that old snapshots may hold to a third of the newest.
        let wanted = full_bytes.saturating_mul(2).saturating_add(1 << 20);
        let quarter = |&bytes: &usize| Some(bytes / 4).filter(|&quarter| quarter >= wanted);
        let bytes = std::iter::successors(Some(room), quarter).last().unwrap_or(room);
        latest.1.upgrade().filter(|_| latest.0 > bytes / 2).unwrap_or_else(|| {
            let arena = Arena::new(bytes);
            *latest = (bytes, Arc::downgrade(&arena));
            arena
        })
    }
}
