//! Brute force for items with several fingerprints.

use std::collections::BTreeMap;

use hamdex::Item;

use super::reference::{TestBits, TestId, distance};

pub type Items<I, F> = BTreeMap<I, Item<F>>;

pub fn least<F: TestBits>(a: &[F], b: &[F]) -> u32 {
    a.iter().flat_map(|&a| b.iter().map(move |&b| distance(a, b))).min().unwrap()
}

pub fn search<I: TestId, F: TestBits>(
    all: &Items<I, F>,
    query: &[F],
    k: usize,
    radius: u32,
) -> Vec<(u32, I)> {
    let hits = all.iter().map(|(id, item)| (least(&item.fingerprints, query), id.clone()));
    let mut hits = Vec::from_iter(hits.filter(|hit| hit.0 <= radius));
    hits.sort();
    hits.truncate(k);
    hits
}

pub fn pairs<I: TestId, F: TestBits>(
    left: &Items<I, F>,
    right: &Items<I, F>,
    radius: u32,
) -> Vec<(I, I, u32)> {
    let of_one = |(a, item): (&I, &Item<F>)| {
        let hits = search(right, &item.fingerprints, usize::MAX, radius).into_iter();
        Vec::from_iter(hits.map(|(distance, b)| (a.clone(), b, distance)))
    };
    let mut pairs = Vec::from_iter(left.iter().flat_map(of_one));
    pairs.sort();
    pairs
}
