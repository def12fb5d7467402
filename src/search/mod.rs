//! Searches, all exact but the one by equal blocks. They know segments and entries, not ids: what
//! they find is named by its [`Position`].
//!
//! # The route of a search
//!
//! 1. `answers` is the way in, and takes queries through the segments. `planner` knows the costs in each.
//! 2. One query without `k` tries `direct`, and then a short `scan`.
//! 3. All else is a `batch`, which `driver` widens: `probe` finds buckets, `sift` compares their tags,
//!    and `settle` reads the fingerprints. What the tables do not reach goes to `scan`.
//!
//! `join` serves pairs, clusters and large batches.

mod answers;
mod batch;
mod direct;
mod driver;
#[cfg(feature = "dedup")]
mod equal_block;
mod hits;
mod join;
mod planner;
mod position;
mod probe;
mod scan;
mod settle;
mod sift;
mod stop;
mod target;

pub(crate) use answers::{PlannedSegment, QueryBatch, answer, answer_each};
pub use batch::Stats;
pub(crate) use batch::{Goal, MAX_SEARCHES};
#[cfg(feature = "dedup")]
pub(crate) use equal_block::{for_each_with_block, prefetch_blocks};
pub(crate) use hits::RawHit;
pub(crate) use join::{
    Deliver, Groups, JoinOptions, JoinSource, Link, Neighbours, find_groups, find_pairs,
};
pub use planner::Plan;
pub(crate) use planner::{Planner, Planners, Workload};
pub(crate) use position::Position;
pub(crate) use scan::scan_one;
pub(crate) use stop::{Stop, map_until_stop, never_overfull, unless_overfull};
pub(crate) use target::{ScanScope, Shortlist, Sieve, TargetSegment};
