//! Brute force for items with several fingerprints.

use std::collections::{BTreeMap, BTreeSet};

use hamdex::Item;

use super::reference::{TestBits, TestId, distance};

/// Ids are numbered below this.
pub const IDS: u64 = 500;

pub type Items<I, F> = BTreeMap<I, Item<F>>;

/// What a write gives.
#[derive(Clone)]
pub struct Change<F> {
    pub fingerprints: Vec<F>,
    pub attributes: BTreeMap<String, i64>,
    pub data: Option<Vec<u8>>,
}

impl<F: TestBits> Change<F> {
    pub fn to_item(&self) -> Item<F> {
        let mut item = Item::new(self.fingerprints.clone());
        item.attributes = self.attributes.clone();
        match &self.data {
            Some(data) => item.data(data.clone()),
            None => item,
        }
    }

    /// Changes the attributes and the data, and returns the fingerprints to be changed.
    pub fn apply<'a, I: TestId>(&self, items: &'a mut Items<I, F>, id: &I) -> &'a mut Vec<F> {
        let item = items.entry(id.clone()).or_insert_with(|| Item::new([]));
        item.attributes.extend(self.attributes.clone());
        if let Some(data) = &self.data {
            item.data = data.clone();
        }
        &mut item.fingerprints
    }
}

/// The items as an open transaction has them.
pub struct Draft<I, F> {
    pub items: Items<I, F>,
    is_multi: bool,
    /// The fingerprints that the transaction has given each id.
    given: BTreeMap<I, Vec<F>>,
}

impl<I: TestId, F: TestBits> Draft<I, F> {
    pub fn new(items: Items<I, F>, is_multi: bool) -> Self {
        Self { items, is_multi, given: BTreeMap::new() }
    }

    fn give(&mut self, id: &I, fingerprints: &[F]) -> Vec<F> {
        let given = self.given.entry(id.clone()).or_default();
        if !self.is_multi || !self.items.contains_key(id) {
            given.clear();
        }
        given.extend(fingerprints);
        given.clone()
    }

    pub fn insert(&mut self, id: &I, change: &Change<F>) {
        let given = self.give(id, &change.fingerprints);
        *change.apply(&mut self.items, id) = given;
    }

    pub fn append(&mut self, id: &I, change: &Change<F>) {
        self.give(id, &change.fingerprints);
        change.apply(&mut self.items, id).extend(&change.fingerprints);
    }

    pub fn update(&mut self, id: &I, change: &Change<F>) {
        let fingerprints = change.apply(&mut self.items, id);
        if !change.fingerprints.is_empty() {
            fingerprints.clone_from(&change.fingerprints);
            self.given.insert(id.clone(), change.fingerprints.clone());
        }
    }
}

/// How many different ones of `ours` lie within `radius` of one of `theirs`.
pub fn matched<F: TestBits>(ours: &[F], theirs: &[F], radius: u32) -> usize {
    let near = ours.iter().filter(|&&fingerprint| least(&[fingerprint], theirs) <= radius);
    BTreeSet::from_iter(near).len()
}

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
