//! From stored bytes to lines, cells and JSON objects, for files of fingerprints and of documents alike.

pub mod cells;
pub mod compression;
pub mod cutter;
pub mod encoding;
pub mod input;
pub mod json;
#[cfg(feature = "documents")]
pub mod json_values;
#[cfg(feature = "parquet")]
pub mod parquet_file;
#[cfg(feature = "documents")]
pub mod warc;
