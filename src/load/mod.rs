//! Turns unsorted changes into merges of every table, within a memory budget.

mod batch;
mod radix;
mod sorter;
mod spill;
mod texts;

use std::path::PathBuf;

pub(crate) use batch::{Touched, new_batch};
pub(crate) use texts::TextBatch;

use crate::progress::Observer;

/// What a load may use.
#[derive(Clone)]
pub(crate) struct Resources {
    pub memory: usize,
    pub threads: usize,
    /// Where to spill.
    pub folder: PathBuf,
    pub observer: Option<Observer>,
}
