//! From paths to documents, in four steps.
//!
//! 1. [`walk`] finds the files, each a [`source`], and [`splitting`] decides how each divides.
//! 2. [`pieces`] cuts the documents out in order, through [`lines`], `rows` or [`whole`].
//! 3. [`fields`] takes the text and the id of each. JSON, CSV and Arrow all show it a [`node`].
//! 4. [`reading`] does the third step on many threads, and hands out the results in order.
//!
//! A [`stream`] does the second and third steps on one thread, a line at a time.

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
