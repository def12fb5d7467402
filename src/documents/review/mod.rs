//! The HTML page on which a person reviews a run.

mod excerpts;
mod marked;
mod page;
mod quotations;
mod removals;

pub use excerpts::{Excerpts, excerpt};
pub use page::PAGE_START;
pub use quotations::Quotations;
pub use removals::Removals;
