//! The query builder, and each way to run it.

mod batch;
mod builder;
mod clusters;
mod filter;
mod graph;
mod pairs;
mod serials;
mod stream;

pub use batch::Hits;
pub use builder::AnyQuery;
pub use graph::Graph;
pub use pairs::{Pair, Pairs};
