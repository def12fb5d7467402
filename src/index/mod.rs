//! The one family of handles: [`Index`], [`Snapshot`], [`Query`], [`Writer`] and [`Loader`].
//!
//! They convert the caller's types to words and back, and nothing else. The work is in `read/` and
//! `write/`, which both stand on `filter/` and `state/`.

pub(crate) mod any;
mod check;
mod filter;
mod handle;
mod info;
mod loader;
mod loose;
mod query;
mod read;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod write;
mod writer;

pub use check::check;
pub use filter::Filter;
pub use handle::{AnyIndex, Index};
pub use info::Info;
pub use loader::Loader;
pub use loose::pairs;
pub use query::Query;
#[cfg(feature = "dedup")]
pub(crate) use read::bands::{Bands, EntryRanges};
pub use read::batch::Hits;
pub use read::pairs::{Pair, Pairs};
pub use read::together::Match;
pub use snapshot::Snapshot;
pub use state::options::Options;
pub(crate) use write::load::Load;
pub use write::load::LoadSummary;
pub use writer::{OwnedWriter, Writer};
