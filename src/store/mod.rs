//! The only code that names redb. It stores sorted records as chains of checksummed runs;
//! `docs/format.md` gives every byte.

mod backend;
mod backup;
mod boundary;
mod chain;
mod claim;
mod codec;
mod database;
mod directory;
mod header;
mod log;
mod merge;
mod names;
mod open;
mod packer;
mod run;
mod transaction;
mod verify;
mod view;
#[cfg(feature = "python")]
mod watch;

pub use boundary::keep_panic_hook;
pub(crate) use chain::Chain;
pub(crate) use codec::{Codec, Entries, Key, Name, Names, Posting, Postings};
pub(crate) use database::Store;
pub(crate) use header::Header;
pub(crate) use merge::{Change, Sorted};
pub(crate) use names::NameCursor;
pub(crate) use open::{has_redb_signature, retry};
pub(crate) use transaction::Transaction;
pub(crate) use verify::verify_pages;
pub(crate) use view::View;
#[cfg(feature = "python")]
pub(crate) use watch::{Stamp, Watch};
