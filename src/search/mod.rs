//! Exact searches over the cached tables. Knows rows, not ids, and nothing of redb.

mod all_pairs;
mod driver;
mod groups;
mod join;
mod planner;
mod probe;
mod scan;
mod seeker;

pub(crate) use driver::MAX_SEEKERS;
pub(crate) use groups::Groups;
pub(crate) use join::{Join, Link};
pub use planner::Plan;
pub(crate) use planner::Planner;
pub(crate) use seeker::{Goal, Seeker};
pub use seeker::{Hit, Stats};

use crate::cache::Tables;

/// What every search needs.
#[derive(Clone, Copy)]
pub(crate) struct Searcher<'a> {
    pub tables: &'a Tables,
    pub planner: &'a Planner,
}
