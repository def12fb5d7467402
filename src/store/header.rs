//! The metadata of one commit.

use crate::ring::Ring;
use crate::{IdKind, Width};

/// More entries than this can only be damage, and would overflow the arithmetic on sizes.
const MAX_ENTRIES: u64 = 1 << 48;

/// A file keeps the version that it was created with, so that older readers can go on using it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    One = 1,
    Two = 2,
}

impl Version {
    pub const NEWEST: Self = Self::Two;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub version: Version,
    pub width: Width,
    pub tables: u32,
    pub ids: IdKind,
    /// Counts commits, which tells a handle whether its cache is current.
    pub commit: u64,
    pub entries: u64,
    /// The highest id ever held; of text ids, the highest that is a plain number.
    pub highest_id: Option<u64>,
    /// The serial that the next new text id gets.
    pub next_serial: u64,
    pub recipe: Option<String>,
}

impl Header {
    pub fn new(width: Width, tables: u32, ids: IdKind, recipe: Option<String>) -> Self {
        let (commit, entries, highest_id, next_serial) = Default::default();
        let version = Version::NEWEST;
        Self { version, width, tables, ids, commit, entries, highest_id, next_serial, recipe }
    }

    pub fn ring(&self) -> Ring {
        Ring::new(self.width, self.tables)
    }

    pub fn is_within_limits(&self) -> bool {
        (self.tables == 0 || Ring::allowed_tables(self.width).contains(&self.tables))
            && self.entries <= MAX_ENTRIES
            && self.commit.max(self.next_serial) < 1 << 63
    }
}
