//! Tests that need to reach below the public API: a failing disk, and forged files.

mod disk;
mod faults;
mod forge;
mod forgeries;
