//! A segment: entries in the order of their ids, with their tables, searchable as they lie.
//! An entry's position there is its *row*. A segment never changes, but rows can be marked removed.

mod buffers;
mod builder;
mod check;
mod column;
mod ids;
mod numbers;
mod reader;
mod removed;
mod table;
mod table_builder;
mod tails;

pub(crate) use buffers::Buffers;
pub(crate) use builder::Builder;
pub(crate) use reader::{MAX_ROWS, Segment};
pub(crate) use removed::Removed;
pub(crate) use table::{ItemRows, Layout, Table};
