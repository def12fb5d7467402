//! Documents to fingerprints, by named recipes whose output never changes.
//!
//! ```
//! use hamdex::text::Recipe;
//! use hamdex::{Index, Options};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes.hdx");
//! let recipe = Recipe::WordPairs;
//! let index = Index::<u128, String>::create_with(path, &Options::new().recipe(recipe))?;
//! let fingerprint = recipe.fingerprint("The ferry leaves at nine.")?.expect("it has words");
//! index.bulk_load([("ferry.txt".to_owned(), fingerprint)])?;
//!
//! // A program that opens the index later asks it for its recipe.
//! let view = index.snapshot()?;
//! let recipe: Recipe = view.info().recipe.expect("it was recorded").parse()?;
//! let query = recipe.fingerprint("the FERRY leaves\nat nine")?.expect("it has words");
//! assert_eq!(view.within(query, 0)?[0].id, "ferry.txt");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod by;
#[cfg(feature = "dedup")]
pub(crate) mod details;
pub(crate) mod grams;
mod html;
mod language;
pub(crate) mod parallel;
mod pypi;
mod recipe;
mod record;
pub(crate) mod shingles;
mod words;

pub use by::By;
pub use html::visible_text;
pub use language::Language;
pub use recipe::Recipe;
pub use record::Record;
pub use shingles::Shingles;
#[cfg(feature = "dedup")]
pub(crate) use words::Spelling;
