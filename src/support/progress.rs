//! Reporting how far a long job has come, which is also the chance to cancel it.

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
    /// About to commit, which is the last chance to cancel. After the commit, this counts the
    /// merging that it has made due; cancelling then only leaves that to a later write.
    Committing,
    /// Looking for pairs or clusters, or joining a large batch of queries with the entries.
    Pairing,
    /// Verifying the tables.
    Checking,
    /// Answering queries. Only a [query's own callback](crate::Query::on_progress) sees this.
    Searching,
    /// Reading files of documents, counted in bytes as they are stored.
    ReadingFiles,
    /// Waiting for another write, or for a lock that another process has held for a while. A
    /// commit that is cancelled at such a lock has taken effect whole or not at all, and its index must
    /// be reopened.
    Waiting,
}

/// How far a long job has come; see [`Options::on_progress`](crate::Options::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// Units of work done in this stage; entries while reading, and queries while searching.
    pub done: u64,
    /// Units of work in this stage, if known.
    pub total: Option<u64>,
}

pub(crate) type Observer<'a> = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a;

/// The observer of one handle, which its snapshots and writers keep.
pub(crate) type HandleObserver = Option<Arc<Observer<'static>>>;

/// Counts one stage's work, from any thread.
pub(crate) struct Meter<'a> {
    observer: Option<&'a Observer<'a>>,
    stage: Stage,
    done: AtomicU64,
    total: Option<u64>,
}

impl<'a> Meter<'a> {
    #[inline]
    pub fn new(observer: Option<&'a Observer<'a>>, stage: Stage, total: Option<u64>) -> Self {
        Self { observer, stage, done: AtomicU64::new(0), total }
    }

    /// For a stage that an earlier meter began.
    pub fn starting_at(self, done: u64) -> Self {
        Self { done: AtomicU64::new(done), ..self }
    }

    /// For a side job that is a stage of its own.
    pub fn for_stage(&self, stage: Stage, total: u64) -> Self {
        Self::new(self.observer, stage, Some(total))
    }

    pub fn total(&self) -> Option<u64> {
        self.total
    }

    #[inline]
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

    /// Counts all that is left as done.
    pub fn complete(&self) -> Result<()> {
        self.advance(self.total.unwrap_or(0) as usize)
    }

    /// Gives the observer a chance to cancel, now and then as `count` rises by one.
    #[inline]
    pub fn pulse_at(&self, count: u64) -> Result<()> {
        if count.is_multiple_of(1 << 12) { self.advance(0) } else { Ok(()) }
    }
}

/// Gives the observer a chance to cancel in the middle of one long unit of work.
pub(crate) struct Pulse<'a> {
    meter: &'a Meter<'a>,
    comparisons: usize,
}

impl<'a> Pulse<'a> {
    /// Some milliseconds of work.
    const PERIOD: usize = 1 << 22;
    /// What to count for a lookup that may have to read the file.
    pub const LOOKUP: usize = 512;

    #[inline]
    pub fn new(meter: &'a Meter<'a>) -> Self {
        Self { meter, comparisons: 0 }
    }

    /// Counts work that takes as long as comparing so many words.
    #[inline]
    pub fn add(&mut self, comparisons: usize) -> Result<()> {
        self.comparisons += comparisons;
        if self.comparisons < Self::PERIOD {
            return Ok(());
        }
        self.comparisons = 0;
        self.meter.advance(0)
    }
}
