//! One write at a time, and an error rather than a wait that would never end.

use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::support::parallel::lock;
use crate::support::progress::{Meter, Observer, Stage};
use crate::{Error, Result};

/// How long a write that was sent to another thread may take to be used there.
const HANDOVER: Duration = Duration::from_secs(5);

/// How often a wait looks whether it should end.
pub const POLL: Duration = Duration::from_millis(20);

/// How a write is held.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// The write stays on the thread that has begun it.
    Stays,
    /// The thread that last used it may have sent it away since.
    MayMove,
}

/// The thread that last used the open write.
#[derive(Clone, Copy)]
struct User {
    thread: ThreadId,
    holder: Holder,
}

/// Hands out the turn to write.
#[derive(Default)]
pub struct Gate {
    /// This is `None` while no write is open.
    user: Mutex<Option<User>>,
    changed: Condvar,
}

/// The right to write, which ends when this is dropped.
pub struct Turn {
    gate: Arc<Gate>,
    /// A copy of the gate's, which spares a lock for each change.
    thread: Cell<ThreadId>,
}

impl Gate {
    /// Waits for other threads' writes to end. `observer` hears of a long wait, and can end it.
    pub fn take_turn(
        self: &Arc<Self>,
        holder: Holder,
        observer: Option<&Observer>,
    ) -> Result<Turn> {
        let current = thread::current().id();
        let start = Instant::now();
        let mut user = lock(&self.user);
        while let Some(other) = *user {
            let may_be_on_its_way = other.holder == Holder::MayMove && start.elapsed() < HANDOVER;
            if other.thread == current && !may_be_on_its_way {
                return Err(Error::NestedWrite);
            }
            let waited = self.changed.wait_timeout_while(user, POLL, |user| user.is_some());
            user = waited.unwrap_or_else(PoisonError::into_inner).0;
            if user.is_some() {
                drop(user);
                Meter::new(observer, Stage::Waiting, None).advance(0)?;
                user = lock(&self.user);
            }
        }
        *user = Some(User { thread: current, holder });
        Ok(Turn { gate: self.clone(), thread: Cell::new(current) })
    }

    /// Returns `None` if a write is open.
    pub fn try_turn(self: &Arc<Self>) -> Option<Turn> {
        let current = thread::current().id();
        let mut user = lock(&self.user);
        if user.is_some() {
            return None;
        }
        *user = Some(User { thread: current, holder: Holder::Stays });
        Some(Turn { gate: self.clone(), thread: Cell::new(current) })
    }

    /// Fails where waiting for another thread's turn would be waiting for this thread's own write.
    pub fn refuse_nested(self: &Arc<Self>, observer: Option<&Observer>) -> Result<()> {
        let was_used_here =
            lock(&self.user).is_some_and(|user| user.thread == thread::current().id());
        if was_used_here {
            drop(self.take_turn(Holder::Stays, observer)?);
        }
        Ok(())
    }
}

impl Turn {
    /// Notes that the write is now in this thread's hands.
    pub fn note_use(&self) {
        let current = thread::current().id();
        if self.thread.replace(current) != current
            && let Some(user) = &mut *lock(&self.gate.user)
        {
            user.thread = current;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *lock(&self.gate.user) = None;
        self.gate.changed.notify_one();
    }
}
