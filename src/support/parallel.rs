//! Runs work on several threads.
//!
//! They are scoped threads rather than a shared pool: a worker may block on a slow consumer of pairs,
//! and in a pool that would stall the caller's other queries.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use crate::{Error, Result};

/// Runs `work(0)` to `work(count - 1)` on up to `threads` threads, the caller's among them, and
/// returns the results in order. An error stops the rest from starting.
pub(crate) fn map<T: Send>(
    threads: usize,
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::with_capacity(count));
    let worker = || {
        loop {
            let unit = next.fetch_add(1, Ordering::Relaxed);
            if unit >= count {
                break;
            }
            let result = work(unit);
            if result.is_err() {
                next.store(count, Ordering::Relaxed);
            }
            lock(&results).push((unit, result));
        }
    };

    thread::scope(|scope| {
        for _ in 1..threads.min(count) {
            // If the system has no thread to give, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });

    let mut results = std::mem::take(&mut *lock(&results));
    // One thread's failure can fail the others, and its error is the one that names the cause.
    results.sort_unstable_by_key(|(unit, result)| {
        let is_echo = result.as_ref().is_err_and(Error::echoes_another);
        (is_echo, *unit)
    });
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs two jobs, one after the other unless they may run `at_once`.
pub(crate) fn both<A: Send, B: Send>(
    at_once: bool,
    first: impl Fn() -> Result<A> + Sync,
    second: impl Fn() -> Result<B> + Sync,
) -> Result<(A, B)> {
    enum Outcome<A, B> {
        First(A),
        Second(B),
    }

    let run = |job| match job {
        0 => first().map(Outcome::First),
        _ => second().map(Outcome::Second),
    };
    let threads = if at_once { 2 } else { 1 };
    match <[_; 2]>::try_from(map(threads, 2, run)?) {
        Ok([Outcome::First(first), Outcome::Second(second)]) => Ok((first, second)),
        _ => unreachable!("each job has given its result"),
    }
}

/// Locks despite poison: no mutex in this crate guards a state that a panic can leave half made.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value in `once`, which `make` gives if there is none. Threads that race may each make one.
#[inline]
pub(crate) fn try_once<T>(once: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = once.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(once.get_or_init(|| value))
}
