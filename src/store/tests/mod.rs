//! Tests that need to reach below the public API: a failing disk, forged files, redb's ways and the clock.

#[cfg(unix)]
mod contract;
mod disk;
mod faults;
mod forge;
mod forgeries;
#[cfg(unix)]
mod patience;
