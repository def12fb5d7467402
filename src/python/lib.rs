//! `hamdex._native`, which the package in `hamdex/` wraps. That package brings every input into one
//! of a few forms, and this module converts those and hands them to the library.

mod arrays;
mod dedup;
mod error;
mod extras;
mod filter;
mod in_flight;
mod index;
mod items;
mod job;
mod opening;
mod overlap;
mod owned;
mod partitions;
mod rows;
mod scope;
mod search;
mod streams;
mod texts;
mod writes;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| hamdex::run_command(arguments))
}

// `Owned` takes a lock that is busy for a call in progress, which holds only while the GIL orders calls.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        arrays::{parse_attribute, parse_hex},
        command,
        dedup::{dedup, dedup_files},
        filter::Filter,
        index::Source,
        overlap::References,
        partitions::{
            Sketching, Verifying, best_couples, couple_buckets, couple_crowd, hold_back_crowds,
            settle,
        },
        scope::Scope,
        streams::{Entries, Pairs, pairs},
        texts::fingerprint,
        writes::{Load, Loaded, Writer, backup, check},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
