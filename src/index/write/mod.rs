//! Changing the file, with fingerprints as words.
//!
//! A [`Transaction`](transaction::Transaction) or a [`Load`](load::Load) takes the turn, makes its changes
//! in an [`Edit`](edit::Edit) and commits that. It then gives the turn up, and merges segments if that is due.

pub mod backup;
pub mod compact;
mod edit;
mod entry_sorter;
pub mod load;
mod merge;
mod merge_policy;
pub mod queue;
mod staging;
pub mod transaction;
