//! Offline jobs with default options on one thread: beside the last release, FAISS and themselves.

use bytemuck::cast_slice;
use hamdex::{Index, Item, Options, Snapshot};

use crate::data::{Bench, MILLION, near, real_fingerprints, uniform};
use crate::job::{digest_of_graph, read_through};
use crate::peer::Peer;
use crate::queries::distances;
use crate::release::Sides;
use crate::report::{Target, figure, median, race, row, timed};

const GIB: usize = 1 << 30;
/// FAISS is timed on so many of the entries, and its time scaled to all.
const PART: usize = 500;

pub fn pairs_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let mut sides = Sides::new(bench, &fingerprints[..MILLION]);
    for (job, radius, goal, rounds) in [
        ("pairs", 10, 2.0, 5),
        ("pairs", 12, 10.0, 1),
        ("pairs", 13, 10.0, 1),
        ("clusters", 12, 8.0, 1),
    ] {
        sides.rounds = rounds;
        let (work, job) =
            (format!("`{job}` of 1M, radius {radius}"), format!("cold-all-{job} 64 {radius} 1024"));
        sides.race(&work, Target::Faster(goal), &job, &[0u64]);
    }
    let mut sides = Sides::new(bench, fingerprints);
    for (radius, goal, rounds) in [(7, 1.8, 3), (10, 2.2, 1)] {
        sides.rounds = rounds;
        let job = format!("cold-all-pairs 64 {radius} 1024");
        sides.race(
            &format!("`pairs` of 10M, radius {radius}"),
            Target::Faster(goal),
            &job,
            &[0u64],
        );
    }
    let mut wide = uniform::<[u8; 32]>(10 * MILLION - 10_000, 5);
    wide.extend(near(&wide, 10_000, 40));
    let mut sides = Sides::new(bench, &wide);
    sides.rounds = 1;
    let work = "`pairs` of 10M of 256 bits, radius 31";
    sides.race(work, Target::Faster(1.4), "cold-all-pairs 256 31 1024", &wide[..1]);
}

pub fn real_data_beside_the_release(bench: &Bench) {
    let Some(real) = real_fingerprints() else { return };
    let mut sides = Sides::new(bench, &real);
    sides.rounds = 3;
    for (work, job) in [
        ("`pairs` of the real data, radius 3", "pairs 64 3"),
        ("`pairs` of the real data, radius 10", "pairs 64 10"),
        ("`pairs` of the real data, radius 13", "pairs 64 13"),
        ("`clusters` of the real data, radius 3", "clusters 64 3"),
        ("`clusters` of the real data, radius 13", "clusters 64 13"),
        ("The 10 nearest of each of the real data", "nearest 64 0"),
    ] {
        sides.race(work, Target::Faster(1.0), &format!("cold-all-{job} 1024"), &[0u64]);
    }
}

pub fn nearest_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let mut sides = Sides::new(bench, &fingerprints[..MILLION]);
    sides.rounds = 1;
    sides.race(
        "The 10 nearest of each of 1M",
        Target::Faster(5.0),
        "cold-all-nearest 64 0 1024",
        &[0u64],
    );
    let mut sides = Sides::new(bench, fingerprints);
    sides.rounds = 1;
    let work = "10 nearest, 10M, a batch of 1M";
    sides.race(work, Target::Faster(2.0), "cold-batch 64 0 1024", &uniform::<u64>(MILLION, 4));
}

fn count_pairs(view: &Snapshot<u64>, radius: u32) -> usize {
    view.pairs(radius).unwrap().map(Result::unwrap).count()
}

