//! What a caller can tell a reader about a file.

use crate::IdKind;
use crate::formats::format::Format;
use crate::formats::notation::Notation;

/// Picks a column, or a key of JSON Lines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Column {
    /// By its name in the header, in any letter case.
    Named(String),
    /// By its position, from 1.
    Position(usize),
    /// None: ignore the file's ids, and number its rows.
    Absent,
}

/// What is known about a file. Whatever is `None` is worked out from it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The layout.
    pub format: Option<Format>,
    /// How fingerprints are written.
    pub notation: Option<Notation>,
    /// The width. A raw file is taken as 64 bits without it.
    pub bits: Option<u32>,
    /// The kind of id.
    pub ids: Option<IdKind>,
    /// Where the fingerprints are.
    pub fingerprint_column: Option<Column>,
    /// Where the ids are.
    pub id_column: Option<Column>,
    /// The columns that hold [attributes](crate::Options::attributes); if none, those of an
    /// export. Like the next three, this is for [`Reader::load_into`](super::Reader::load_into).
    pub attributes: Vec<String>,
    /// Those of `attributes` that the file may lack.
    pub(crate) optional_attributes: Vec<String>,
    /// The column whose bytes are each item's data; if none, that of an export. One named
    /// `data_base64` is decoded.
    pub data: Option<String>,
    /// Take no attributes and no data but those named here, though the file is an export with more.
    pub fingerprints_only: bool,
    /// Whether ids are meant to repeat, as for a [multi](crate::Options::multi) index.
    pub multi: bool,
    /// Pass over bad rows and [count them](super::Reader::skipped), rather than fail.
    pub skip_invalid: bool,
}
