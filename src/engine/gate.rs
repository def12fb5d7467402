//! One write at a time, and an error rather than a wait that would never end.

use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::support::parallel::lock;
use crate::{Error, Result};

/// How long a write that was sent to another thread may take to be used there.
const HANDOVER: Duration = Duration::from_secs(5);

/// How often a wait looks whether it should end.
const POLL: Duration = Duration::from_millis(20);

/// How a write is held.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holder {
    Stays,
    /// The thread that last used it may have sent it away since.
    MayMove,
}

#[derive(Default)]
pub struct Gate {
    /// The thread that last used the open write.
    user: Mutex<Option<(ThreadId, Holder)>>,
    changed: Condvar,
}

/// The right to write.
pub struct Turn {
    gate: Arc<Gate>,
    user: Cell<ThreadId>,
}

impl Gate {
    /// Waits for other threads' writes to end.
    pub fn take_turn(self: &Arc<Self>, holder: Holder) -> Result<Turn> {
        self.wait(holder, || Ok(()))
    }

    /// `None` if a write is open.
    pub fn try_turn(self: &Arc<Self>) -> Option<Turn> {
        self.wait(Holder::Stays, || Err(Error::Cancelled)).ok()
    }

    /// [`Self::take_turn`] with a wait that `cancel` can end.
    pub fn wait(self: &Arc<Self>, holder: Holder, cancel: impl Fn() -> Result<()>) -> Result<Turn> {
        let (current, start) = (thread::current().id(), Instant::now());
        let mut user = lock(&self.user);
        while let Some((thread, held)) = *user {
            if thread == current && (held == Holder::Stays || start.elapsed() >= HANDOVER) {
                return Err(Error::NestedWrite);
            }
            drop(user);
            cancel()?;
            let waited =
                self.changed.wait_timeout_while(lock(&self.user), POLL, |user| user.is_some());
            user = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        *user = Some((current, holder));
        Ok(Turn { gate: self.clone(), user: Cell::new(current) })
    }

    /// Fails where waiting for another thread's turn would be waiting for this thread's own write.
    pub fn refuse_nested(self: &Arc<Self>) -> Result<()> {
        let is_own = lock(&self.user).is_some_and(|(thread, _)| thread == thread::current().id());
        if is_own { self.take_turn(Holder::Stays).map(drop) } else { Ok(()) }
    }
}

impl Turn {
    /// Notes that the write is now in this thread's hands.
    pub fn note_use(&self) {
        let current = thread::current().id();
        if self.user.replace(current) != current
            && let Some((thread, _)) = &mut *lock(&self.gate.user)
        {
            *thread = current;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *lock(&self.gate.user) = None;
        self.gate.changed.notify_one();
    }
}
