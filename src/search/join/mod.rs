//! Whole jobs: everything within a radius of everything else.
//!
//! ```text
//! source ──► folded ──► sample ──► strategy ──► by_masks or all_pairs ──► outlet
//! ```
//!
//! The outlet makes [pairs and clusters](links) or [each query's hits](neighbours) of the matches.

mod all_pairs;
mod appraisal;
mod by_masks;
mod code;
mod cover;
mod crowd;
mod folded;
mod groups;
mod job;
mod links;
mod neighbours;
mod options;
mod partition;
mod pile;
mod ranking;
mod sample;
mod source;
mod strategy;
#[cfg(test)]
mod tests;

pub(crate) use groups::Groups;
pub(crate) use links::{Deliver, Link, find_groups, find_pairs};
pub(crate) use neighbours::Neighbours;
pub(crate) use options::JoinOptions;
pub(crate) use source::JoinSource;
