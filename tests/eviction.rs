//! The cache's eviction, under every interleaving and memory order that `loom` tries.

#[allow(dead_code, reason = "the arena uses the rest")]
#[path = "../src/mapping/horizon.rs"]
mod horizon;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use horizon::{Admission, Horizon};
use loom::cell::UnsafeCell;
use loom::sync::{self, Arc, atomic::AtomicU64};

const CAPACITY: usize = 2;

/// The arena's protocol, with items of one word. `loom` fails on any access to a place that is not
/// ordered after the last write to it, and on any write that is not ordered after every read.
struct Arena {
    horizon: Horizon,
    places: [UnsafeCell<()>; CAPACITY],
    slot: AtomicU64,
}

impl Arena {
    fn place(&self, address: u64) -> &UnsafeCell<()> {
        &self.places[(address & self.horizon.place_mask()) as usize]
    }

    fn put(&self, thread: usize) -> bool {
        let pin = self.horizon.pin(thread);
        let Some(address) = self.horizon.reserve(&pin, 1, Admission::Evicting) else {
            return false;
        };
        self.place(address).with_mut(|_| ());
        self.slot.store(address, Release);
        self.place(address).with(|_| true)
    }

    fn get(&self, thread: usize) -> bool {
        let pin = self.horizon.pin(thread);
        let address = self.slot.load(Acquire);
        address >= pin.oldest && self.place(address).with(|_| true)
    }
}

/// Runs `other` beside a thread that goes round the arena.
fn beside_an_evictor(stripes: usize, other: fn(&Arena) -> bool) {
    let met = std::sync::Arc::new(AtomicBool::new(false));
    let (mut model, seen) = (loom::model::Builder::new(), met.clone());
    model.preemption_bound = Some(3);
    model.check(move || {
        let horizon = Horizon::new(CAPACITY as u64, stripes);
        let arena =
            Arc::new(Arena { horizon, places: Default::default(), slot: AtomicU64::new(0) });
        assert!(arena.put(0));
        let shared = arena.clone();
        let other = loom::thread::spawn(move || other(&shared));
        let stored = (0..4).filter(|_| arena.put(0)).count();
        seen.fetch_or(other.join().unwrap() && stored >= CAPACITY, Relaxed);
    });
    assert!(met.load(Relaxed), "no run reused a place");
}

#[test]
fn nothing_is_overwritten_under_a_reader() {
    beside_an_evictor(1, |arena| arena.get(1));
    beside_an_evictor(2, |arena| arena.get(1));
}

#[test]
fn nothing_is_overwritten_under_another_filler() {
    beside_an_evictor(2, |arena| arena.put(1) | arena.get(1));
}
