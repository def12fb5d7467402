//! The latest commit for callers that take a snapshot for every query.
//!
//! A new snapshot costs several times a warm query. So in a burst of calls one is used again while
//! the file shows no commit. It is let go soon, since it keeps a writer from reusing pages.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crate::Result;
use crate::index::state::open_file::OpenFile;
use crate::index::state::pinned::{BRIEF_SNAPSHOT, PinnedRevision};
use crate::store::Stamp;
use crate::support::parallel::lock;

/// So many calls within [`BRIEF_SNAPSHOT`] are worth a thread to end it.
const BURST: u32 = 8;

/// Pins the latest commit, and in a burst of calls keeps it for the next.
pub struct Recent {
    burst: Arc<Mutex<Burst>>,
}

struct Burst {
    kept: Option<Kept>,
    start: Instant,
    /// The calls since then that found nothing kept.
    misses: u32,
}

struct Kept {
    /// The file shows another once there has been a commit.
    stamp: Stamp,
    pinned: Arc<PinnedRevision>,
}

impl Recent {
    pub fn new() -> Self {
        Self { burst: Arc::new(Mutex::new(Burst { kept: None, start: Instant::now(), misses: 0 })) }
    }

    pub fn latest(&self, file: &Arc<OpenFile>) -> Result<Arc<PinnedRevision>> {
        let pin_latest = || PinnedRevision::latest(file.clone()).map(Arc::new);
        // Taken first, so that it is never newer than the revision that it is kept with.
        let Some(stamp) = file.store.stamp() else { return pin_latest() };
        let burst = &mut *lock(&self.burst);
        if let Some(kept) = burst.kept.as_ref().filter(|kept| kept.stamp == stamp) {
            return Ok(kept.pinned.clone());
        }

        // An outdated one goes first: a compaction may be waiting for it, and the new one for that.
        let has_timer = burst.kept.take().is_some();
        let pinned = pin_latest()?;
        if has_timer || (burst.count_miss() >= BURST && self.start_timer()) {
            burst.kept = Some(Kept { stamp, pinned: pinned.clone() });
        }
        Ok(pinned)
    }

    /// Returns whether there is now a thread that will let go of what is kept.
    fn start_timer(&self) -> bool {
        let burst = self.burst.clone();
        let let_go = move || {
            thread::sleep(BRIEF_SNAPSHOT);
            lock(&burst).kept = None;
        };
        thread::Builder::new().spawn(let_go).is_ok()
    }
}

impl Burst {
    /// Returns how many there have been in this burst.
    fn count_miss(&mut self) -> u32 {
        if self.start.elapsed() > BRIEF_SNAPSHOT {
            self.start = Instant::now();
            self.misses = 0;
        }
        self.misses += 1;
        self.misses
    }
}

/// The file is closed by now, and not when the timer is due.
impl Drop for Recent {
    fn drop(&mut self) {
        lock(&self.burst).kept = None;
    }
}
