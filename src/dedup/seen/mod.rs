//! The documents that earlier runs have kept, as the items of an index.
//!
//! `docs/format.md` gives the ids, fingerprints and data.

mod catalogue;
mod memory;
mod recall;
mod scheme;

pub use catalogue::{Batch, Seen};
#[cfg(feature = "documents")]
pub(crate) use memory::Home;
pub(crate) use memory::Memory;
pub(super) use recall::{Recall, Recollection};
