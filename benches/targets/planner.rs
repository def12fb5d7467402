//! The planner's worst choice beside our own scan, over all radii and k.

use std::fmt;

use bytemuck::Pod;
use hamdex::{Fingerprint, Hit, Plan, Snapshot};

use crate::bench::{Bench, preloaded};
use crate::data::{MILLION, near, real_fingerprints, uniform};
use crate::report::{Row, each, median, take_turns};

pub fn run(bench: &Bench) {
    let stored = bench.ten_million();
    race_the_worst("10M of 64 bits", bench.open(&stored.index), &stored.fingerprints);
    for (size, count) in [("1M", MILLION), ("10,000", 10_000)] {
        on_uniform::<u64>(bench, size, count);
        on_uniform::<u128>(bench, size, count);
        on_uniform::<[u8; 32]>(bench, size, count);
    }
    if let Some(real) = real_fingerprints() {
        race_the_worst("real data", bench.index_of(&real), &real);
    }
}

#[derive(Clone, Copy)]
enum Case {
    Within(u32),
    Nearest(usize),
}

impl Case {
    fn all(bits: u32) -> impl Iterator<Item = Self> {
        // Beyond three eighths of the width, the planner scans and the hits are most of the work.
        let radii = (0..=bits * 3 / 8).step_by(bits as usize / 64);
        radii.map(Self::Within).chain([1, 10, 100, 1000, 10_000, 100_000].map(Self::Nearest))
    }

    fn ask<F: Fingerprint>(self, snapshot: &Snapshot<F>, query: F) -> Vec<Hit> {
        match self {
            Self::Within(radius) => snapshot.within(query, radius).unwrap(),
            Self::Nearest(k) => snapshot.nearest(query, k).unwrap(),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Within(radius) => write!(f, "radius {radius}"),
            Self::Nearest(k) => write!(f, "k = {k}"),
        }
    }
}

fn on_uniform<F: Fingerprint + Pod>(bench: &Bench, size: &str, count: usize) {
    let fingerprints = uniform::<F>(count, 6);
    let name = format!("{size} of {} bits", F::BITS);
    race_the_worst(&name, bench.index_of(&fingerprints), &fingerprints);
}

fn race_the_worst<F: Fingerprint + Pod>(name: &str, snapshot: Snapshot<F>, stored: &[F]) {
    let planned = preloaded(snapshot);
    let scanned = planned.with_plan(Plan::Scan);
    let count = (2 * MILLION / stored.len()).max(3);
    let queries = [near(stored, count, 3), uniform(count, 7)].concat();

    let measure = |case: Case| {
        assert!(case.ask(&planned, queries[0]) == case.ask(&scanned, queries[0]));
        let time = |snapshot| each(&queries, |query| case.ask(snapshot, query));
        take_turns(5, || time(&planned), || time(&scanned))
    };
    let ratio = |case| median(measure(case).iter().map(|turn| turn.ours / turn.theirs));
    let ratios = Case::all(F::BITS).map(|case| (ratio(case), case));
    let (_, worst) = ratios.max_by(|(a, _), (b, _)| a.total_cmp(b)).unwrap();

    // The worst of many is also the unluckiest, so it is measured afresh.
    Row::time(&format!("Worst radius or k on {name}: {worst}"), "Our scan").print(&measure(worst));
}
