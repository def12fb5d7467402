//! The typed handles: thin shells on the engine.

mod handle;
mod query;
mod snapshot;
mod writer;

pub use handle::Index;
pub use query::Query;
pub use snapshot::{Entries, Snapshot};
pub use writer::Writer;
