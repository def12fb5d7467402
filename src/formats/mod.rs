//! Files of fingerprints, in and out: CSV, TSV, JSON Lines, Parquet, NumPy, PDQ and raw.
//!
//! A [`Reader`] works out the layout, notation, width and kind of id from the first 1,000 rows.
//! Where a file leaves doubt, its error names the field of [`ReadOptions`] that settles it.
//!
//! ```
//! use hamdex::formats::{ReadOptions, Reader};
//!
//! let csv = "Hash;File\r\n0x95252712AF93A816;a.jpg\r\n0xff;b.jpg\r\n";
//! let mut reader = Reader::new("photos.csv", csv.as_bytes(), &ReadOptions::default())?;
//! assert_eq!((reader.bits(), reader.ids()), (Some(64), Some(hamdex::IdKind::Text)));
//!
//! # let folder = tempfile::tempdir()?;
//! let index = hamdex::Index::<u64, String>::create(folder.path().join("photos.hdx"))?;
//! index.try_bulk_load(reader.entries(0))?;
//! assert_eq!(index.snapshot()?.get("b.jpg")?, Some(0xff));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attribute;
mod declaration;
mod digits;
mod escape;
mod format;
mod notation;
mod read;
mod write;

pub use attribute::parse_attribute;
#[cfg(feature = "documents")]
pub(crate) use escape::for_spreadsheets;
pub(crate) use escape::{Escaped, unescape};
pub use format::Format;
pub use notation::{Notation, parse_fingerprint, parse_fingerprint_bytes};
pub use read::{Column, MAX_ROW_BYTES, ReadOptions, Reader};
pub use write::Writer;
pub(crate) use write::{ExportOptions, RowWriter, export};
