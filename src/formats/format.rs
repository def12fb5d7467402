//! The kinds of file that hold fingerprints.

use std::path::Path;

use crate::Width;
use crate::records::input::split_name;

/// The first bytes of a `.npy` file.
pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";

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
    pub(crate) fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let (_, extension) = split_name(path.as_ref());
        match extension.as_str() {
            "csv" | "tsv" => Some(Self::Delimited),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "npy" => Some(Self::Npy),
            "u64" | "bin" | "raw" => Some(Self::Raw),
            _ => None,
        }
    }

    /// Whether it is a raw format that has the least significant byte first at this width.
    pub(super) fn is_raw_little_endian(self, width: Width) -> bool {
        self == Self::Raw && matches!(width.bits(), 64 | 128)
    }
}
