//! Buckets, chunks and names that have been read from the file, within the memory budget.

mod budget;
mod commit;
mod layout;

pub(crate) use budget::Budget;
pub use budget::SharedCache;
pub(crate) use commit::Cache;
pub(crate) use layout::{Kind, NAME_GROUP, chunk_of, serials_of};
