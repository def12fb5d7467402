//! Documents from files, folders, lines and JSON Lines, fingerprinted in parallel.

mod file;
mod layout;
mod lines;
mod problem;
mod record;
mod stream;
mod walk;

pub use file::read_file;
pub use layout::Layout;
pub use lines::Lines;
pub use problem::{Problem, Skips, warn_if_records};
pub use record::{Splitting, fingerprint};
pub use stream::{Document, Documents, Piece};
