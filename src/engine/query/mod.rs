//! The query builder, and each way to run it.

mod batch;
mod builder;
mod chosen;
mod clusters;
mod graph;
mod items;
mod links;
mod pairs;
mod rounds;
mod stream;
mod together;

pub use batch::Hits;
pub use builder::AnyQuery;
pub use graph::Graph;
pub use items::Items;
pub use pairs::{Pair, Pairs};
pub use together::Match;
