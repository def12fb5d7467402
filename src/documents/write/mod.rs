//! Writing the kept documents back as they were stored.

mod access;
#[cfg(feature = "parquet")]
mod arrow;
pub mod audit;
mod datasets;
pub mod destination;
pub mod drafts;
#[cfg(feature = "parquet")]
mod meanings;
mod merging;
mod names;
pub mod outputs;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod pruning;
pub mod publication;
mod replacing;
pub mod selection;
mod sidecars;
pub mod sink;
mod stage;
mod text_copy;
pub mod unfinished;
mod writing;
