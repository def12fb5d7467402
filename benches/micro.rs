//! Microbenchmarks of the kernels and the run codec. Those are private, so their sources are
//! compiled in here.
#![allow(dead_code, unused_imports, reason = "only a part of each module is measured")]

#[path = "../src/kernel/mod.rs"]
mod kernel;
#[path = "../src/store/record.rs"]
mod record;
#[path = "../src/store/rows.rs"]
mod rows;

mod fingerprint {
    pub type Words = [u64; 4];
}

use std::hint::black_box;
use std::time::Instant;

use kernel::{Kernel, Needle};
use record::Record;
use rows::{Posting, Row};

/// Prints the best time for each of the `items` that `work` handles.
fn measure(name: &str, items: usize, mut work: impl FnMut()) {
    let calls = 20_000_000 / items;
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
    let needles: Vec<_> =
        (0..64).map(|label| Needle { tag: rng.u32(..), limit: 6, slack: 0, label }).collect();
    let words: Vec<u64> = (0..4096).map(|_| rng.u64(..)).collect();
    for kernel in Kernel::available() {
        for count in [1, 64] {
            let mut out = Vec::new();
            measure(
                &format!("{kernel}: sift a tag, {count} at a time"),
                count * tags.len(),
                || {
                    out.clear();
                    kernel.sift(black_box(&tags), &needles[..count], &mut out);
                },
            );
        }
        for width in [1, 2, 4] {
            let planes = std::array::from_fn(|word| {
                if word < width { &words[word * 1024..][..1024] } else { &[][..] }
            });
            let mut out = Vec::new();
            measure(&format!("{kernel}: scan {} bits", 64 * width), 1024, || {
                kernel.scan(black_box(&planes), &[1, 2, 3, 4], 3, &mut out);
            });
        }
    }

    let mut postings: Vec<Posting> =
        (0..400).map(|_| Row([rng.u64(..1 << 50), rng.u64(..10_000_000)])).collect();
    postings.sort_by(Posting::order);
    let mut payload = Vec::new();
    measure("codec: fit and encode a posting", postings.len(), || {
        payload.clear();
        Posting::encode(&postings[..Posting::fitting(black_box(&postings), 4096)], &mut payload);
    });
    assert_eq!(Posting::decode(&payload).as_ref(), Some(&postings));
    measure("codec: decode a posting", postings.len(), || {
        drop(black_box(Posting::decode(black_box(&payload))))
    });
}
