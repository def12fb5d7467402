//! The index at any width and with either kind of id. Translates between ids and serials.

mod check;
mod compact;
mod entries;
mod gate;
mod handle;
mod id_range;
mod ids;
mod info;
mod loader;
mod options;
mod pending;
mod query;
mod queue;
#[cfg(feature = "python")]
mod recent;
mod shared;
mod snapshot;
mod writer;

pub use check::check;
pub use entries::AnyEntries;
pub(crate) use entries::EntryCursor;
pub(crate) use gate::Holder;
pub use handle::AnyIndex;
pub use info::Info;
pub use loader::{LoadSummary, Loader};
pub use options::Options;
pub use query::{AnyQuery, Graph, Hits, Pair, Pairs};
#[cfg(feature = "python")]
pub(crate) use recent::Recent;
pub use snapshot::AnySnapshot;
pub use writer::AnyWriter;
