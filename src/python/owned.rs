//! What a Python object holds of an open file.

use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;

use crate::error::exceptions::{ClosedError, Error};

/// Can be closed, and belongs to the process that made it. After a `fork` the copy shares the
/// parent's locks and may hold mutexes of threads that are gone, so it is neither used nor dropped.
pub struct Owned<T> {
    noun: &'static str,
    process: u32,
    value: Mutex<Option<T>>,
}

impl<T: Send> Owned<T> {
    pub fn new(noun: &'static str, value: T) -> Self {
        Self { noun, process: std::process::id(), value: Mutex::new(Some(value)) }
    }

    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Never waits, since the holder may be waiting for the GIL.
    fn lock(&self) -> PyResult<MutexGuard<'_, Option<T>>> {
        let noun = self.noun;
        if self.is_inherited() {
            let advice = "open the index again in this process, or share one that is read-only";
            return Err(Error::new_err(format!("the {noun} comes from before a fork; {advice}")));
        }
        match self.value.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poison)) => Ok(poison.into_inner()),
            Err(_) => Err(Error::new_err(format!("the {noun} is in use by another call"))),
        }
    }

    fn closed(&self) -> PyErr {
        ClosedError::new_err(format!("the {} is closed", self.noun))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        work(self.lock()?.as_mut().ok_or_else(|| self.closed())?)
    }

    /// [`Self::with`] for work that a failure leaves half done, and that therefore closes it.
    pub fn with_or_close<R>(
        &self,
        py: Python,
        work: impl FnOnce(&mut T) -> PyResult<R>,
    ) -> PyResult<R> {
        let outcome = self.with(|value| Ok(work(value)))?;
        if outcome.is_err() {
            self.close(py)?;
        }
        outcome
    }

    pub fn take(&self) -> PyResult<T> {
        self.lock()?.take().ok_or_else(|| self.closed())
    }

    pub fn close(&self, py: Python) -> PyResult<()> {
        if !self.is_inherited() {
            let value = self.lock()?.take();
            py.detach(|| drop(value));
        }
        Ok(())
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}
