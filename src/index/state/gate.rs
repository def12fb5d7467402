//! One write at a time, among threads and processes, and an error rather than a wait that would never end.
//!
//! A thread first passes its handle's gate, and then waits for the other processes on behalf of all.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::store::{HeldByte, Patience, Store};
use crate::support::parallel::lock;
use crate::{Error, Result};

/// How often a wait looks whether it should end.
pub const POLL: Duration = Duration::from_millis(20);

/// Work that needs the turn, from a thread that must not wait for the one that has it.
pub type Errand = Box<dyn FnOnce(&Turn) + Send>;

/// Where an open write may be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Mobility {
    StaysOn(ThreadId),
    MayMove,
}

impl Mobility {
    pub fn stays_here() -> Self {
        Self::StaysOn(thread::current().id())
    }
}

/// Lets one of a handle's threads through at a time.
#[derive(Default)]
pub struct Gate {
    state: Mutex<GateState>,
    opened: Condvar,
}

#[derive(Default)]
struct GateState {
    /// This is `None` while no thread is through.
    inside: Option<Mobility>,
    errand: Option<Errand>,
}

/// A thread is through the gate, and keeps the others out until this is dropped.
pub struct Passage {
    /// This is `None` once it has become a turn.
    gate: Option<Arc<Gate>>,
}

/// The right to write, which ends when this is dropped.
pub struct Turn {
    gate: Arc<Gate>,
    /// This is `None` only while it is being dropped.
    among_processes: Option<HeldByte>,
}

impl Gate {
    /// Waits for other threads' writes to end.
    pub fn pass(
        self: &Arc<Self>,
        mobility: Mobility,
        store: &Store,
        patience: &Patience,
    ) -> Result<Passage> {
        self.refuse_nested()?;
        loop {
            let is_shut = |state: &mut GateState| state.inside.is_some();
            let longest = patience.left().min(POLL);
            let waited = self.opened.wait_timeout_while(lock(&self.state), longest, is_shut);
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.inside.is_none() {
                state.inside = Some(mobility);
                return Ok(Passage { gate: Some(self.clone()) });
            }
            drop(state);
            patience.check(store.path())?;
        }
    }

    /// Leaves an errand for the turn that is open, or else for that which comes of the returned passage.
    /// Only the one running merge has any.
    pub fn pass_or_leave(self: &Arc<Self>, errand: Errand) -> Option<Passage> {
        let mut state = lock(&self.state);
        state.errand = Some(errand);
        if state.inside.is_some() {
            return None;
        }
        state.inside = Some(Mobility::stays_here());
        Some(Passage { gate: Some(self.clone()) })
    }

    /// Fails where waiting would be waiting for this thread's own write.
    pub fn refuse_nested(&self) -> Result<()> {
        let is_nested = lock(&self.state).inside == Some(Mobility::stays_here());
        if is_nested { Err(Error::NestedWrite) } else { Ok(()) }
    }
}

impl Passage {
    /// Waits for the other processes.
    pub fn into_turn(mut self, store: &Store, patience: &Patience) -> Result<Turn> {
        let among_processes = Some(store.wait_for_turn(patience)?);
        let gate = self.gate.take().ok_or(Error::WriteAborted)?;
        Ok(Turn { gate, among_processes })
    }
}

impl Drop for Passage {
    /// No turn has come of it, so an errand is given up.
    fn drop(&mut self) {
        let Some(gate) = &self.gate else { return };
        let ended = std::mem::take(&mut *lock(&gate.state));
        gate.opened.notify_one();
        drop(ended);
    }
}

impl Turn {
    /// Runs now the errand that would else run at its end.
    pub fn run_errand(&self) {
        let errand = lock(&self.gate.state).errand.take();
        if let Some(errand) = errand {
            errand(self);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        loop {
            let mut state = lock(&self.gate.state);
            let Some(errand) = state.errand.take() else {
                // The next thread takes the same lock, which must not be undone behind it.
                self.among_processes = None;
                state.inside = None;
                break;
            };
            drop(state);
            if !thread::panicking() {
                errand(self);
            }
        }
        self.gate.opened.notify_one();
    }
}
