//! The only code that names redb. It stores tables of sorted records as chains of checksummed
//! runs; `docs/format.md` gives every byte.

mod backend;
mod boundary;
mod file;
mod header;
mod merge;
mod names;
mod record;
mod rows;
mod run;
mod transaction;
mod verify;
mod view;

pub(crate) use file::{Store, folder_of};
pub(crate) use header::Header;
pub(crate) use merge::{Change, Sorted};
pub(crate) use names::{Name, NameCursor};
pub(crate) use record::Record;
pub(crate) use rows::{Entry, Posting, Row};
pub(crate) use run::Table;
pub(crate) use transaction::Transaction;
pub(crate) use verify::verify_pages;
pub(crate) use view::View;
