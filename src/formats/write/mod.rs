//! Writing files of fingerprints: a row at a time, or a whole index as an export.

mod export;
#[cfg(feature = "parquet")]
mod parquet_writer;
mod writer;

pub use export::{ExportOptions, export};
pub use writer::{RowWriter, Writer};
