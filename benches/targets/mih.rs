//! Queries of 64 bits beside `mih-rs`, which runs in this process.

use hamdex::Snapshot;

use crate::bench::{Bench, preloaded};
use crate::data::{MILLION, distances, near, real_fingerprints, sorted_ids, uniform};
use crate::report::{Row, each, seconds};

type Mih = mih_rs::Index<u64>;

pub fn on_ten_million(bench: &Bench) {
    let stored = bench.ten_million();
    let peers = with_blocks(&stored.fingerprints, &[2, 3, 4]);
    let queries = near(&stored.fingerprints, MILLION, 3);
    let mapped = bench.open(&stored.index);
    let copied = preloaded(bench.open(&stored.index));

    for (state, snapshot) in [("", &mapped), (", preloaded", &copied)] {
        let same = || snapshot.clone();
        race_within(&format!("Radius 3, 10M{state}"), same, &peers, &queries[..200_000], 3);
        race_within(&format!("Radius 7, 10M{state}"), same, &peers, &queries[..10_000], 7);
        race_batch(&format!("Radius 3, 10M, a batch of 1M{state}"), snapshot, &peers, &queries);
    }

    let work = "Radius 3, 10M, the first 10,000 after a plain open";
    let just_opened = || bench.open(&stored.index);
    race_within(work, just_opened, &peers, &queries[..10_000], 3);

    let touched = bench.open::<u64>(&stored.index);
    each(&uniform(2000, 5), |query| touched.nearest(query, 10).unwrap());
    race_nearest("10 nearest, 10M", &touched, &peers[1..], &uniform(100, 4));
}

pub fn on_real_data(bench: &Bench) {
    let Some(real) = real_fingerprints() else { return };
    let snapshot = bench.index_of(&real);
    let peers = with_blocks(&real, &[2, 3, 4, 5]);
    race_within("Radius 3, real data", || snapshot.clone(), &peers, &near(&real, 100_000, 3), 3);
    race_nearest("10 nearest, real data", &snapshot, &peers[2..], &near(&real, 2000, 0));
}

/// An index for each number of blocks that is worth trying.
fn with_blocks(fingerprints: &[u64], blocks: &[usize]) -> Vec<Mih> {
    blocks.iter().map(|&blocks| Mih::with_blocks(fingerprints.to_vec(), blocks).unwrap()).collect()
}

/// The peer whose better of two trials is the shortest.
fn fastest(peers: &[Mih], trial: impl Fn(&Mih) -> f64) -> &Mih {
    let times = peers.iter().map(|peer| (trial(peer).min(trial(peer)), peer));
    let (_, best) = times.min_by(|(a, _), (b, _)| a.total_cmp(b)).unwrap();
    best
}

fn row(work: &str, peer: &Mih) -> Row {
    Row::speed(work, &format!("`mih-rs`, {} blocks", peer.num_blocks()))
}

/// `open` is called for each turn, so that a turn can start from a plain open.
fn race_within(
    work: &str,
    open: impl Fn() -> Snapshot<u64>,
    peers: &[Mih],
    queries: &[u64],
    radius: u32,
) {
    let time = |peer: &Mih, queries: &[u64]| {
        let mut searcher = peer.range_searcher();
        each(queries, |query| searcher.run(query, radius as usize).len())
    };
    let peer = fastest(peers, |peer| time(peer, &queries[..queries.len() / 10]));

    let checked = open();
    let mut searcher = peer.range_searcher();
    for &query in queries {
        let ids = searcher.run(query, radius as usize);
        let mut theirs = Vec::from_iter(ids.iter().map(|&id| u64::from(id)));
        theirs.sort_unstable();
        assert_eq!(sorted_ids(&checked.within(query, radius).unwrap()), theirs);
    }

    let ours = || {
        let snapshot = open();
        each(queries, |query| snapshot.within(query, radius).unwrap())
    };
    row(work, peer).race(ours, || time(peer, queries));
}

fn race_nearest(work: &str, snapshot: &Snapshot<u64>, peers: &[Mih], queries: &[u64]) {
    let time = |peer: &Mih, queries: &[u64]| {
        let mut searcher = peer.topk_searcher();
        each(queries, |query| searcher.run(query, 10).len())
    };
    let peer = fastest(peers, |peer| time(peer, &queries[..queries.len() / 4]));

    let mut searcher = peer.topk_searcher();
    for &query in queries {
        let distance = |&id: &u32| u64::from((peer.codes()[id as usize] ^ query).count_ones());
        let theirs = Vec::from_iter(searcher.run(query, 10).iter().map(distance));
        assert_eq!(distances(&snapshot.nearest(query, 10).unwrap()), theirs);
    }

    let ours = || each(queries, |query| snapshot.nearest(query, 10).unwrap());
    row(work, peer).race(ours, || time(peer, queries));
}

/// Both sides gather the ids within 3 of all the queries in one list.
fn race_batch(work: &str, snapshot: &Snapshot<u64>, peers: &[Mih], queries: &[u64]) {
    let gather = |peer: &Mih, queries: &[u64], ids: &mut Vec<u32>| {
        let mut searcher = peer.range_searcher();
        each(queries, |query| ids.extend_from_slice(searcher.run(query, 3)))
    };
    let peer = fastest(peers, |peer| gather(peer, &queries[..20_000], &mut Vec::new()));
    let batch = || snapshot.query().radius(3).near_each(queries).unwrap();

    let mut hits = batch();
    for range in Vec::from_iter(hits.ranges()) {
        hits.ids[range].sort_unstable();
    }
    let mut theirs = Vec::new();
    gather(peer, queries, &mut theirs);
    assert!(hits.ids.into_iter().eq(theirs.into_iter().map(u64::from)));

    let ours = || seconds(batch) / queries.len() as f64;
    row(work, peer).race(ours, || gather(peer, &queries[..200_000], &mut Vec::new()));
}
