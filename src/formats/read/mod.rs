//! Reading files of fingerprints.
//!
//! `rows` tells the format of an input. For a table, its first rows then form a `sample`, from which
//! `columns` chooses the fingerprints and the ids, and `schema` learns how to parse their cells.
//! The `reader` streams all rows by those rules.

mod binary;
mod cell;
mod columns;
mod declared;
mod delimited;
mod extras;
mod json;
mod layout;
mod list;
mod npy;
mod options;
#[cfg(feature = "parquet")]
mod parquet_cells;
#[cfg(feature = "parquet")]
mod parquet_rows;
#[cfg(feature = "parquet")]
mod parquet_schema;
mod reader;
mod records;
mod rows;
mod sample;
mod schema;
mod source;
mod values;

pub use options::{Column, ReadOptions};
pub use reader::Reader;
pub use source::MAX_ROW_BYTES;
pub(super) use source::{MAX_SAMPLE_BYTES, MAX_SAMPLE_LINES};
