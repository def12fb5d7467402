//! Texts in, decisions out: which to keep, and in whose favour each of the others is removed.
//!
//! Texts are taken in order of preference. One is removed only if its similarity to a text that is
//! kept has been *verified* to reach the threshold. Similarity is the Jaccard index of the
//! [sets of n-grams](crate::text::Shingles). Finding the candidates is probabilistic, so now
//! and then a duplicate is kept; removing never is.
//!
//! A duplicate is alike in every part. Each value of a [`Record`](crate::text::Record) must reach the
//! threshold with its counterpart, and texts of under 100 words must have the same numbers and signs.
//!
//! ```
//! use hamdex::dedup::Dedup;
//!
//! let texts = [
//!     "The ferry to the island leaves at nine every morning from the north pier.",
//!     "A different text.",
//!     "The ferry to the island leaves at nine every morning from the north quay.",
//! ];
//! let decisions = Dedup::new().run(texts)?;
//! assert_eq!(decisions.leaders, [0, 1, 0]);
//! assert_eq!(decisions.similarities[2], 11.0 / 13.0);
//! assert!(Dedup::new().jaccard(0.9).run(texts)?.is_kept(2));
//! # Ok::<(), hamdex::Error>(())
//! ```
//!
//! [`cluster`] has the same work in steps that several machines can share.

// The route of a run: `run` leads. `sketch` makes each text's profile and keys, `sketch_file` stores them,
// `candidates` sorts the keys into buckets, `settle` takes the texts in order, and `rule` judges each pair.
// A run on files starts at `documents/job.rs`.

pub mod cluster;

mod builder;
mod candidates;
mod decisions;
mod finding;
mod outline;
mod preference;
mod profile;
#[cfg(feature = "documents")]
mod radius;
mod rule;
mod run;
mod seen;
mod settings;
mod settle;
mod sketch;
mod sketch_file;
mod waiting;

pub use builder::Dedup;
pub use decisions::Decisions;
pub use preference::Prefer;
pub(crate) use seen::{Admission, Screen};
pub use seen::{Batch, Seen};
#[cfg(feature = "documents")]
pub(crate) use {
    preference::Value,
    radius::WithinRadius,
    run::{Run, Studied},
    seen::SeenRun,
    settings::Settings,
};
