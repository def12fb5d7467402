//! What the machine's memory allows, to hold the other rows against.

use std::hint::black_box;

use crate::bench::Bench;
use crate::data::uniform;
use crate::report::{each, figure, seconds};

pub fn run(_: &Bench) {
    let words: Vec<u64> = uniform(1 << 26, 3);

    let read_all = || black_box(black_box(&words).iter().fold(0, |all, word| all ^ word));
    let best = (0..5).map(|_| seconds(read_all)).fold(f64::MAX, f64::min);
    let gigabytes = size_of_val(&*words) as f64 / 1e9;
    figure("Machine: reading memory in order, one thread", gigabytes / best, "GB/s");

    let mut at = 0;
    let hop = |step: usize| at = (words[at] as usize).wrapping_add(step) % words.len();
    let steps = Vec::from_iter(0..1 << 20);
    figure("Machine: one dependent read from memory", each(&steps, hop) * 1e9, "ns");
    black_box(at);
}
