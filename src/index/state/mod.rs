//! What readers and writers of one open file have in common.
//!
//! An [`OpenFile`](open_file::OpenFile) knows the latest [`Revision`](revision::Revision): the live
//! segments and the pending entries of one commit. A reader pins that; a writer edits a copy.

pub mod cursor;
pub mod gate;
pub mod journal;
pub mod live_segment;
pub mod lookup;
pub mod merging;
pub mod open_file;
pub mod options;
pub mod pending;
pub mod pinned;
pub mod revision;
pub mod vouch;
