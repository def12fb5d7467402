//! The metadata of one commit.

use std::ops::Range;

use crate::fingerprint::ring::Ring;
use crate::{IdKind, Width};

/// More entries than this can only be damage, and would overflow the arithmetic on sizes.
const MAX_ENTRIES: u64 = 1 << 48;

/// The header keeps this many stretches of sorted serials, the longest.
const MAX_STRETCHES: usize = 64;
/// A shorter stretch spares a search too little.
const LEAST_STRETCH: u64 = 64;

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
    /// Ascending stretches of serials, within each of which the text ids ascend too. A search for
    /// the first few of many ties skips the rest of a stretch. Version 1 has none.
    pub sorted_serials: Vec<Range<u64>>,
    /// Version 1 has no log.
    pub log: LogSummary,
}

/// What the header says of the log of recent commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LogSummary {
    /// A hash of every record so far, each seeded with the digest before it.
    pub digest: u64,
    /// The size of the records that are kept.
    pub bytes: u64,
}

impl Header {
    pub fn new(width: Width, tables: u32, ids: IdKind, recipe: Option<String>) -> Self {
        let (commit, entries, highest_id, next_serial, sorted_serials, log) = Default::default();
        let version = Version::NEWEST;
        Self {
            version,
            width,
            tables,
            ids,
            commit,
            entries,
            highest_id,
            next_serial,
            recipe,
            sorted_serials,
            log,
        }
    }

    pub fn ring(&self) -> Ring {
        Ring::new(self.width, self.tables)
    }

    /// Notes that the serials from `first` on were given out in the order of their ids.
    pub fn note_sorted(&mut self, first: u64) {
        if self.version == Version::One || self.next_serial - first < LEAST_STRETCH {
            return;
        }
        let sorted = &mut self.sorted_serials;
        sorted.push(first..self.next_serial);
        let shortest =
            (0..sorted.len()).min_by_key(|&stretch| sorted[stretch].end - sorted[stretch].start);
        shortest.filter(|_| sorted.len() > MAX_STRETCHES).map(|stretch| sorted.remove(stretch));
    }

    /// Which of [`Self::sorted_serials`] holds `serial`.
    pub fn sorted_stretch(&self, serial: u64) -> Option<usize> {
        let stretch = self.sorted_serials.partition_point(|stretch| stretch.end <= serial);
        self.sorted_serials.get(stretch)?.contains(&serial).then_some(stretch)
    }

    pub fn is_within_limits(&self) -> bool {
        (self.tables == 0 || Ring::allowed_tables(self.width).contains(&self.tables))
            && self.entries <= MAX_ENTRIES
            && self.commit.max(self.next_serial) < 1 << 63
            && self.sorted_serials.len() <= MAX_STRETCHES
            && self
                .sorted_serials
                .iter()
                .flat_map(|stretch| [stretch.start, stretch.end])
                .chain([self.next_serial])
                .is_sorted()
    }
}
