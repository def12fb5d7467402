use super::notation::Notation;
use crate::IdKind;
use crate::records::input::split_name;

/// How a file is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Rows of cells. Read with any of tab, comma, semicolon, bar or spaces between them, PDQ's
    /// lines included; written as `id<TAB>fingerprint`.
    Delimited,
    /// One JSON object a line.
    JsonLines,
    /// A NumPy array without ids: `uint64` or `int64` of shape (N,), or else `uint8` of shape
    /// (N, bits / 8) or `bool` of shape (N, bits) with the first column most significant.
    Npy,
    /// Fingerprints alone: little-endian at 64 and 128 bits, and at any other width with the
    /// most significant byte first.
    Raw,
    /// Fingerprints alone, each with its most significant byte first.
    RawBigEndian,
    /// A Parquet file, with the feature `parquet`. Fingerprints are read from integers, bytes, lists
    /// of bytes or text. They are written as `uint64` at 64 bits, and else as bytes of a fixed size.
    Parquet,
}

impl Format {
    /// The format that a file's name implies, whatever its case and whatever its compression.
    pub fn of_path(path: impl AsRef<std::path::Path>) -> Option<Self> {
        match &*split_name(path.as_ref()).1 {
            "csv" | "tsv" => Some(Self::Delimited),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "npy" => Some(Self::Npy),
            "u64" | "bin" | "raw" => Some(Self::Raw),
            _ => None,
        }
    }
}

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
    /// [export](super::export). Like the next three, this is for [`Reader::load_into`](super::Reader::load_into).
    pub attributes: Vec<String>,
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
