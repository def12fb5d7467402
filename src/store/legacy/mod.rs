//! Reads the entries of formats 1 and 2, in order. That is all that an upgrade needs.

mod chains;
mod cursor;
mod records;

pub(crate) use chains::check_legacy;
pub(crate) use cursor::LegacyCursor;
