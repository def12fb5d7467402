//! Telling with one read whether there has been a commit.

use super::database::Store;
use super::pages::FileHeader;

/// The count of this handle's commits, which may show a moment after the file has changed; and redb's
/// header, from which alone another process learns of a commit.
#[derive(PartialEq)]
pub(crate) struct Stamp(u64, FileHeader);

impl Store {
    /// Changes with every commit. `None` if it cannot tell.
    pub fn stamp(&self) -> Option<Stamp> {
        Some(Stamp(self.commits(), self.medium.header().ok()?))
    }
}
