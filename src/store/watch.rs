//! Telling with one read whether there has been a commit.

use std::fs::File;
use std::sync::Arc;

use super::database::Store;

/// redb's header, from which alone another process learns of a commit.
const HEADER_BYTES: usize = 320;

/// Changes with every commit. Those of this handle are counted, since they may show a moment after
/// the header has changed.
pub(crate) type Stamp = (u64, [u8; HEADER_BYTES]);

pub(crate) struct Watch(Arc<Store>, Option<File>);

impl Watch {
    pub fn new(store: &Arc<Store>) -> Self {
        Self(store.clone(), File::open(store.path()).ok())
    }

    /// `None` if it cannot tell.
    #[cfg(unix)]
    pub fn stamp(&self) -> Option<Stamp> {
        let mut stamp = (self.0.commits(), [0; HEADER_BYTES]);
        std::os::unix::fs::FileExt::read_exact_at(self.1.as_ref()?, &mut stamp.1, 0).ok()?;
        Some(stamp)
    }

    #[cfg(not(unix))]
    pub fn stamp(&self) -> Option<Stamp> {
        None
    }
}
