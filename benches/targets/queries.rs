//! Queries beside `mih-rs` and FAISS.

use bytemuck::cast_slice;
use hamdex::{Hit, Snapshot};

use crate::data::{Bench, MILLION, near, real_fingerprints, uniform};
use crate::job::read_through;
use crate::peer::Peer;
use crate::report::{Target, each, race, timed};

type Mih = mih_rs::Index<u64>;

pub fn sorted_ids(hits: &[Hit]) -> Vec<u64> {
    let mut ids: Vec<_> = hits.iter().map(|hit| hit.id).collect();
    ids.sort_unstable();
    ids
}

pub fn distances(hits: &[Hit]) -> Vec<u64> {
    hits.iter().map(|hit| hit.distance.into()).collect()
}

/// `mih-rs` with each number of blocks that is worth trying.
fn mih_indexes(fingerprints: &[u64], blocks: &[usize]) -> Vec<Mih> {
    blocks.iter().map(|&blocks| Mih::with_blocks(fingerprints.to_vec(), blocks).unwrap()).collect()
}

fn fastest(indexes: &[Mih], time: impl Fn(&Mih) -> f64) -> (&Mih, String) {
    let times = indexes.iter().map(|index| (time(index).min(time(index)), index));
    let best = times.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
    (best, format!("`mih-rs`, {} blocks", best.num_blocks()))
}

/// `view` is called for each round, so that a round can start from a plain open.
fn race_within(
    work: &str,
    target: Target,
    view: impl Fn() -> Snapshot<u64>,
    mih: &[Mih],
    queries: &[u64],
    radius: u32,
) {
    let time = |index: &Mih, queries: &[u64]| {
        let mut searcher = index.range_searcher();
        each(queries, |query| searcher.run(query, radius as usize).len())
    };
    let (peer, name) = fastest(mih, |index| time(index, &queries[..queries.len() / 10]));
    let (checked, mut searcher) = (view(), peer.range_searcher());
    for &query in queries {
        let mut theirs: Vec<u64> =
            searcher.run(query, radius as usize).iter().map(|&id| id.into()).collect();
        theirs.sort_unstable();
        assert_eq!(sorted_ids(&checked.within(query, radius).unwrap()), theirs);
    }
    let ours = || {
        let view = view();
        each(queries, |query| view.within(query, radius).unwrap())
    };
    race(work, &name, target, ours, || time(peer, queries));
}

fn race_nearest(work: &str, target: Target, view: &Snapshot<u64>, mih: &[Mih], queries: &[u64]) {
    let time = |index: &Mih, queries: &[u64]| {
        let mut searcher = index.topk_searcher();
        each(queries, |query| searcher.run(query, 10).len())
    };
    let (peer, name) = fastest(mih, |index| time(index, &queries[..queries.len() / 4]));
    let mut searcher = peer.topk_searcher();
    for &query in queries {
        // The peer breaks ties in its own way, so only distances compare.
        let distance = |&id: &u32| u64::from((peer.codes()[id as usize] ^ query).count_ones());
        let theirs: Vec<_> = searcher.run(query, 10).iter().map(distance).collect();
        assert_eq!(distances(&view.nearest(query, 10).unwrap()), theirs);
    }
    race(
        work,
        &name,
        target,
        || each(queries, |query| view.nearest(query, 10).unwrap()),
        || time(peer, queries),
    );
}

fn race_flat_batch(work: &str, target: Target, view: &Snapshot<u64>, mih: &[Mih], queries: &[u64]) {
    let run = |index: &Mih, queries: &[u64]| {
        let (mut searcher, mut ids) = (index.range_searcher(), Vec::new());
        (each(queries, |query| ids.extend_from_slice(searcher.run(query, 3))), ids)
    };
    let (peer, name) = fastest(mih, |index| run(index, &queries[..20_000]).0);
    let batch = || view.query().radius(3).near_each(queries).unwrap();
    let (mut hits, theirs) = (batch(), run(peer, queries).1);
    Vec::from_iter(hits.ranges()).into_iter().for_each(|range| hits.ids[range].sort_unstable());
    assert!(hits.ids.into_iter().eq(theirs.into_iter().map(u64::from)));
    let ours = || timed(batch).0 / queries.len() as f64;
    race(work, &name, target, ours, || run(peer, &queries[..200_000]).0);
}

pub fn radius_beside_mih(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let (mih, queries) = (mih_indexes(fingerprints, &[2, 3, 4]), near(fingerprints, 200_000, 3));
    let (view, warm) = (bench.open(&path, 1 << 30), bench.warm(&path, 1 << 30));
    for (radius, goal, queries) in [(3, 3.0, &queries[..]), (7, 8.0, &queries[..10_000])] {
        let work = format!("Radius {radius}, 10M");
        race_within(&work, Target::Open, || view.clone(), &mih, queries, radius);
        race_within(
            &format!("{work}, preloaded"),
            Target::Faster(goal),
            || warm.clone(),
            &mih,
            queries,
            radius,
        );
    }
    let (work, batch) = ("Radius 3, 10M, a batch of 1M", near(fingerprints, MILLION, 3));
    race_flat_batch(work, Target::Open, &view, &mih, &batch);
    race_flat_batch(&format!("{work}, preloaded"), Target::Faster(12.0), &warm, &mih, &batch);
    let small = bench.warm(&path, 32 << 20);
    race_within(
        "Radius 3, 10M, in 32 MiB",
        Target::AtMost(8.0),
        || small.clone(),
        &mih,
        &queries[..50_000],
        3,
    );
    let work = "Radius 3, 10M, the first 10,000 after a plain open";
    let just_opened = || {
        read_through(&path);
        bench.open(&path, 1 << 30)
    };
    race_within(work, Target::AtMost(1.5), just_opened, &mih, &queries[..10_000], 3);
}

