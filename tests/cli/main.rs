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
mod proof;
mod real_data;
mod real_pages;
mod released;
mod review;
mod sandbox;
mod seen;
mod understood;
mod units;
mod widths;
