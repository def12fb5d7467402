//! Text ids, and ids of several fingerprints, beside plain entries.

use std::collections::HashSet;

use hamdex::{Index, Item, Options};

use crate::bench::{Bench, GIB, preloaded};
use crate::data::{MILLION, near, uniform};
use crate::report::{Row, each};

pub fn run(bench: &Bench) {
    urls_as_ids(bench);
    ten_fingerprints_an_id(bench);
}

/// They sort as their numbers do.
fn url(number: u64) -> String {
    format!("https://www.example.org/articles/{number:08}/a-title-of-some-words.html")
}

fn urls_as_ids(bench: &Bench) {
    let stored = bench.ten_million();
    let options = Options::new().memory(2 * GIB);
    let index = Index::<u64, String>::create_with(bench.fresh("urls.hdx"), &options).unwrap();
    let backwards = stored.fingerprints.iter().enumerate().rev();
    index.bulk_load(backwards.map(|(id, &fingerprint)| (url(id as u64), fingerprint))).unwrap();
    let urls = index.snapshot().unwrap();
    urls.preload().unwrap();
    let urls = urls.with_threads(1).with_kernel(bench.kernel);
    let numbers = preloaded(bench.open::<u64>(&stored.index));

    let queries = near(&stored.fingerprints, 200_000, 3);
    let by_url = |query| urls.within(query, 3).unwrap();
    let by_number = |query| numbers.within(query, 3).unwrap();
    for &query in &queries {
        let expected = by_number(query).into_iter().map(|hit| (hit.distance, url(hit.id)));
        assert!(by_url(query).into_iter().map(|hit| (hit.distance, hit.id)).eq(expected));
    }
    Row::time("Radius 3, 10M, URLs as ids", "Numbers as ids")
        .race(|| each(&queries, by_url), || each(&queries, by_number));
}

/// A million runs of ten. Nine of a run differ from its first in a shared bit and in one more.
fn runs_of_ten() -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(11);
    let mut rows = Vec::new();
    for first in uniform::<u64>(MILLION, 1) {
        let shared = 1 << rng.u32(..64);
        rows.push(first);
        rows.extend((1..10).map(|_| first ^ shared ^ (1 << rng.u32(..64))));
    }
    rows
}

fn ten_fingerprints_an_id(bench: &Bench) {
    let rows = runs_of_ten();
    let path = bench.fresh("items.hdx");
    let items = rows.chunks(10).map(|run| Item::new(run.to_vec()));
    let index = Index::<u64>::create_with(&path, &Options::new().multi(true)).unwrap();
    index.load_items((0..).zip(items)).unwrap();
    drop(index);
    let multi = preloaded(bench.open::<u64>(&path));
    let plain = preloaded(bench.index_of(&rows));

    let queries = uniform::<u64>(500, 4);
    let nearest_ids = |query| multi.nearest(query, 10).unwrap();
    let nearest_rows = |query| plain.nearest(query, 100).unwrap();
    for &query in &queries[..100] {
        let mut seen = HashSet::new();
        let first_of_each = nearest_rows(query).into_iter().filter(|hit| seen.insert(hit.id / 10));
        let expected = first_of_each.take(10).map(|hit| (hit.distance, hit.id / 10));
        assert!(nearest_ids(query).into_iter().map(|hit| (hit.distance, hit.id)).eq(expected));
    }
    Row::time("10 nearest ids, 1M ids of 10 near fingerprints", "100 nearest as plain entries")
        .race(|| each(&queries, nearest_ids), || each(&queries, nearest_rows));
}