/// The rows of the chart.
pub fn beside_faiss(bench: &Bench) {
    let fingerprints = uniform::<u64>(MILLION, 1);
    let view = bench.index_of(&fingerprints);
    let stored = bench.file("stored.u64", cast_slice(&fingerprints));
    let asked = bench.file("queries.u64", cast_slice(&fingerprints[..PART]));
    let scale = (MILLION / PART) as f64;
    let mut times = Vec::new();
    for radius in 0..=16 {
        let mut peer = Peer::start("faiss", "any_within", &[&stored, &asked, &radius.to_string()]);
        let mut pairs = Vec::new();
        let round = |_| {
            let ours = timed(|| {
                let all = view.pairs(radius).unwrap().map(Result::unwrap);
                pairs = all.filter(|pair| pair.a < PART as u64).collect();
            });
            (ours.0, scale * peer.run())
        };
        let rounds = Vec::from_iter((0..3).map(round));
        let mut expected = Vec::from_iter(
            (0..)
                .zip(&peer.answers)
                .flat_map(|(a, ids)| ids.iter().filter(move |&&b| a < b).map(move |&b| (a, b))),
        );
        let mut found = Vec::from_iter(pairs.iter().map(|pair| (pair.a, pair.b)));
        expected.sort_unstable();
        found.sort_unstable();
        assert!(found == expected);
        row(&format!("All pairs of 1M within {radius}"), &peer.name, Target::Open, &rounds);
        times.push(median(rounds.iter().map(|round| round.0).collect()));
    }
    let worst = times.windows(2).map(|both| both[0] / both[1]).fold(0.0, f64::max);
    figure("The most that a radius takes of the next larger's time", worst, "times", Some(1.3));

    let mut peer = Peer::start("faiss", "flat_nearest", &[&stored, &asked, &PART.to_string()]);
    let ours = || timed(|| digest_of_graph(&view)).0;
    let rounds = Vec::from_iter((0..3).map(|_| (ours(), scale * peer.run())));
    row("The 10 nearest of each of 1M", &peer.name, Target::Faster(35.0), &rounds);
    // FAISS finds the entry itself first.
    let found = view.query().k(10).graph().map(|entry| distances(&entry.unwrap().1));
    assert!(peer.answers.iter().zip(found).all(|(theirs, ours)| theirs[1..] == ours[..9]));
}

pub fn beside_themselves(bench: &Bench) {
    let path = bench.ten_million().1;
    read_through(&path);
    let [view, short] = [GIB, 64 << 20].map(|memory| bench.open::<u64>(&path, memory));
    let runs = [&view, &short, &view.with_threads(2)].map(|view| timed(|| count_pairs(view, 10)));
    assert!(runs.iter().all(|run| run.1 == runs[0].1));
    let work = "`pairs` of 10M, radius 10";
    row(&format!("{work}, in 64 MiB"), "In 1 GiB", Target::AtMost(2.5), &[(runs[1].0, runs[0].0)]);
    row(
        &format!("{work}, on two threads"),
        "One thread",
        Target::Faster(1.6),
        &[(runs[2].0, runs[0].0)],
    );

    let [large, small] = [20 * MILLION, 2 * MILLION].map(|count| {
        let mut values = uniform::<u64>(count / 2, 9);
        values.extend(values.clone().into_iter().map(|value| value ^ 5 << (value % 60)));
        bench.index_of(&values)
    });
    let cluster = |view: &Snapshot<u64>| {
        let (seconds, groups) = timed(|| view.clusters(3).unwrap());
        assert!(groups.iter().map(Vec::len).sum::<usize>() as u64 == view.len());
        seconds
    };
    let work = "`clusters` of 20M, each with one near copy, radius 3";
    race(work, "Of 2M", Target::AtMost(20.0), || cluster(&large), || cluster(&small));

    let [large, small] = [20_000, 2000].map(|frames| {
        let options = Options::new().multi(true).threads(1);
        let index =
            Index::<u64>::create_with(bench.fresh(&format!("{frames}.hdx")), &options).unwrap();
        let frames = near(&uniform::<u64>(1, 8), frames, 8);
        let others = uniform::<u64>(MILLION, 9).into_iter().chain([frames[0] ^ 1 << 63]);
        let items = [Item::new(frames)].into_iter().chain(others.map(|value| Item::new([value])));
        index.load_items((0..).zip(items)).unwrap();
        index.snapshot().unwrap()
    });
    for (case, k, radius) in [("radius 3", usize::MAX, 3), ("10 nearest", 10, 64)] {
        let ask = |view: &Snapshot<u64>| {
            let (seconds, hits) =
                timed(|| view.query().k(k).radius(radius).near_id(0).unwrap().unwrap());
            assert_eq!(hits[0].id, MILLION as u64 + 1);
            seconds
        };
        let work = format!("Query by an item of 20,000 similar fingerprints, {case}, 1M");
        race(&work, "Of 2,000", Target::AtMost(15.0), || ask(&large), || ask(&small));
    }
}
