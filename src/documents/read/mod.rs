//! From paths to documents: finding the files, dividing each, and taking the text of each part.

#[cfg(feature = "parquet")]
pub mod arrow_file;
#[cfg(feature = "parquet")]
mod arrow_value;
pub mod csv;
pub mod digests;
pub mod fields;
mod gathered;
mod json;
pub mod lines;
mod node;
pub mod page;
mod path;
mod pieces;
pub mod pipe;
pub mod reading;
#[cfg(feature = "parquet")]
mod rows;
pub mod skips;
pub mod sniff;
pub mod source;
pub mod sources;
pub mod splitting;
pub mod stream;
pub mod text_input;
pub mod unit;
pub mod walk;
pub mod whole;
