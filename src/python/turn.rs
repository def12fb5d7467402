//! The turn to write to an open index.
//!
//! The engine has one too, but Ctrl-C cannot reach a thread that waits there. Nor can this one be a
//! Python lock, since Ctrl-C can come between any two lines that would release it.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::prelude::*;

use super::error::exceptions;
use crate::support::parallel::lock;

const PERIOD: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Alone,
    /// For brief writes, which the engine then gathers into one commit.
    Shared,
}

#[derive(Default)]
struct State {
    holder: Option<ThreadId>,
    sharers: usize,
    /// Those that want it alone go first, or a stream of sharers would keep them out.
    waiting: usize,
}

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    released: Condvar,
}

/// Dropping it lets the next thread write.
pub struct Turn(Arc<Turns>, Manner);

impl Turns {
    pub fn is_held_here(&self) -> bool {
        lock(&self.state).holder == Some(thread::current().id())
    }

    fn try_for(self: &Arc<Self>, time: Duration, manner: Manner) -> Option<Turn> {
        let is_busy = |own: &mut State| {
            own.holder.is_some()
                || if manner == Manner::Alone { own.sharers } else { own.waiting } > 0
        };
        let waited = self.released.wait_timeout_while(lock(&self.state), time, is_busy);
        let state = &mut *waited.unwrap_or_else(|poison| poison.into_inner()).0;
        match manner {
            _ if is_busy(state) => return None,
            Manner::Alone => state.holder = Some(thread::current().id()),
            Manner::Shared => state.sharers += 1,
        }
        Some(Turn(self.clone(), manner))
    }

    pub fn take(self: &Arc<Self>, py: Python, manner: Manner) -> PyResult<Turn> {
        if self.is_held_here() {
            let cause = "this thread is already writing to the index; use its transaction";
            return Err(exceptions::Error::new_err(cause));
        } else if let Some(turn) = self.try_for(Duration::ZERO, manner) {
            return Ok(turn);
        }
        let own = usize::from(manner == Manner::Alone);
        lock(&self.state).waiting += own;
        let outcome = loop {
            match py
                .detach(|| self.try_for(PERIOD, manner))
                .map(Ok)
                .or_else(|| py.check_signals().err().map(Err))
            {
                Some(outcome) => break outcome,
                None => continue,
            }
        };
        lock(&self.state).waiting -= own;
        outcome
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let state = &mut *lock(&self.0.state);
        match self.1 {
            Manner::Alone => state.holder = None,
            Manner::Shared => state.sharers -= 1,
        }
        if state.sharers == 0 {
            self.0.released.notify_all();
        }
    }
}
