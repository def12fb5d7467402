//! Searches, all exact but the one by equal blocks. They know segments and entries, not ids.

mod answers;
mod batch;
mod direct;
mod driver;
#[cfg(feature = "dedup")]
mod equal_block;
mod hits;
mod join;
mod planner;
mod probe;
mod scan;
mod settle;
mod sift;
mod target;

pub(crate) use answers::{answer, answer_each};
pub use batch::Stats;
pub(crate) use batch::{Goal, MAX_SEARCHES};
#[cfg(feature = "dedup")]
pub(crate) use equal_block::{for_each_with_block, prefetch_blocks};
pub use hits::Hit;
pub(crate) use join::{
    Asking, Deliver, Groups, JoinOptions, Link, Neighbours, Source, find_groups, find_pairs,
};
pub use planner::Plan;
pub(crate) use planner::{Planner, Planners, Workload};
pub(crate) use scan::scan_one;
pub(crate) use target::{Scope, Shortlist, Sieve, Target, position, split_position};
