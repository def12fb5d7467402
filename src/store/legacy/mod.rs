//! Reads the entries of formats 1 and 2, in order. That is all that an upgrade needs.

mod check;
mod columns;
mod cursor;
mod records;

pub(crate) use check::check_legacy;
pub(crate) use cursor::LegacyCursor;
