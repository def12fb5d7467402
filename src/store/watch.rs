//! Telling with one read whether there has been a commit.

use super::database::Store;

/// The count of this handle's commits, which may show a moment after the file has changed; and redb's
/// header, from which alone another process learns of a commit.
pub(crate) type Stamp = (u64, [u64; 40]);

impl Store {
    /// Changes with every commit. `None` if it cannot tell.
    pub fn stamp(&self) -> Option<Stamp> {
        let mut stamp = (self.commits(), [0; 40]);
        self.medium.read(0, &mut stamp.1).ok().map(|()| stamp)
    }
}
