use std::path::Path;

use super::Options;
use crate::store::{Header, Store};
use crate::{IdKind, Result};

/// What an index holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The version of the file format.
    pub format: u32,
    /// The width of the fingerprints: 64, 128 or 256.
    pub bits: u32,
    /// The kind of id.
    pub ids: IdKind,
    /// The number of tables.
    pub tables: u32,
    /// The number of entries.
    pub entries: u64,
    /// The highest id that the index has ever held, even if it has since been removed. Of text
    /// ids, those count that are plain decimal numbers.
    pub highest_id: Option<u64>,
    /// The name of the [recipe](Options::recipe), if one is recorded.
    pub recipe: Option<String>,
}

impl Info {
    /// Reads a file's metadata, which tells what type of [`Index`](crate::Index) will open it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let store = Store::open_read_only(path.as_ref(), Options::new().page_cache())?;
        Ok(Self::of(&store.read()?.header))
    }

    pub(super) fn of(header: &Header) -> Self {
        let Header { bits, tables, ids, entries, highest_id, recipe, .. } = header.clone();
        Self { format: Header::VERSION, bits, ids, tables, entries, highest_id, recipe }
    }
}
