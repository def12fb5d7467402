//! The chains of a file: what each holds, and where redb keeps it.

use std::path::Path;

use redb::TableDefinition;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::header::Header;
use crate::{Error, IdKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chain {
    Header,
    Entries,
    SerialsByName,
    NamesBySerial,
    /// Those of one table.
    Postings(usize),
}

pub type Runs<'a> = TableDefinition<'a, &'static [u8], &'static [u8]>;
pub type Sums<'a> = TableDefinition<'a, &'static [u8], u64>;

impl Chain {
    /// The chains of records in an index with this header.
    pub fn all(header: &Header) -> impl Iterator<Item = Self> + use<> {
        let names =
            (header.ids == IdKind::Text).then_some([Self::SerialsByName, Self::NamesBySerial]);
        let tables = (0..header.tables as usize).map(Self::Postings);
        [Self::Entries].into_iter().chain(names.into_iter().flatten()).chain(tables)
    }

    pub(super) fn number(self) -> usize {
        match self {
            Self::Header => 0,
            Self::Entries => 1,
            Self::SerialsByName => 2,
            Self::NamesBySerial => 3,
            Self::Postings(table) => 4 + table,
        }
    }

    /// The trees that hold its runs and their checksums.
    pub(super) fn tree_names(self) -> (String, String) {
        (format!("hamdex/{}", self.number()), format!("hamdex/{}/sums", self.number()))
    }

    /// The first run's fence: the least key there is.
    pub fn first_fence(self) -> &'static [u8] {
        match self {
            Self::Header | Self::SerialsByName => &[],
            Self::Entries | Self::NamesBySerial => &[0; 8],
            Self::Postings(_) => &[0; 16],
        }
    }

    pub(super) fn checksum(self, fence: &[u8], value: &[u8]) -> u64 {
        xxh3_64_with_seed(value, xxh3_64_with_seed(fence, self.number() as u64))
    }

    pub fn malformed(self, path: &Path) -> Error {
        self.damaged(path, "is malformed")
    }

    pub fn damaged(self, path: &Path, problem: &str) -> Error {
        Error::damaged(path, format!("a run of chain {} {problem}", self.number()))
    }
}
