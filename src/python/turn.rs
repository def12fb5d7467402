//! The turn to write to an open index.
//!
//! The engine has one too, but Ctrl-C cannot reach a thread that waits there. Nor can this one be a
//! Python lock, since Ctrl-C can come between any two lines that would release it.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use pyo3::prelude::*;

use super::error::exceptions;
use crate::work::parallel::lock;

const PERIOD: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Turns {
    holder: Mutex<Option<ThreadId>>,
    released: Condvar,
}

/// Dropping it lets the next thread write.
pub struct Turn(Arc<Turns>);

impl Turns {
    pub fn is_held_here(&self) -> bool {
        *lock(&self.holder) == Some(thread::current().id())
    }

    pub fn take(self: &Arc<Self>, py: Python) -> PyResult<Turn> {
        if self.is_held_here() {
            let cause = "this thread is already writing to the index; use its transaction";
            return Err(exceptions::Error::new_err(cause));
        }
        let try_for_a_while = || {
            let waited =
                self.released.wait_timeout_while(lock(&self.holder), PERIOD, |own| own.is_some());
            let mut holder = waited.unwrap_or_else(|poison| poison.into_inner()).0;
            holder.is_none().then(|| {
                *holder = Some(thread::current().id());
                Turn(self.clone())
            })
        };
        loop {
            match py.detach(try_for_a_while) {
                Some(turn) => return Ok(turn),
                None => py.check_signals()?,
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *lock(&self.0.holder) = None;
        self.0.released.notify_one();
    }
}
