//! Exact searches. They know serials, not ids, and see the index only through a reader.

mod all_pairs;
mod batch;
mod driver;
mod goal;
mod groups;
mod hits;
mod join;
mod links;
mod planner;
mod probe;
mod scan;

pub use batch::Stats;
pub(crate) use batch::{MAX_SEARCHES, Searcher};
pub(crate) use goal::{Filter, Goal, Scope};
pub(crate) use groups::Groups;
pub use hits::Hit;
pub(crate) use links::{Join, Link};
pub use planner::Plan;
pub(crate) use planner::{Planner, Workload};
