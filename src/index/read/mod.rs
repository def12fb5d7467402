//! Reading one commit, with fingerprints as words.
//!
//! A [`Reader`](reader::Reader) is what a snapshot holds, and a [`Runner`](runner::Runner) what a query
//! holds. Each other file is one way to run a query.

#[cfg(feature = "dedup")]
pub mod bands;
pub mod batch;
pub mod chosen;
mod clusters;
pub mod entries;
pub mod graph;
pub mod items;
mod links;
pub mod pairs;
pub mod reader;
pub mod recent;
mod rounds;
pub mod runner;
mod stream;
pub mod together;
