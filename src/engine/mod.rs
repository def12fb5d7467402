//! The index at any width and with either kind of id: snapshots, writers, the journal and merges.

mod backup;
#[cfg(feature = "dedup")]
mod bands;
mod check;
mod compact;
mod contents;
mod edit;
mod entries;
mod entry_sorter;
mod filter;
mod gate;
mod handle;
mod ids;
mod info;
mod journal;
mod loader;
mod loose;
mod member;
mod merge;
mod merge_health;
mod merge_policy;
mod merge_slot;
mod options;
mod pending;
mod query;
mod queue;
mod rows;
mod shared;
mod snapshot;
mod staging;
mod state;
#[cfg(test)]
mod tests;
mod vouch;
mod writer;

#[cfg(feature = "dedup")]
pub(crate) use bands::{Among, Bands};
pub use check::check;
pub use entries::AnyEntries;
pub(crate) use entries::FingerprintCursor;
pub use filter::Filter;
pub(crate) use gate::Holder;
pub use handle::AnyIndex;
pub use info::Info;
pub use loader::{LoadSummary, Loader};
pub use loose::pairs;
#[cfg(feature = "python")]
pub(crate) use loose::pairs_among;
pub use options::Options;
pub use query::{AnyQuery, Graph, Hits, Items, Match, Pair, Pairs};
pub use snapshot::AnySnapshot;
pub use writer::AnyWriter;
pub(crate) use writer::Own;
#[cfg(feature = "python")]
pub(crate) use {compact::BRIEF_SNAPSHOT, merge::Upkeep};
