//! The command, run as a process.

mod attributes;
#[cfg(target_os = "linux")]
mod careless;
mod containers;
mod contamination;
mod corpora;
mod dedup;
mod distinct;
mod documents;
mod exports;
mod filter;
mod fingerprints;
mod fixtures;
#[cfg(unix)]
mod harmless;
mod ids;
mod items;
mod manners;
#[cfg(unix)]
mod memory;
#[cfg(target_os = "linux")]
mod mishaps;
mod misplaced;
mod overlap;
mod partial;
mod processes;
mod real_data;
#[cfg(target_os = "linux")]
mod replacing;
mod review;
mod seen;
mod understood;
mod units;
mod widths;
#[cfg(unix)]
mod writers;

mod support {
    pub mod corpora;
    #[cfg(target_os = "linux")]
    pub mod faults;
    pub mod processes;
    pub mod proof;
    pub mod real_pages;
    pub mod sandbox;
}
