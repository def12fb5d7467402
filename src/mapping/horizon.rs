//! Which part of a circular log may be read, and which may be overwritten.
//!
//! Positions only grow, and `position % capacity` is the place in memory. Evicting is raising the
//! *horizon*, below which readers take everything to be absent. A reader notes the horizon when it
//! takes a pin, and is counted in the current epoch until it lets go. Each eviction starts an
//! epoch, and its space is reused once the epoch before has no pins left. Nobody ever waits: where
//! there is no room yet, nothing is stored.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

// `tests/eviction.rs` compiles this file with `loom`'s instead.
use super::sync::Mutex;
use super::sync::atomic::{AtomicU64, AtomicUsize};

/// Eviction runs this part of the capacity ahead of the need, to let the pins drain.
const MARGIN_PARTS: u64 = 64;

/// Whether a new item may push out the oldest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Admission {
    Evicting,
    IfRoom,
}

/// The pins of some threads, in even and odd epochs. It has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Stripe([AtomicUsize; 2]);

pub struct Horizon {
    capacity: u64,
    epoch: AtomicUsize,
    /// As an [address](Self::address).
    oldest: AtomicU64,
    stripes: Box<[Stripe]>,
    cursor: Mutex<Cursor>,
}

/// `reusable <= evicted <= head <= reusable + capacity`
#[repr(align(128))]
struct Cursor {
    head: u64,
    evicted: u64,
    reusable: u64,
}

/// While it lives, nothing at or above `oldest` is overwritten.
pub struct Pin<'a> {
    pub oldest: u64,
    count: &'a AtomicUsize,
}

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        self.count.fetch_sub(1, Release);
    }
}

impl Horizon {
    /// `capacity` is at least 1, and `stripes` a power of two.
    pub fn new(capacity: u64, stripes: usize) -> Self {
        Self {
            capacity,
            epoch: AtomicUsize::new(0),
            oldest: AtomicU64::new(capacity.next_power_of_two()),
            stripes: (0..stripes).map(|_| Stripe::default()).collect(),
            cursor: Mutex::new(Cursor { head: 0, evicted: 0, reusable: 0 }),
        }
    }

    /// An address's place in memory is its low bits, which spares readers a division.
    pub fn place_mask(&self) -> u64 {
        self.capacity.next_power_of_two() - 1
    }

    /// Grows with the position, and is never 0.
    fn address(&self, position: u64) -> u64 {
        (1 + position / self.capacity) * (self.place_mask() + 1) + position % self.capacity
    }

    /// Threads that pass different numbers mostly spare each other's cache lines.
    #[inline]
    pub fn pin(&self, thread: usize) -> Pin<'_> {
        let stripe = &self.stripes[thread & (self.stripes.len() - 1)];
        loop {
            let epoch = self.epoch.load(Acquire);
            let count = &stripe.0[epoch % 2];
            count.fetch_add(1, Acquire);
            let pin = Pin { oldest: self.oldest.load(Relaxed), count };
            if self.epoch.load(Acquire) == epoch {
                return pin;
            }
        }
    }

    fn margin(&self) -> u64 {
        self.capacity.div_ceil(MARGIN_PARTS)
    }

    pub fn has_never_evicted(&self) -> bool {
        self.oldest.load(Relaxed) == self.address(0)
    }

    /// What can be stored without evicting.
    pub fn room(&self) -> u64 {
        let cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        (cursor.evicted + self.capacity).saturating_sub(cursor.head + self.margin())
    }

    /// The address of `length` places that nobody else uses. The pin keeps them the caller's.
    pub fn reserve(&self, _: &Pin, length: u64, admission: Admission) -> Option<u64> {
        if length > self.capacity / 2 {
            return None;
        }
        let cursor = &mut *self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let start = match cursor.head % self.capacity + length <= self.capacity {
            true => cursor.head,
            false => cursor.head.next_multiple_of(self.capacity),
        };
        let (end, epoch) = (start + length, self.epoch.load(Relaxed));
        // Adding 0, unlike loading, makes a pin that comes later see the new epoch.
        let is_idle = |stripe: &Stripe| stripe.0[(epoch + 1) % 2].fetch_add(0, AcqRel) == 0;
        if cursor.reusable < cursor.evicted && self.stripes.iter().all(is_idle) {
            cursor.reusable = cursor.evicted;
        }
        if end + self.margin() > cursor.evicted + self.capacity {
            if admission == Admission::IfRoom {
                return None;
            }
            if cursor.reusable == cursor.evicted && cursor.evicted < cursor.head {
                cursor.evicted = (end + 2 * self.margin() - self.capacity).min(cursor.head);
                self.oldest.store(self.address(cursor.evicted), Relaxed);
                self.epoch.store(epoch + 1, Release);
            }
        }
        (end <= cursor.reusable + self.capacity).then(|| {
            cursor.head = end;
            self.address(start)
        })
    }
}
