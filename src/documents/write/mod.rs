//! Writing the kept documents back as they were stored.

mod access;
#[cfg(feature = "parquet")]
mod arrow;
pub mod audit;
pub mod destination;
pub mod drafts;
pub mod kept;
#[cfg(feature = "parquet")]
mod meanings;
mod merging;
pub mod outputs;
#[cfg(feature = "parquet")]
mod parquet;
mod sidecars;
pub mod sink;
mod stage;
pub mod writing;
