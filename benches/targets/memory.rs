//! What the cache takes, and how it follows a change in the queries.

use hamdex::{Index, Options, Plan, Snapshot};

use crate::data::{Bench, near, uniform};
use crate::process::{in_child, peak_mib};
use crate::report::{Target, each, figure, race};

pub const CHILD: &str = "memory-child";

/// Prints the MiB that the process has grown by when preloaded, and after a scan too.
pub fn child(words: &[String]) {
    let before = peak_mib();
    let index = Index::<u64>::open_read_only_with(&words[0], &Options::new()).unwrap();
    let view = index.snapshot().unwrap();
    view.preload().unwrap();
    each(&uniform(1000, 4), |query| {
        (view.within(query, 3).unwrap(), view.nearest(query, 10).unwrap())
    });
    let preloaded = peak_mib() - before;
    view.with_plan(Plan::Scan).nearest(0, 10).unwrap();
    println!("[{preloaded}, {}]", peak_mib() - before);
}

pub fn warm_and_evicting(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let mib: [f64; 2] = in_child(&[&CHILD, &path]);
    for (case, mib) in ["preloaded", "after a scan too"].into_iter().zip(mib) {
        let bytes = mib * f64::from(1 << 20) / fingerprints.len() as f64;
        figure(&format!("Resident memory, 10M, {case}"), bytes, "bytes an entry", Some(44.0));
    }

    let (warm, small) = (bench.warm(&path, 1 << 30), bench.open(&path, 128 << 20));
    let queries = near(fingerprints, 110_000, 3);
    let (set, others) = queries.split_at(10_000);
    let pass =
        |view: &Snapshot<u64>, queries| each(queries, |query| view.within(query, 3).unwrap());
    let third_pass = |view| [(); 3].map(|()| pass(view, set))[2];
    let after_others = || {
        pass(&small, others);
        third_pass(&small)
    };
    let work = "Radius 3, 10M in 128 MiB: the third pass of 10,000 queries, after 100,000 others";
    race(work, "Warm", Target::AtMost(2.0), after_others, || third_pass(&warm));
    assert!(small.within_batch(set, 3).unwrap() == warm.within_batch(set, 3).unwrap());
}
