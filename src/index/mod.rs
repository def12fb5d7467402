//! The public handles.

mod batches;
mod bulk;
mod check;
mod handle;
mod info;
mod options;
mod pairs;
mod pending;
mod queries;
mod shared;
mod snapshot;
#[cfg(test)]
mod tests;
mod writer;

pub use bulk::LoadSummary;
pub use check::check;
pub use handle::Index;
pub use info::Info;
pub use options::Options;
pub use pairs::{Pair, Pairs};
pub use snapshot::{Entries, Snapshot};
pub use writer::Writer;
