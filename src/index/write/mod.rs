//! Changing the file, with fingerprints as words.
//!
//! # The route of a write
//!
//! 1. A [`Transaction`](transaction::Transaction) takes the turn, which one thread of one process has at a time.
//!    Brief writes such as `Index::insert` first meet in the [`queue`], and share one transaction.
//! 2. It makes its changes in an [`Edit`](edit::Edit), a copy of the latest revision. A new entry is
//!    pending there, and an old one is only marked as removed.
//! 3. The edit commits. If the journal has room, that appends one record. If not, a new manifest and
//!    journal are published, and the pending entries become a segment if they would fill over half of
//!    that journal. Readers are then handed the new revision.
//! 4. The transaction plans the [`merge`] that is now due, gives the turn up, and runs it.
//!
//! A [`Load`](load::Load) first sorts its rows by id in [`staging`], and only then takes the turn. Its
//! edit builds a segment straight from them. [`compact`] and [`backup`] rewrite the whole index.

pub mod backup;
pub mod compact;
mod edit;
mod entry_sorter;
pub mod load;
mod lookups;
mod merge;
mod numbering;
mod puts;
pub mod queue;
mod removals;
mod staging;
pub mod transaction;
