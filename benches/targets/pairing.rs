//! Pairs and clusters.

use hamdex::{Options, Plan, radius_for_similarity};

use crate::data::{Bench, MILLION, near, uniform};
use crate::peer::Peer;
use crate::report::{Target, race, row, timed};

/// A million values, of which a hundredth are near others.
pub fn with_near_copies<F: bytemuck::Pod + Ord>(most_flips: usize) -> Vec<F> {
    let mut values = uniform(MILLION - 10_000, 8);
    values.extend(near(&values, 10_000, most_flips));
    values
}

pub fn pairs_beside_moz(bench: &Bench) {
    let values: Vec<u64> = with_near_copies(3);
    let mut peer = Peer::start(
        "moz",
        "all_pairs",
        &[&bench.file("stored.u64", bytemuck::cast_slice(&values))],
    );
    let mut found = Vec::new();
    let options = Options::new().threads(1);
    let ours = || timed(|| found = hamdex::pairs(&values, 3, &options).unwrap()).0;
    race(
        "All pairs of an array of 1M, radius 3",
        &peer.name.clone(),
        Target::Faster(15.0),
        ours,
        || peer.run(),
    );

    // The peer takes a set of values, so it knows neither ids nor equal entries.
    let as_values = |pair: &hamdex::Pair| [pair.a, pair.b].map(|id| values[id as usize]);
    let distinct = found.iter().filter(|pair| pair.distance > 0).map(as_values);
    let mut expected: Vec<_> = distinct.map(|[a, b]| vec![a.min(b), a.max(b)]).collect();
    expected.sort();
    expected.dedup();
    assert!(!expected.is_empty() && expected == peer.answers);
}

pub fn dense_beside_uniform(bench: &Bench) {
    let consecutive = Vec::from_iter(0..MILLION as u64);
    let (dense, sparse) =
        (bench.warm_index_of(&consecutive), bench.warm_index_of(&uniform::<u64>(MILLION, 8)));
    assert!(dense.clusters(3).unwrap() == [consecutive]);
    race(
        "`clusters` at radius 3 on the values 0 to 999,999",
        "On 1M uniform values",
        Target::AtMost(20.0),
        || timed(|| dense.clusters(3).unwrap()).0,
        || timed(|| sparse.clusters(3).unwrap()).0,
    );

    let crowd = |count| bench.warm_index_of(&near(&uniform::<u128>(1, 8), count, 30));
    let [large, small] = [200_000, 20_000].map(|count| crowd(count).with_plan(Plan::Scan));
    assert_eq!(large.clusters(41).unwrap()[0].len(), 200_000);
    race(
        "`clusters` without tables on a crowd of 200,000: 128 bits, radius 41",
        "20,000",
        Target::AtMost(15.0),
        || timed(|| large.clusters(41).unwrap()).0,
        || timed(|| small.clusters(41).unwrap()).0,
    );
}

pub fn grouping_beside_all_pairs(bench: &Bench) {
    let radius = radius_for_similarity::<u128>(0.94).unwrap();
    let view = bench.warm_index_of::<u128>(&with_near_copies(radius as usize + 5)).with_threads(0);
    // Comparing all pairs takes minutes, so it runs once.
    let (all_pairs, expected) = timed(|| view.with_plan(Plan::Scan).clusters(radius).unwrap());
    let round = |_| {
        let (seconds, groups) = timed(|| view.clusters(radius).unwrap());
        assert!(groups == expected);
        (seconds, all_pairs)
    };
    let work = format!("Grouping 1M of 128 bits at radius {radius}, all cores");
    row(
        &work,
        "All pairs with our kernel",
        Target::Faster(10.0),
        &Vec::from_iter((0..3).map(round)),
    );
}
