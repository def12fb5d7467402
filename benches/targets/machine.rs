//! What the hardware allows, to hold the other rows against.

use std::hint::black_box;

use hamdex::{Plan, Snapshot};

use crate::data::{Bench, uniform};
use crate::report::{ROUNDS, Target, each, figure, race, timed};

fn best(work: impl FnMut() -> f64) -> f64 {
    std::iter::repeat_with(work).take(ROUNDS).fold(f64::MAX, f64::min)
}

pub fn limits(bench: &Bench) {
    let words: Vec<u64> = uniform(1 << 26, 3);
    let seconds =
        best(|| timed(|| black_box(black_box(&words).iter().fold(0, |all, word| all ^ word))).0);
    figure(
        "Machine: reading memory in order, one thread",
        size_of_val(&*words) as f64 / seconds / 1e9,
        "GB/s",
        None,
    );

    let mut place = 0;
    let hop = |step: usize| place = (words[place] as usize).wrapping_add(step) % words.len();
    let steps = Vec::from_iter(0..1 << 20);
    figure("Machine: one dependent read from memory", each(&steps, hop) * 1e9, "ns", None);
    black_box(place);

    let view = bench.warm_index_of(&words[..1 << 15]).with_plan(Plan::Scan);
    let scan = |view: &Snapshot<u64>| {
        timed(|| view.within_batch(&words[1 << 15..][..1 << 15], 0).unwrap()).0
    };
    let work = format!("Machine: 64-bit popcounts in cache, {} kernel", bench.kernel);
    figure(&work, f64::from(1 << 30) / best(|| scan(&view)) / 1e9, "billion/s", None);
    let two = view.with_threads(2);
    race(
        "Machine: the same on two threads",
        "One thread",
        Target::Open,
        || scan(&two),
        || scan(&view),
    );
}
