//! The command, run as a process.

mod documents;
mod filter;
mod fingerprints;
mod fixtures;
mod ids;
mod manners;
#[cfg(unix)]
mod processes;
mod real_data;
mod sandbox;
mod widths;
