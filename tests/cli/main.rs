//! The command, run as a process.

mod corpora;
mod dedup;
mod documents;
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
mod overlap;
mod processes;
mod real_data;
mod released;
mod review;
mod seen;
mod understood;
mod units;
mod widths;

mod support {
    pub mod proof;
    pub mod real_pages;
    pub mod sandbox;
}
