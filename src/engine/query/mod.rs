//! The query builder, and each way to run it.

mod batch;
mod builder;
mod chosen;
mod clusters;
mod filter;
mod graph;
mod links;
mod pairs;
mod row_set;
mod stream;

pub use batch::Hits;
pub use builder::AnyQuery;
pub use graph::Graph;
pub use pairs::{Pair, Pairs};
