//! `hamdex._native`, which the package in `hamdex/` wraps. That package brings every input into one
//! of a few forms, and this module converts those and hands them to the engine.

mod arrays;
mod error;
mod filter;
mod index;
mod job;
mod overlap;
mod owned;
mod partitions;
mod recent;
mod rows;
mod scope;
mod streams;
mod texts;
mod turn;
mod writes;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::main(arguments))
}

// `Owned` takes a lock that is busy for a call in progress, which holds only while the GIL orders calls.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        arrays::{parse_attribute, parse_hex},
        command,
        filter::Filter,
        index::Source,
        overlap::References,
        partitions::{
            Sketching, Verifying, best_couples, couple_buckets, couple_crowd, hold_back_crowds,
            settle,
        },
        scope::Scope,
        streams::{Entries, Pairs, pairs},
        texts::{dedup, dedup_files, fingerprint},
        writes::{Load, Writer, backup, check},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
