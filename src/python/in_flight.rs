//! The writes to an index that have begun and not ended, so that `close` can wait for them.
//!
//! The library orders the writes. They are counted here and not in Python, since Ctrl-C can come
//! between any two of its lines.

use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};

use hamdex::Error;
use pyo3::prelude::*;

use crate::error::exceptions::ClosedError;
use crate::error::raise;
use crate::job::{PERIOD, lock};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    OneCall,
    /// A transaction or a load, between whose calls the thread runs the user's code.
    Open,
}

#[derive(Clone, Copy, PartialEq)]
struct Write {
    thread: ThreadId,
    extent: Extent,
}

#[derive(Default)]
struct Register {
    writes: Vec<Write>,
    /// While any thread is closing the index no write begins, or a stream of them would keep it open.
    closers: usize,
}

#[derive(Default)]
pub struct InFlight {
    register: Mutex<Register>,
    all_ended: Condvar,
}

/// Stands for one write. It must be dropped after all that the write holds of the file.
pub struct Ticket {
    in_flight: Arc<InFlight>,
    write: Write,
}

impl InFlight {
    pub fn begin(self: &Arc<Self>, extent: Extent) -> PyResult<Ticket> {
        let thread = thread::current().id();
        let mut register = lock(&self.register);
        // The library would wait for it, in case the open write was sent to another thread.
        if register.writes.contains(&Write { thread, extent: Extent::Open }) {
            return Err(raise(Error::NestedWrite));
        }
        if register.closers > 0 {
            return Err(ClosedError::new_err("the index is closed"));
        }
        let write = Write { thread, extent };
        register.writes.push(write);
        Ok(Ticket { in_flight: self.clone(), write })
    }

    /// Calls `close` once the other threads' writes have ended.
    pub fn close_after(&self, py: Python, close: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
        lock(&self.register).closers += 1;
        // If closing ends this thread's transaction, the writes that were behind it are yet to end.
        let outcome = self.wait(py).and_then(|()| close()).and_then(|()| self.wait(py));
        lock(&self.register).closers -= 1;
        outcome
    }

    /// Returns at once if one of the writes is this thread's, which could not end meanwhile.
    fn wait(&self, py: Python) -> PyResult<()> {
        let thread = thread::current().id();
        let must_wait = |register: &mut Register| {
            !register.writes.is_empty()
                && register.writes.iter().all(|write| write.thread != thread)
        };
        while must_wait(&mut lock(&self.register)) {
            py.detach(|| {
                drop(self.all_ended.wait_timeout_while(lock(&self.register), PERIOD, must_wait));
            });
            py.check_signals()?;
        }
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut register = lock(&self.in_flight.register);
        if let Some(number) = register.writes.iter().position(|write| *write == self.write) {
            register.writes.swap_remove(number);
        }
        if register.writes.is_empty() && register.closers > 0 {
            self.in_flight.all_ended.notify_all();
        }
    }
}
