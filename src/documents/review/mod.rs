//! The HTML page on which a person reviews a run.

mod excerpts;
mod marked;
mod page;
mod pairs;
mod quotations;

pub use excerpts::{Excerpts, excerpt};
pub use pairs::Pairs;
pub use quotations::Quotations;
