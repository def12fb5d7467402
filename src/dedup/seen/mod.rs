//! The documents that earlier runs have kept, as the entries of an index.
//!
//! A whole run deals with that index through [`SeenRun`], and a stream through [`Screen`]. Both look
//! records up with [`Recall`](recall::Recall). `docs/format.md` gives the ids, fingerprints and data.

mod catalogue;
mod drafts;
mod opening;
mod packing;
mod recall;
mod recent;
mod run;
mod scheme;
mod screen;
mod shelf;

pub use catalogue::{Batch, Seen};
pub(super) use recall::Recollection;
pub(crate) use run::SeenRun;
pub(super) use run::UNNUMBERED;
pub use screen::{Admission, Screen};
