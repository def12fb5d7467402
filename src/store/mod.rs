//! The only code that names redb. It stores immutable arrays of words, called parts, with a
//! manifest that lists them and a journal of small changes; `docs/format.md` gives every byte.
//!
//! A [`Store`] is an open file, and a [`StoredCommit`] reads one of its commits. A [`Sink`] writes
//! parts, a [`Part`] reads one, and a [`Seal`] tells afterwards whether the file changed meanwhile.

mod backend;
mod boundary;
mod budget;
#[cfg(unix)]
mod bus_error;
mod bytes;
mod chain;
mod commit;
mod database;
mod header;
mod hold;
mod identity;
mod legacy;
mod locks;
mod manifest;
mod mapping;
mod medium;
mod merge_failure;
mod open;
mod pages;
mod part;
mod rights;
mod seal;
mod sink;
mod slab;
mod space;
mod stored_commit;
#[cfg(test)]
mod tests;

pub use boundary::keep_panic_hook;
pub use budget::SharedCache;
pub(crate) use budget::{Budget, Lease};
pub(crate) use bytes::{put_counted, take, take_counted};
pub(crate) use database::{Stamp, Store};
pub(crate) use header::{Header, JournalMark};
pub(crate) use hold::Hold;
pub(crate) use legacy::{LegacyCursor, check_legacy};
pub(crate) use locks::Patience;
pub(crate) use manifest::Listing;
pub(crate) use mapping::Words;
pub(crate) use medium::Settings;
pub(crate) use merge_failure::MergeFailure;
pub(crate) use open::{has_redb_signature, verify_pages};
pub(crate) use part::{Access, Buffer, Part};
pub(crate) use rights::{HeldByte, Right};
pub(crate) use seal::{Seal, seconds_now};
pub(crate) use sink::{PartWriter, Sink, Written};
pub(crate) use slab::Extent;
pub(crate) use stored_commit::StoredCommit;
