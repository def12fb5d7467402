//! Giving new files their names.

pub mod draft;
