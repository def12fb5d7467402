//! Queries that only a scan can serve, or that take a filter, beside FAISS and `usearch`.

use bytemuck::cast_slice;

use crate::data::{Bench, MILLION, uniform};
use crate::peer::Peer;
use crate::queries::distances;
use crate::report::{Target, each, race, timed};

pub fn wide_nearest(bench: &Bench) {
    nearest::<48>(bench);
    nearest::<128>(bench);
}

fn nearest<const BYTES: usize>(bench: &Bench) {
    let (stored, queries) = (uniform::<[u8; BYTES]>(MILLION, 5), uniform(1000, 4));
    let (view, bits) = (bench.warm_index_of(&stored), (8 * BYTES).to_string());
    let stored = bench.file("stored.raw", stored.as_flattened());
    let batch = || timed(|| view.query().k(10).near_each(&queries).unwrap()).0 / 1000.0;
    let single = || each(&queries[..100], |query| view.nearest(query, 10).unwrap());
    let rows: [(_, _, &dyn Fn() -> f64, usize, usize); 2] =
        [("a batch of 1,000", 3.0, &batch, 200, 200), ("one at a time", 1.3, &single, 40, 1)];
    let expected = view.nearest_batch(&queries, 10).unwrap();
    for (case, goal, ours, count, at_once) in rows {
        let asked = bench.file("queries.raw", queries[..count].as_flattened());
        let mut peer =
            Peer::start("faiss", "exact_nearest", &[&stored, &asked, &at_once.to_string(), &bits]);
        let work = format!("10 nearest, 1M of {bits} bits, {case}");
        race(&work, &peer.name.clone(), Target::Faster(goal), ours, || peer.run() / count as f64);
        assert!(expected[..count].iter().map(|hits| distances(hits)).eq(peer.answers.clone()));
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
