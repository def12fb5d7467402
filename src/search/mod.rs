//! Searches, all exact but the one by equal blocks. They know serials, not ids, and see the index
//! only through a reader.

mod all_pairs;
mod batch;
mod dense;
mod driver;
mod equal_block;
mod goal;
mod groups;
mod hits;
mod join;
mod links;
mod planner;
mod probe;
mod scan;
mod ties;

pub use batch::Stats;
pub(crate) use batch::{MAX_SEARCHES, Searcher};
pub(crate) use equal_block::match_by_block;
pub(crate) use goal::{Filter, Goal, Scope};
pub(crate) use groups::Groups;
pub use hits::Hit;
pub(crate) use links::{Join, Link};
pub use planner::Plan;
pub(crate) use planner::{Planner, Planners, Workload};
