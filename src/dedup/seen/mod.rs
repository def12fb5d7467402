//! The documents that earlier runs have kept, as the entries of an index.
//!
//! A whole run deals with that index through [`Memory`], and a stream through [`Screen`]. Both look
//! records up with [`Recall`](recall::Recall). `docs/format.md` gives the ids, fingerprints and data.

mod catalogue;
mod drafts;
mod memory;
mod opening;
mod packing;
mod recall;
mod recent;
mod scheme;
mod screen;
mod shelf;

pub use catalogue::{Batch, Seen};
pub(crate) use memory::Memory;
pub(super) use memory::UNNUMBERED;
pub(super) use recall::Recollection;
pub use screen::{Admission, Screen};
