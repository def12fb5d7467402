//! Opening input, and giving new files their names.

pub mod draft;
#[cfg(feature = "formats")]
pub mod input;
#[cfg(feature = "parquet")]
pub mod parquet_file;
