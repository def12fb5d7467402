//! A deduplication in steps that several machines can share. On one machine, use [`Dedup::run`].
//!
//! The caller numbers the texts in order of preference. That number is a text's *rank*, and of two
//! duplicates the one with the lower rank is kept. Reference texts, if there are any, come first.
//! The steps take and give plain arrays, which the caller moves between the machines:
//!
//! | Array | Words | Meaning |
//! |---|---|---|
//! | member | `[key, rank]` | A text has a key. The members with one key are a *bucket* |
//! | meeting | `[later, earlier, votes]` | Two texts share a bucket |
//! | couple | `[later, earlier]` | Two texts are worth verifying |
//! | match | `[later, earlier, waits]` | Two texts are verified duplicates |
//!
//! Each function says which arrays it needs together. This example runs all steps in one place:
//!
//! ```
//! use hamdex::dedup::Dedup;
//! use hamdex::dedup::cluster::{self, Coupled, Worker};
//! use hamdex::text::Record;
//!
//! let texts = [
//!     "The ferry to the island leaves at nine every morning from the north pier.",
//!     "A different text.",
//!     "The ferry to the island leaves at nine every morning from the north quay.",
//! ];
//! let records = texts.map(Record::from);
//! let mut worker = Worker::new(&Dedup::new())?;
//!
//! // Where the texts are: list their keys, and hold back the buckets that are too large to send.
//! let mut members = Vec::new();
//! for (rank, record) in (0..).zip(&records) {
//!     let mut keys = Vec::new();
//!     worker.keys(record, &mut keys);
//!     members.extend(keys.iter().map(|&key| [key, rank]));
//! }
//! let crowds = cluster::hold_back_crowds(&mut members);
//!
//! // By key: find the texts that meet. There is no reference, so the input starts at rank 0.
//! let Coupled { mut meetings, heads, is_capped } = cluster::couple_buckets(members, 0, false);
//! assert!(!is_capped);
//!
//! // By proxy: each crowd meets the heads of its bucket.
//! for (proxy, ranks) in &crowds {
//!     for (_, heads) in heads.iter().filter(|(other, _)| other == proxy) {
//!         meetings.extend(cluster::couple_crowd(proxy[0], ranks, heads, 0));
//!     }
//! }
//!
//! // By the later text: choose the couples, fetch their texts, and verify them.
//! let (couples, _) = cluster::best_couples(meetings);
//! for &rank in couples.as_flattened() {
//!     worker.remember(rank, &records[rank as usize])?;
//! }
//! let mut matches = Vec::new();
//! for (&[later, earlier], similarity) in couples.iter().zip(worker.similarities(&couples)?) {
//!     if similarity > 0.0 {
//!         matches.push([later, earlier, 0]);
//!     }
//! }
//!
//! // By ranges of ranks: decide.
//! let (removed, undecided) = cluster::settle(matches);
//! assert_eq!(removed, [2]);
//! assert!(undecided.is_empty());
//! # Ok::<(), hamdex::Error>(())
//! ```
//!
//! Every removal is verified by the same rule as in [`Dedup::run`]. Large buckets give only some of
//! their couples, though. If a step reports that it was capped, another pass over the texts that
//! are still kept may find more duplicates.
//!
//! [`Dedup::run`]: super::Dedup::run

mod steps;
mod worker;

pub use steps::{Coupled, best_couples, couple_buckets, couple_crowd, hold_back_crowds, settle};
pub use worker::Worker;
