//! Reading one commit, with fingerprints as words.
//!
//! # The route of a query
//!
//! 1. A snapshot holds a [`Reader`](reader::Reader), which pins the latest revision. The first search
//!    makes one more segment of the journal, so that all entries are in segments.
//! 2. A query holds a [`Runner`](runner::Runner): the reader with `k`, a radius and a filter. At the
//!    first run, the filter makes a sieve for each segment.
//! 3. [`FilteredSegments`](filtered::FilteredSegments) hands the segments and their sieves to `search/`,
//!    which finds positions.
//! 4. An `IdResolver` turns the positions into ids, and the segments' seals vouch for what was read.
//!
//! A snapshot's plain `within` and `nearest` have no conditions, and reach `search/` through
//! `state/lookup.rs` in place of steps 2 and 3.
//!
//! The other ways to run a query stand on those steps:
//!
//! | Run | Files, from the outside in |
//! |---|---|
//! | Many queries, with all hits in memory | [`batch`] |
//! | Many queries, within the budget | [`stream`], [`rounds`], [`batch`] |
//! | Several fingerprints as one query | [`together`], [`rounds`] |
//! | Stored entries as queries | [`graph`], [`entry_queries`], [`rounds`] |
//! | Pairs | [`pairs`], [`links`] |
//! | Clusters | [`clusters`] |
//! | Pairs and clusters that match in several fingerprints | Those, [`matched`], [`rounds`] |
//! | Every entry, without a search | [`entries`] |

#[cfg(feature = "dedup")]
pub mod bands;
pub mod batch;
mod clusters;
pub mod entries;
mod entry_queries;
pub mod filtered;
pub mod graph;
mod links;
mod matched;
pub mod pairs;
pub mod reader;
pub mod recent;
mod rounds;
pub mod runner;
mod stream;
pub mod together;
