//! The documents that earlier runs have kept, as the items of an index.
//!
//! `docs/format.md` gives the ids, fingerprints and data.

mod catalogue;
mod entry;
mod memory;
mod opening;
mod recall;
mod recent;
mod scheme;
mod screen;
mod shelf;

pub use catalogue::{Batch, Seen};
pub(crate) use memory::Memory;
pub(super) use recall::{Recall, Recollection};
pub use screen::{Admission, Screen};
