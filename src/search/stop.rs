//! The two ways in which a search can end early.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::parallel;
use crate::{Error, Result};

/// Why a search has no answer.
#[derive(Debug)]
pub(crate) enum Stop {
    /// Its hits have outgrown their memory. That is no error: whoever set the bound asks for less.
    Overfull,
    Failed(Error),
}

impl From<Error> for Stop {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Turns [`Stop::Overfull`] into `None`.
#[inline]
pub(crate) fn unless_overfull<T>(outcome: Result<T, Stop>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Overfull) => Ok(None),
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// The outcome of a search that may hold any number of hits.
#[inline]
pub(crate) fn never_overfull<T>(outcome: Result<T, Stop>) -> Result<T> {
    outcome.map_err(|stop| match stop {
        Stop::Overfull => unreachable!("only a search with a bound on its hits can be overfull"),
        Stop::Failed(error) => error,
    })
}

/// [`parallel::map`] for work that may be overfull. Once one unit is, no other starts.
pub(crate) fn map_until_stop<T: Send>(
    threads: usize,
    count: usize,
    work: impl Fn(usize) -> Result<T, Stop> + Sync,
) -> Result<Vec<T>, Stop> {
    let is_overfull = AtomicBool::new(false);
    let results = parallel::map(threads, count, |unit| {
        if is_overfull.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let result = unless_overfull(work(unit))?;
        is_overfull.fetch_or(result.is_none(), Ordering::Relaxed);
        Ok(result)
    })?;
    results.into_iter().map(|result| result.ok_or(Stop::Overfull)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_unit_starts_after_one_that_is_overfull() {
        let outcome = map_until_stop(1, 3, |unit| match unit {
            0 => Ok(()),
            1 => Err(Stop::Overfull),
            _ => panic!("the last unit has started"),
        });
        assert!(matches!(outcome, Err(Stop::Overfull)));
    }
}
