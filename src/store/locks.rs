//! Waiting for redb's locks. redb itself would wait without end, and deaf to signals, for a process
//! that is stopped while it holds one.

use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use crate::Result;
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Observer, Stage};

/// The byte of the file that a writer keeps locked while it has the file open.
pub const WRITER_BYTE: Bound<u64> = Bound::Included((1 << 62) + 1);

/// A lock is mostly held for microseconds. The observer hears only of a longer wait than this.
pub const UNREMARKABLE: Duration = Duration::from_millis(200);
const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// A wait that starts so soon after another has failed is for the same holder.
const SAME_HOLDER: Duration = Duration::from_secs(1);

/// A time in which a lock was held and the file did not change.
#[derive(Clone, Copy)]
struct Stall {
    since: Instant,
    until: Instant,
    modified: Option<SystemTime>,
}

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
            if start.elapsed() > UNREMARKABLE {
                meter.advance(0)?;
            }
        }
    }

    fn stalled_for(&self, modified: Option<SystemTime>) -> Duration {
        let now = Instant::now();
        let mut stall = lock(&self.stall);
        let goes_on = |stall: &Stall| stall.modified == modified && now - stall.until < SAME_HOLDER;
        let since = stall.filter(goes_on).map_or(now, |stall| stall.since);
        *stall = Some(Stall { since, until: now, modified });
        now - since
    }
}
