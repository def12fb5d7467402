use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

/// The part of a long job that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Taking entries from the caller's iterator.
    Reading,
    /// Sorting entries and writing the tables.
    Writing,
    /// About to commit: the last chance to cancel.
    Committing,
    /// Looking for pairs or clusters.
    Pairing,
    /// Verifying the tables.
    Checking,
}

/// How far a long job has come; see [`Options::on_progress`](crate::Options::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// Units of work done in this stage; entries, while reading.
    pub done: u64,
    /// Units of work in this stage, if known.
    pub total: Option<u64>,
}

pub(crate) type Observer = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// Counts one stage's work, from any thread.
pub(crate) struct Meter<'a> {
    observer: Option<&'a Observer>,
    stage: Stage,
    done: AtomicU64,
    total: Option<u64>,
}

impl<'a> Meter<'a> {
    pub fn new(observer: Option<&'a Observer>, stage: Stage, total: Option<u64>) -> Self {
        Self { observer, stage, done: AtomicU64::new(0), total }
    }

    pub fn advance(&self, work: usize) -> Result<()> {
        let Some(observer) = self.observer else {
            return Ok(());
        };
        let done = self.done.fetch_add(work as u64, Ordering::Relaxed) + work as u64;
        let done = done.min(self.total.unwrap_or(u64::MAX));
        match observer(Progress { stage: self.stage, done, total: self.total }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}
