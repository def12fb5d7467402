//! A segment: entries in the order of their ids, with their tables, searchable as they lie.
//! An id's number there is its *entry*, and a fingerprint's its *row*. They are the same unless
//! some id has several. A segment never changes, but entries can be marked removed.

mod buffers;
mod builder;
mod check;
mod column;
mod entry_writer;
mod ids;
mod layout;
mod numbers;
mod owners;
mod reader;
mod removed;
mod strings;
mod table;
mod table_builder;
mod tails;

pub(crate) use buffers::Buffers;
pub(crate) use builder::Builder;
pub(crate) use ids::Sought;
pub(crate) use layout::Layout;
pub(crate) use reader::{MAX_ROWS, Segment};
pub(crate) use removed::{Bitmap, Removed, Tally};
pub(crate) use table::{PostingRows, Table};
