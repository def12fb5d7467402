//! Writing the kept and the removed documents back as they were stored.
//!
//! A run comes here three times, each time from its [`Job`](super::job::Job):
//!
//! 1. Before it reads, [`checks`] refuses the [`outputs`] that would destroy an input or each other,
//!    and settles a [`destination`] for the kept documents and one for the removed.
//! 2. While it reads, a [`selection`] notes which source each document is from. Later it takes the
//!    decisions.
//! 3. Once it has decided, a [`publication`] asks [`replacing`] whether the files that are in the way
//!    may go. [`writing`] then reads the sources again and copies their documents into [`drafts`].
//!    Only when all drafts are synced are they renamed, those of the removed documents first.
//!
//! The order of these checks, syncs and renames is what keeps a record from being lost when a run
//! fails or is killed.

mod access;
#[cfg(feature = "parquet")]
mod arrow;
pub mod audit;
pub mod checks;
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
mod staging;
mod text_copy;
pub mod unfinished;
mod writing;
