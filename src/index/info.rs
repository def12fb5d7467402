//! What an index holds, in a few numbers.

use std::path::Path;

use super::state::options::Options;
use crate::store::{Header, Store, StoredCommit, has_redb_signature};
use crate::{IdKind, Result};

/// What an index holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The version of the file format.
    pub format: u32,
    /// The width of the fingerprints.
    pub bits: u32,
    /// The kind of id.
    pub ids: IdKind,
    /// The number of tables.
    pub tables: u32,
    /// The number of entries, which is that of ids.
    pub entries: u64,
    /// The number of fingerprints.
    pub fingerprints: u64,
    /// The number of segments, without the journal of recent writes. An older format has none.
    pub segments: u64,
    /// The highest id that the index has ever held, even if it has since been removed. Of text
    /// ids, those count that are plain decimal numbers.
    pub highest_id: Option<u64>,
    /// The name of the [recipe](Options::recipe), if one is recorded.
    pub recipe: Option<String>,
    /// Whether an id can have [several fingerprints](Options::multi).
    pub multi: bool,
    /// The names of the [attributes](Options::attributes).
    pub attributes: Vec<String>,
    /// Whether any item has ever had data.
    pub has_data: bool,
}

impl Info {
    /// Reads a file's metadata, which tells what type of [`Index`](crate::Index) will open it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let store = Store::open_read_only(path.as_ref(), &Options::new().settings())?;
        Ok(Self::of(&StoredCommit::latest(&store)?.header))
    }

    /// Whether `path` is a regular file that starts as an index does, which tells one from a file
    /// of fingerprints without opening it. A damaged index may pass too.
    pub(crate) fn is_index(path: impl AsRef<Path>) -> bool {
        has_redb_signature(path.as_ref())
    }

    pub(super) fn of(header: &Header) -> Self {
        Self {
            format: header.version,
            bits: header.width.bits(),
            ids: header.ids,
            tables: header.tables,
            entries: header.entries,
            fingerprints: header.fingerprints,
            segments: header.segments,
            highest_id: header.highest_id,
            recipe: header.recipe.clone(),
            multi: header.shape.is_multi,
            attributes: header.shape.attributes.clone(),
            has_data: header.has_data,
        }
    }
}
