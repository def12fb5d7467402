//! The index at any width and with either kind of id: snapshots, writers, the journal and merges.

mod aside;
mod backup;
mod check;
mod compact;
mod contents;
mod edit;
mod entries;
mod gate;
mod handle;
mod id_range;
mod ids;
mod info;
mod journal;
mod loader;
mod member;
mod merge;
mod merge_policy;
mod merge_slot;
mod options;
mod pending;
mod query;
mod queue;
#[cfg(feature = "python")]
mod recent;
mod rows;
mod shared;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod writer;

pub use check::check;
pub use entries::AnyEntries;
pub(crate) use entries::EntryCursor;
pub(crate) use gate::Holder;
pub use handle::AnyIndex;
pub use info::Info;
pub use loader::{LoadSummary, Loader};
#[cfg(feature = "python")]
pub(crate) use merge::Upkeep;
pub use options::Options;
pub use query::{AnyQuery, Graph, Hits, Pair, Pairs};
#[cfg(feature = "python")]
pub(crate) use recent::Recent;
pub use snapshot::AnySnapshot;
pub use writer::AnyWriter;
