//! An automatic merge that fails does not fail the commit before it, so it is told in other ways: to
//! the caller's callback, in the file, and for damage by refusing to write on.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::options::Options;
use crate::store::{MergeFailure, Store};
use crate::support::parallel::lock;
use crate::{Error, Result};

pub struct MergeHealth {
    failure: Mutex<Option<MergeFailure>>,
    /// Whether this handle's callback has heard of that.
    is_announced: AtomicBool,
}

impl MergeHealth {
    pub fn new(recorded: Option<MergeFailure>) -> Self {
        Self { failure: Mutex::new(recorded), is_announced: AtomicBool::new(false) }
    }

    pub fn failure(&self) -> Option<MergeFailure> {
        lock(&self.failure).clone()
    }

    pub fn refuse_if_damaged(&self, store: &Store) -> Result<()> {
        match &*lock(&self.failure) {
            Some(MergeFailure { is_damage: true, cause }) => {
                Err(Error::damaged(store.path(), format!("a merge found that {cause}")))
            }
            _ => Ok(()),
        }
    }

    pub fn fail(&self, error: &Error, store: &Store, options: &Options) {
        let failure = match error {
            Error::Damaged { detail, .. } => {
                MergeFailure { is_damage: true, cause: detail.clone() }
            }
            Error::Io { path, cause } if path == store.path() => {
                MergeFailure { is_damage: false, cause: cause.to_string() }
            }
            other => MergeFailure { is_damage: false, cause: other.to_string() },
        };
        let mut known = lock(&self.failure);
        let is_news = known.as_ref().is_none_or(|known| failure.is_damage && !known.is_damage);
        if is_news {
            // A handle that cannot write this any more fails its next write, with the cause.
            let _ = store.record_merge_failure(Some(&failure));
            *known = Some(failure);
        }
        drop(known);
        if !self.is_announced.swap(true, Ordering::Relaxed) || is_news {
            options.on_merge_failure.iter().for_each(|callback| callback(error));
        }
    }

    /// For when nothing stands in the way of merging any more.
    pub fn recover(&self, store: &Store) {
        let mut known = lock(&self.failure);
        if known.is_some() && store.record_merge_failure(None).is_ok() {
            *known = None;
        }
    }
}
