//! Queries that only a scan can serve, or that take a filter, beside FAISS and `usearch`.

use bytemuck::cast_slice;
use hamdex::{Kernel, Snapshot};

use crate::data::{Bench, MILLION, load, shared, uniform};
use crate::peer::Peer;
use crate::queries::distances;
use crate::release::Sides;
use crate::report::{Target, each, race, timed};

pub fn wide_nearest(bench: &Bench) {
    nearest::<48>(bench);
    nearest::<128>(bench);
}

fn nearest<const BYTES: usize>(bench: &Bench) {
    let (stored, queries) = (uniform::<[u8; BYTES]>(MILLION, 5), uniform::<[u8; BYTES]>(1000, 4));
    let (path, bits) = (bench.fresh("scratch.hdx"), (8 * BYTES).to_string());
    drop(load(&path, &stored));
    let (view, preloaded) = (bench.open(&path, 1 << 30), bench.warm(&path, 1 << 30));
    let stored = bench.file("stored.raw", stored.as_flattened());
    let batch = || timed(|| view.query().k(10).near_each(&queries).unwrap()).0 / 1000.0;
    let singly =
        |view: &Snapshot<_>| each(&queries[..100], |query| view.nearest(query, 10).unwrap());
    let single = || singly(&view);
    let rows: [(_, _, &dyn Fn() -> f64, usize, usize); 2] =
        [("a batch of 1,000", 3.0, &batch, 200, 200), ("one at a time", 1.0, &single, 40, 1)];
    let expected = view.nearest_batch(&queries, 10).unwrap();
    for (case, goal, ours, count, at_once) in rows {
        let asked = bench.file("queries.raw", queries[..count].as_flattened());
        let mut peer =
            Peer::start("faiss", "exact_nearest", &[&stored, &asked, &at_once.to_string(), &bits]);
        let work = format!("10 nearest, 1M of {bits} bits, {case}");
        race(&work, &peer.name.clone(), Target::Faster(goal), ours, || peer.run() / count as f64);
        assert!(expected[..count].iter().map(|hits| distances(hits)).eq(peer.answers.clone()));
    }
    assert!(preloaded.nearest(queries[0], 10).unwrap() == expected[0]);
    let work = format!("10 nearest, 1M of {bits} bits, one at a time");
    race(&work, "After `preload`", Target::AtMost(1.3), single, || singly(&preloaded));
}

pub fn batches_beside_the_release(bench: &Bench) {
    batches::<32>(bench, "1M of 256 bits", &uniform(MILLION + 4000, 5), 1.4);
    batches::<96>(bench, "1M of 768 bits", &uniform(MILLION + 4000, 5), 1.4);
    batches::<128>(bench, "1M of 1024 bits", &uniform(MILLION + 4000, 5), 1.2);
    if let Some(file) = shared("rust-docs-embeddings.npy") {
        batches::<48>(
            bench,
            "the real embeddings",
            file.as_rchunks().1.last_chunk::<30_000>().unwrap(),
            1.4,
        );
    }
}

/// The first 4,000 `fingerprints` ask the others.
fn batches<const BYTES: usize>(bench: &Bench, name: &str, fingerprints: &[[u8; BYTES]], goal: f64) {
    let (queries, stored) = fingerprints.split_at(4000);
    let mut sides = Sides::new(bench, stored);
    for kernel in Kernel::available().map(|kernel| kernel.to_string()) {
        let goal = match kernel.as_str() {
            "avx512" => goal,
            "avx2" => 2.0,
            _ => continue,
        };
        sides.rounds = if stored.len() < MILLION { 21 } else { 5 };
        let work = format!("10 nearest, {name}, a batch of 4,000, {kernel}");
        sides.race(
            &work,
            Target::Faster(goal),
            &format!("cold-batch {} 0 1024 {kernel}", 8 * BYTES),
            queries,
        );
    }
}

pub fn filtered_nearest(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let (view, queries) = (bench.warm::<u64>(&path, 1 << 30), uniform::<u64>(1000, 4));
    let (stored, asked) = (
        bench.file("stored.u64", cast_slice(fingerprints)),
        bench.file("queries.u64", cast_slice(&queries[..20])),
    );
    for percent in [0.1, 10.0, 90.0] {
        let mut rng = fastrand::Rng::with_seed(12);
        let ids = (0..fingerprints.len() as u64).filter(|_| rng.f64() * 100.0 < percent);
        let ids = Vec::from_iter(ids);
        let listed = bench.file("ids.u64", cast_slice(&ids));
        let mut peer = Peer::start("faiss", "selected_nearest", &[&stored, &asked, &listed]);
        // Both sides prepare their filter once.
        let query = view.query().k(10).only(ids);
        let found = queries[..20].iter().map(|&one| distances(&query.near(one).unwrap()));
        let found = Vec::from_iter(found);
        let work = format!("10 nearest among {percent}% of the ids, 10M");
        let ours = || each(&queries, |one| query.near(one).unwrap());
        race(&work, &peer.name.clone(), Target::Faster(5.0), ours, || peer.run() / 20.0);
        assert_eq!(found, peer.answers);
    }
}
