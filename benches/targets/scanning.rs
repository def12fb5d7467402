//! The planner's choice beside our own linear scan, over all radii and k.

use hamdex::{Fingerprint, Plan, Snapshot};

use crate::data::{Bench, MILLION, near, real_fingerprints, uniform};
use crate::report::{ROUNDS, Target, each, median, row};

pub fn never_far_behind_a_scan(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    worst_case("10M of 64 bits", &bench.warm(&path, 1 << 30), fingerprints);
    for (name, count) in [("1M", MILLION), ("10,000", 10_000)] {
        uniform_case::<u64>(bench, name, count);
        uniform_case::<u128>(bench, name, count);
        uniform_case::<[u8; 32]>(bench, name, count);
    }
    if let Some(fingerprints) = real_fingerprints() {
        worst_case("real data", &bench.warm_index_of(&fingerprints), &fingerprints);
    }
}

fn uniform_case<F: Fingerprint + bytemuck::Pod>(bench: &Bench, size: &str, count: usize) {
    let fingerprints = uniform::<F>(count, 6);
    worst_case(
        &format!("{size} of {} bits", F::BITS),
        &bench.warm_index_of(&fingerprints),
        &fingerprints,
    );
}

fn worst_case<F: Fingerprint + bytemuck::Pod>(name: &str, view: &Snapshot<F>, stored: &[F]) {
    let count = (2 * MILLION / stored.len()).max(3);
    let queries = [near(stored, count, 3), uniform(count, 7)].concat();
    let scan = view.with_plan(Plan::Scan);
    // Beyond three eighths of the width, the planner scans and the hits are most of the work.
    let radii =
        (0..=F::BITS * 3 / 8).step_by(F::BITS as usize / 64).map(|radius| (usize::MAX, radius));
    let cases = radii.chain([1, 10, 100, 1000, 10_000, 100_000].map(|k| (k, F::BITS)));
    let rounds = |(k, radius): (usize, u32)| -> Vec<(f64, f64)> {
        let time = |view: &Snapshot<F>| {
            each(&queries, |query| view.nearest_within(query, k, radius).unwrap())
        };
        (0..ROUNDS).map(|_| (time(view), time(&scan))).collect()
    };
    let ratio = |case: (usize, u32)| {
        assert!(
            view.nearest_within(queries[0], case.0, case.1).unwrap()
                == scan.nearest_within(queries[0], case.0, case.1).unwrap()
        );
        (median(rounds(case).iter().map(|(ours, scan)| ours / scan).collect()), case)
    };
    // The worst of many is also the unluckiest, so it is measured afresh.
    let (_, worst) = cases.map(ratio).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let case = if worst.0 == usize::MAX {
        format!("radius {}", worst.1)
    } else {
        format!("k = {}", worst.0)
    };
    row(
        &format!("Worst radius or k on {name}: {case}"),
        "Our scan",
        Target::AtMost(1.3),
        &rounds(worst),
    );
}
