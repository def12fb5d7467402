//! Which texts contain one of some reference texts, and where.
//!
//! A reference's *n-grams* are the set of its word 5-grams, less those that many references have. Its
//! *coverage* by a text is the share of those n-grams that the text has. They match if that is at least
//! a half, and the text has at least 9 of the n-grams, or all. A reference that is left with fewer than 4
//! matches where it occurs whole, and one of under 8 words matches an equal text. Each value of a
//! [`Record`](crate::text::Record) is looked for by itself too.
//!
//! Nothing is sampled, so no match is missed; but a paraphrase shares few n-grams, and is none.
//!
//! ```
//! use hamdex::overlap::Overlap;
//!
//! let question = "How many eggs does a hen lay in three weeks?";
//! let texts = ["The ferry leaves at nine.", "Quiz: how many eggs does a hen lay in three weeks? Six."];
//! let found = Overlap::new().against([question])?.search(texts)?;
//! let passage = found.passages[0];
//! assert_eq!((passage.text, passage.reference, passage.coverage), (1, 0, 1.0));
//! assert_eq!(&texts[1][passage.start..passage.end], "how many eggs does a hen lay in three weeks");
//! # Ok::<(), hamdex::Error>(())
//! ```

mod builder;
mod catalogue;
mod finder;
mod passages;
mod phrases;
mod reference;
mod rule;
mod table;

pub use builder::{Overlap, References};
pub use passages::{Counts, Overlaps, Passage};
#[cfg(feature = "documents")]
pub(crate) use {catalogue::Gathering, passages::Counting, reference::Reference};
