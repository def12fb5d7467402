//! The bytes of a run's payload. `v1` and `v2` hold what differs between the format's versions,
//! `versioned` chooses between them, and the rest is common to both.

mod bytes;
mod columns;
mod metadata;
mod names;
mod postings;
mod record;
#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod versioned;

pub(crate) use bytes::{put_counted, take_counted};
pub(crate) use columns::Columns;
pub(crate) use names::{Name, Names, take_name};
pub(crate) use postings::{Posting, Postings};
pub(crate) use record::{Codec, Key, MAX_RUN_RECORDS};
pub(crate) use versioned::{Entries, decode_header, encode_header};
