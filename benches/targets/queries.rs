//! Queries beside FAISS, `usearch`, and ourselves after `preload`.
//!
//! A flat scan takes the same time for every query, so the peers are timed on the first few.

use std::ffi::OsStr;

use hamdex::{Fingerprint, Snapshot};

use crate::bench::{Bench, load, preloaded};
use crate::data::{MILLION, distances, near, sorted_ids, uniform};
use crate::mih;
use crate::peer::{Need, Peer};
use crate::report::{Row, each, seconds};

/// The queries of 64 bits.
pub fn narrow(bench: &Bench) {
    mih::on_ten_million(bench);
    mih::on_real_data(bench);
    nearest_of_ten_million(bench);
    nearest_among_a_tenth(bench);
}

pub fn wide(bench: &Bench) {
    within_31_of_256_bits(bench);
    nearest_embeddings::<48>(bench);
    nearest_embeddings::<128>(bench);
}

fn one_at_a_time<F: Fingerprint>(snapshot: &Snapshot<F>, queries: &[F]) -> f64 {
    each(queries, |query| snapshot.nearest(query, 10).unwrap())
}

/// A peer that finds the distances of the 10 nearest, and what it must find.
struct Scanner {
    peer: Peer,
    expected: Vec<Vec<u64>>,
}

impl Scanner {
    fn start(job: &str, arguments: &[&dyn AsRef<OsStr>], expected: &[Vec<u64>]) -> Self {
        Self { peer: Peer::start(Need::Faiss, job, arguments), expected: expected.to_vec() }
    }

    fn row(&self, work: &str) -> Row {
        Row::speed(work, &self.peer.name)
    }

    /// The seconds for one query.
    fn run(&mut self) -> f64 {
        let seconds = self.peer.run();
        assert_eq!(self.peer.answers, self.expected);
        seconds / self.expected.len() as f64
    }
}

fn nearest_of_ten_million(bench: &Bench) {
    let stored = bench.ten_million();
    let mapped = bench.open::<u64>(&stored.index);
    let copied = preloaded(bench.open::<u64>(&stored.index));
    let queries = uniform::<u64>(10_000, 4);

    let all_hits = copied.nearest_batch(&queries, 10).unwrap();
    assert!(mapped.nearest_batch(&queries, 10).unwrap() == all_hits);
    for (&query, hits) in queries[..256].iter().zip(&all_hits) {
        assert_eq!(&copied.nearest(query, 10).unwrap(), hits);
    }
    let expected = Vec::from_iter(all_hits.iter().map(|hits| distances(hits)));
    let start_faiss = |count: usize, in_a_call: &str| {
        let asked = bench.file("queries.u64", &queries[..count]);
        Scanner::start("flat_nearest", &[&stored.raw, &asked, &in_a_call], &expected[..count])
    };

    let singly = |snapshot| one_at_a_time(snapshot, &queries[..2000]);
    let row = Row::time("10 nearest, 10M", "After `preload`").target(1.5);
    row.race(|| singly(&mapped), || singly(&copied));
    let mut faiss = start_faiss(100, "1");
    faiss.row("10 nearest, 10M").race(|| singly(&mapped), || faiss.run());
    faiss.row("10 nearest, 10M, preloaded").race(|| singly(&copied), || faiss.run());

    let batch = |snapshot: &Snapshot<u64>| {
        seconds(|| snapshot.nearest_batch(&queries, 10).unwrap()) / queries.len() as f64
    };
    let work = "10 nearest, 10M, a batch of 10,000";
    faiss = start_faiss(256, "256");
    faiss.row(work).race(|| batch(&mapped), || faiss.run());
    faiss.row(&format!("{work}, preloaded")).race(|| batch(&copied), || faiss.run());
}

fn nearest_among_a_tenth(bench: &Bench) {
    let stored = bench.ten_million();
    let mut rng = fastrand::Rng::with_seed(12);
    let all_ids = 0..stored.fingerprints.len() as u64;
    let ids = Vec::from_iter(all_ids.filter(|_| rng.f64() * 100.0 < 10.0));
    let listed = bench.file("ids.u64", &ids);
    let queries = uniform::<u64>(1000, 4);
    let asked = bench.file("queries.u64", &queries[..20]);

    // Both sides prepare their filter once.
    let filtered = preloaded(bench.open::<u64>(&stored.index)).query().k(10).only(ids);
    let ask = |query| filtered.near(query).unwrap();
    let expected = Vec::from_iter(queries[..20].iter().map(|&query| distances(&ask(query))));
    let mut faiss = Scanner::start("selected_nearest", &[&stored.raw, &asked, &listed], &expected);
    faiss.row("10 nearest among 10% of the ids, 10M").race(|| each(&queries, ask), || faiss.run());
}

fn within_31_of_256_bits(bench: &Bench) {
    let fingerprints = uniform::<[u8; 32]>(MILLION, 5);
    let snapshot = preloaded(bench.index_of(&fingerprints));
    let queries = near(&fingerprints, 20_000, 3);
    let sample = &queries[..500];
    let stored = bench.file("stored.raw", &fingerprints);
    let asked = bench.file("queries.raw", sample);

    let mut peer = Peer::start(Need::Faiss, "wide_within", &[&stored, &asked]);
    let ask = |query| snapshot.within(query, 31).unwrap();
    Row::speed("256 bits, radius 31, 1M, preloaded", &peer.name)
        .race(|| each(&queries, ask), || peer.run() / sample.len() as f64);
    assert_eq!(Vec::from_iter(sample.iter().map(|&query| sorted_ids(&ask(query)))), peer.answers);
}

fn nearest_embeddings<const BYTES: usize>(bench: &Bench) {
    let fingerprints = uniform::<[u8; BYTES]>(MILLION, 5);
    let queries = uniform::<[u8; BYTES]>(1000, 4);
    let index = bench.fresh("scratch.hdx");
    load(&index, &fingerprints);
    let mapped = bench.open::<[u8; BYTES]>(&index);
    let copied = preloaded(bench.open::<[u8; BYTES]>(&index));

    let all_hits = mapped.nearest_batch(&queries, 10).unwrap();
    assert!(copied.nearest(queries[0], 10).unwrap() == all_hits[0]);
    let expected = Vec::from_iter(all_hits.iter().map(|hits| distances(hits)));
    let stored = bench.file("stored.raw", &fingerprints);
    let bits = (8 * BYTES).to_string();
    let start_peer = |count: usize, in_a_call: &str| {
        let asked = bench.file("queries.raw", &queries[..count]);
        Scanner::start("exact_nearest", &[&stored, &asked, &in_a_call, &bits], &expected[..count])
    };

    let batch = || seconds(|| mapped.query().k(10).near_each(&queries).unwrap()) / 1000.0;
    let work = format!("10 nearest, 1M of {bits} bits, a batch of 1,000");
    let mut peer = start_peer(200, "200");
    peer.row(&work).race(batch, || peer.run());

    let singly = |snapshot| one_at_a_time(snapshot, &queries[..100]);
    let work = format!("10 nearest, 1M of {bits} bits, one at a time");
    peer = start_peer(40, "1");
    peer.row(&work).target(1.0).race(|| singly(&mapped), || peer.run());
    Row::time(&work, "After `preload`").target(1.3).race(|| singly(&mapped), || singly(&copied));
}
