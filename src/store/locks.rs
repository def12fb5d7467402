//! Waiting for redb's locks. redb itself would wait without end, and deaf to signals, for a process
//! that is stopped while it holds one.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use crate::support::parallel::lock;
use crate::support::progress::{Meter, Observer, Stage};
use crate::{Error, Result};

/// The byte of the file that a writer keeps locked during each of redb's transactions.
pub const TRANSACTION_BYTE: u64 = 1 << 62;
/// The byte on which each writer keeps a shared lock while it has the file open.
pub const WRITER_BYTE: u64 = TRANSACTION_BYTE + 1;

/// A lock is mostly held for microseconds. The observer hears only of a longer wait than this.
const UNREMARKABLE_WAIT: Duration = Duration::from_millis(200);
const RETRY_NAP: Duration = Duration::from_millis(10);
const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// A wait that starts so soon after another has failed is for the same holder.
const SAME_HOLDER: Duration = Duration::from_secs(1);

/// How long one write may wait for other writers, in all.
#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    start: Instant,
    limit: Duration,
    observer: Option<&'a Observer<'a>>,
}

impl<'a> Patience<'a> {
    pub fn new(limit: Duration, observer: Option<&'a Observer<'a>>) -> Self {
        Self { start: Instant::now(), limit, observer }
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.start.elapsed())
    }

    /// Fails once the time is up, or if the observer, who hears of a long wait, ends it.
    pub fn check(&self, path: &Path) -> Result<()> {
        let waited = self.start.elapsed();
        if waited >= self.limit {
            return Err(Error::locked(path));
        } else if waited > UNREMARKABLE_WAIT {
            Meter::new(self.observer, Stage::Waiting, None).advance(0)?;
        }
        Ok(())
    }
}

/// A time in which a lock was held and the file did not change.
#[derive(Clone, Copy)]
struct Stall {
    since: Instant,
    until: Instant,
    modified: Option<SystemTime>,
}

/// Waits for the locks of one open file.
pub struct Waiter {
    patience: Duration,
    observer: Option<Arc<Observer<'static>>>,
    /// Threads wait one after another, and must not each start afresh.
    stall: Mutex<Option<Stall>>,
}

impl Waiter {
    pub fn new(patience: Duration, observer: Option<Arc<Observer<'static>>>) -> Self {
        Self { patience, observer, stall: Mutex::default() }
    }

    /// Returns whether the lock was taken. It is patient for as long as the time at which the file
    /// was `modified` moves on, since a compaction holds the lock throughout.
    pub fn wait(
        &self,
        try_lock: impl Fn() -> Result<bool>,
        modified: impl Fn() -> Option<SystemTime>,
    ) -> Result<bool> {
        if try_lock()? {
            return Ok(true);
        }
        let start = Instant::now();
        let meter = Meter::new(self.observer.as_deref(), Stage::Waiting, None);
        loop {
            std::thread::sleep((start.elapsed() / 4).clamp(SHORTEST_NAP, LONGEST_NAP));
            if try_lock()? {
                *lock(&self.stall) = None;
                return Ok(true);
            }
            if self.stalled_for(modified()) > self.patience {
                return Ok(false);
            }
            if start.elapsed() > UNREMARKABLE_WAIT {
                meter.advance(0)?;
            }
        }
    }

    /// Notes that the lock is still held, and returns for how long the file has not changed.
    fn stalled_for(&self, modified: Option<SystemTime>) -> Duration {
        let now = Instant::now();
        let mut stall = lock(&self.stall);
        let since = match *stall {
            Some(last) if last.modified == modified && now - last.until < SAME_HOLDER => last.since,
            _ => now,
        };
        *stall = Some(Stall { since, until: now, modified });
        now - since
    }
}

/// Tries again for as long as `patience` allows, while the error is one that will pass.
pub fn retry<T>(
    patience: Duration,
    will_pass: fn(&Error) -> bool,
    attempt: impl Fn() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if will_pass(&error) && start.elapsed() < patience => {
                std::thread::sleep(RETRY_NAP);
            }
            outcome => return outcome,
        }
    }
}

/// Tries again while the file is locked. The observer hears of a long wait, and can end it.
pub fn retry_while_locked<T>(
    patience: Duration,
    observer: Option<&Observer<'static>>,
    attempt: impl Fn() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    let meter = Meter::new(observer, Stage::Waiting, None);
    retry(patience, Error::is_passing_lock, || {
        if start.elapsed() > UNREMARKABLE_WAIT {
            meter.advance(0)?;
        }
        attempt()
    })
}
