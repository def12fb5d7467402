//! Microbenchmarks of the kernels. Those are private, so their sources are compiled in here.
#![allow(dead_code, unused_imports, reason = "only a part of each module is measured")]

#[path = "../src/kernel/mod.rs"]
mod kernel;

use std::hint::black_box;
use std::time::Instant;

use kernel::{Kernel, PanelBuf, Pattern};

/// Prints the best time for each of the `items` that `work` handles.
fn measure(name: &str, items: usize, mut work: impl FnMut()) {
    let calls = 5_000_000 / items;
    let round = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / (calls * items) as f64
    };
    println!("{name:<44} {:>7.3} ns", (0..5).map(round).fold(f64::MAX, f64::min));
}

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    // The size of a bucket at ten million entries.
    let tags: Vec<u32> = (0..152).map(|_| rng.u32(..)).collect();
    let patterns: Vec<_> =
        (0..64).map(|label| Pattern { tag: rng.u32(..), limit: 6, slack: 0, label }).collect();
    let words: Vec<u64> = (0..4096).map(|_| rng.u64(..)).collect();
    for kernel in Kernel::available() {
        for count in [1, 64] {
            let mut out = Vec::new();
            measure(
                &format!("{kernel}: sift a tag, {count} at a time"),
                count * tags.len(),
                || {
                    out.clear();
                    kernel.sift(black_box(&tags), &patterns[..count], &mut out);
                },
            );
        }
        for bits in [64, 128, 256, 384, 1024, 4096] {
            let (mut buffer, query) = (PanelBuf::new(bits / 64), vec![1; bits / 64]);
            words.chunks_exact(bits / 64).for_each(|fingerprint| buffer.push(fingerprint));
            let mut out = Vec::new();
            measure(&format!("{kernel}: scan {bits} bits"), buffer.panel().len(), || {
                kernel.scan(black_box(buffer.panel()), &query, 3, &mut out);
            });
        }
    }
}
