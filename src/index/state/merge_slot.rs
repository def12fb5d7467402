//! One merge at a time, and a place where it can wait to be published.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::live_segment::LiveSegment;
use crate::store::Hold;

#[derive(Default)]
pub struct MergeSlot {
    is_claimed: Arc<AtomicBool>,
    /// Its thread does not wait for the turn, whose holder may be waiting for that thread.
    pub finished: Mutex<Option<Merge>>,
    /// After a failure, no merge starts before this commit.
    pub resting_until: AtomicU64,
}

/// The right to merge.
pub struct Claim(Arc<AtomicBool>);

pub struct Merge {
    /// As they were when it began.
    pub inputs: Vec<LiveSegment>,
    pub outputs: Vec<LiveSegment>,
    /// Keeps the inputs in the file. A view would keep all that other writes free meanwhile too.
    pub hold: Arc<Hold>,
    pub claim: Claim,
}

impl MergeSlot {
    pub fn claim(&self) -> Option<Claim> {
        (!self.is_claimed.swap(true, Ordering::Acquire)).then(|| Claim(self.is_claimed.clone()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}