pub fn nearest_beside_mih(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let (view, mih) = (bench.open(&path, 1 << 30), mih_indexes(fingerprints, &[3, 4]));
    each(&uniform(2000, 5), |query| view.nearest(query, 10).unwrap());
    race_nearest("10 nearest, 10M", Target::Open, &view, &mih, &uniform(100, 4));
}

pub fn real_data_beside_mih(bench: &Bench) {
    let Some(fingerprints) = real_fingerprints() else { return };
    let (view, mih) = (bench.index_of(&fingerprints), mih_indexes(&fingerprints, &[2, 3, 4, 5]));
    let queries = near(&fingerprints, 100_000, 3);
    race_within("Radius 3, real data", Target::Faster(2.0), || view.clone(), &mih, &queries, 3);
    race_nearest(
        "10 nearest, real data",
        Target::Faster(2.0),
        &view,
        &mih[2..],
        &near(&fingerprints, 2000, 0),
    );
}

pub fn nearest_beside_faiss(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let (view, queries) = (bench.warm::<u64>(&path, 1 << 30), uniform(10_000, 4));
    let stored = bench.file("stored.u64", cast_slice(fingerprints));
    let single = || each(&queries[..2000], |query| view.nearest(query, 10).unwrap());
    let batch = || timed(|| view.nearest_batch(&queries, 10).unwrap()).0 / queries.len() as f64;
    let mapped = bench.open(&path, 1 << 30);
    let mapped_single = || each(&queries[..2000], |query| mapped.nearest(query, 10).unwrap());
    let mapped_batch =
        || timed(|| mapped.nearest_batch(&queries, 10).unwrap()).0 / queries.len() as f64;
    let goals = if bench.kernel.to_string() == "avx512" { [70.0, 250.0] } else { [45.0, 150.0] };
    // A flat scan takes the same time for every query, so the peer is timed on the first few.
    let rows: [(_, _, &dyn Fn() -> f64, usize, usize); 4] = [
        ("10 nearest, 10M", Target::Open, &mapped_single, 100, 1),
        ("10 nearest, 10M, preloaded", Target::Faster(goals[0]), &single, 100, 1),
        ("10 nearest, 10M, a batch of 10,000", Target::Open, &mapped_batch, 256, 256),
        (
            "10 nearest, 10M, a batch of 10,000, preloaded",
            Target::Faster(goals[1]),
            &batch,
            256,
            256,
        ),
    ];
    let expected: Vec<_> = view.nearest_batch(&queries, 10).unwrap();
    assert!(mapped.nearest_batch(&queries, 10).unwrap() == expected);
    race("10 nearest, 10M", "After `preload`", Target::AtMost(1.5), mapped_single, single);
    for (work, target, ours, count, at_once) in rows {
        let asked = bench.file("queries.u64", cast_slice(&queries[..count]));
        let mut peer =
            Peer::start("faiss", "flat_nearest", &[&stored, &asked, &at_once.to_string()]);
        race(work, &peer.name.clone(), target, ours, || peer.run() / count as f64);
        assert_eq!(peer.answers.len(), count);
        for ((&query, hits), theirs) in queries.iter().zip(&expected).zip(&peer.answers) {
            assert_eq!((&view.nearest(query, 10).unwrap(), &distances(hits)), (hits, theirs));
        }
    }
}

pub fn wide_beside_faiss(bench: &Bench) {
    let fingerprints: Vec<[u8; 32]> = uniform(MILLION, 5);
    let (view, queries) = (bench.warm_index_of(&fingerprints), near(&fingerprints, 20_000, 3));
    let asked = &queries[..500];
    let files = (
        bench.file("stored.raw", fingerprints.as_flattened()),
        bench.file("queries.raw", asked.as_flattened()),
    );
    let mut peer = Peer::start("faiss", "wide_within", &[&files.0, &files.1]);
    let ours = || each(&queries, |query| view.within(query, 31).unwrap());
    race(
        "256 bits, radius 31, 1M, preloaded",
        &peer.name.clone(),
        Target::Faster(50.0),
        ours,
        || peer.run() / asked.len() as f64,
    );
    let found: Vec<_> =
        asked.iter().map(|&query| sorted_ids(&view.within(query, 31).unwrap())).collect();
    assert_eq!(found, peer.answers);
}

pub fn two_threads(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let one = bench.warm::<u64>(&path, 1 << 30);
    let two = one.with_threads(2);
    let rows = [
        ("A batch of 1M at radius 3, two threads", near(fingerprints, MILLION, 3), usize::MAX, 3),
        ("A batch of 10,000 for 10 nearest, two threads", uniform(10_000, 4), 10, 64),
    ];
    for (work, queries, k, radius) in rows {
        let run = |view: &Snapshot<u64>| {
            timed(|| view.query().k(k).radius(radius).near_each(&queries).unwrap())
        };
        assert!(run(&one).1 == run(&two).1);
        race(work, "One thread", Target::Faster(1.7), || run(&two).0, || run(&one).0);
    }
}
