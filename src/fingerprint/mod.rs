//! Fingerprints by themselves: their widths and types, the ring of their blocks, and SimHash.

pub mod bits;
pub mod ring;
pub mod simhash;
pub mod similarity;
pub mod typed;
pub mod width;
