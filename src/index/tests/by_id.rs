//! The hits of a stored entry as a stream, which is how the command asks for them.

use fastrand::Rng;
use hamdex::{Error, Id, Index, Item, Options, Plan, Query, Stats};

use super::reference::{TestId, model_of, search, temporary};

fn streamed<I: Id>(query: Query<u64, I>, id: &I) -> (Vec<(u32, I)>, Stats) {
    let mut hits = Vec::new();
    let stats = query.stream_id(id.to_ref(), |hit| {
        hits.push((hit.distance, hit.id));
        Ok::<(), Error>(())
    });
    (hits, stats.unwrap().unwrap())
}

fn a_crowd_beyond_the_budget_comes_in_order<I: TestId>() {
    let mut rng = Rng::with_seed(41);
    let model = model_of::<I, u64>((0..300_000).map(|_| [0, 1, 3][rng.usize(..3)]));
    let index: Index<u64, I> = temporary(&Options::new().memory(1 << 20).threads(2));
    index.bulk_load(model.clone()).unwrap();

    let (asker, _) = model.iter().find(|entry| *entry.1 == 1).unwrap();
    let left_out = model.keys().next_back().unwrap();
    let mut expected = search(&model, 1, usize::MAX, 1);
    expected.retain(|(_, id)| id != asker && id != left_out);
    let query = index.snapshot().unwrap().query().radius(1).except([left_out.to_ref()]);
    assert!(streamed(query, asker).0 == expected);
}

#[test]
fn a_crowd_of_numbers() {
    a_crowd_beyond_the_budget_comes_in_order::<u64>();
}

#[test]
fn a_crowd_of_texts() {
    a_crowd_beyond_the_budget_comes_in_order::<String>();
}

#[test]
fn a_scan_does_not_compare_an_item_with_itself() {
    const FRAMES: u64 = 100_000;
    let mut rng = Rng::with_seed(3);
    let index: Index<u64> = temporary(&Options::new().multi(true));
    let frames = Vec::from_iter((0..FRAMES).map(|_| rng.u64(..1 << 24)));
    let others = (1..5000).map(|id| (id, Item::new([rng.u64(..) | 0xffff << 48])));
    index.load_items([(0, Item::new(frames.clone()))].into_iter().chain(others)).unwrap();
    index.insert(7000, frames[9] ^ 3 << 40).unwrap();

    let scan = index.snapshot().unwrap().with_plan(Plan::Scan);
    let (hits, stats) = streamed(scan.query().radius(3), &0);
    assert_eq!(hits, [(2, 7000)]);
    assert!(stats.candidates < FRAMES * 10_000, "{stats:?}");
}
