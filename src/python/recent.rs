//! The latest commit for callers that take a snapshot for every query.
//!
//! A new snapshot costs several times a warm query. So in a burst of calls one is used again while
//! the file shows no commit. It is let go soon, since it keeps a writer from reusing pages.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use crate::engine::BRIEF_SNAPSHOT;
use crate::store::Stamp;
use crate::support::parallel::lock;
use crate::{AnyIndex, AnySnapshot, Result};

/// So many calls within [`BRIEF_SNAPSHOT`] are worth a thread to end it.
const BURST: u32 = 8;

pub(crate) struct Recent {
    pub index: AnyIndex,
    held: Arc<Mutex<Held>>,
}

struct Held {
    snapshot: Option<(Stamp, AnySnapshot)>,
    since: Instant,
    misses: u32,
}

impl Recent {
    pub fn new(index: AnyIndex) -> Arc<Self> {
        let held = Arc::new(Mutex::new(Held { snapshot: None, since: Instant::now(), misses: 0 }));
        Arc::new(Self { index, held })
    }

    pub fn snapshot(&self) -> Result<AnySnapshot> {
        // Taken first, so that it is never newer than the snapshot that it is kept with.
        let Some(stamp) = self.index.store().stamp() else { return self.index.snapshot() };
        let held = &mut *lock(&self.held);
        if let Some((own, snapshot)) = held.snapshot.take() {
            // An outdated one goes first: a compaction may be waiting for it, and the new one for that.
            let kept = (own == stamp).then_some(snapshot);
            let snapshot = kept.map_or_else(|| self.index.snapshot(), Ok)?;
            return Ok(held.snapshot.insert((stamp, snapshot)).1.clone());
        }
        if held.since.elapsed() > BRIEF_SNAPSHOT {
            (held.since, held.misses) = (Instant::now(), 0);
        }
        held.misses += 1;
        let (snapshot, shared) = (self.index.snapshot()?, self.held.clone());
        let let_go = move || {
            thread::sleep(BRIEF_SNAPSHOT);
            lock(&shared).snapshot = None;
        };
        if held.misses >= BURST && thread::Builder::new().spawn(let_go).is_ok() {
            held.snapshot = Some((stamp, snapshot.clone()));
        }
        Ok(snapshot)
    }
}

/// The file is closed by now, and not when the timer is due.
impl Drop for Recent {
    fn drop(&mut self) {
        lock(&self.held).snapshot = None;
    }
}
