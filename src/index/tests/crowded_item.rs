//! One item with very many near fingerprints, among ordinary ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use hamdex::{Index, Item, Options, Snapshot};

use super::item_reference::{Items, pairs, search};
use super::reference::{TestBits, connected, plain, sorted};

/// The progress callback is called once for so much work, whatever the machine's speed.
#[test]
fn one_id_with_a_crowd_of_fingerprints_burdens_no_other() {
    let mut rng = Rng::with_seed(20);
    let centre = 0x9525_2712_af93_a816_u64;
    let ordinary = |id| {
        let first = if id % 500 == 0 { centre.flipped(5, &mut rng) } else { rng.u64(..) };
        (id, Item::new((0..3).map(|_| first.flipped(rng.u32(0..3), &mut rng))))
    };
    let mut model = Items::from_iter((0..3000).map(ordinary));
    for tables in [4, 0] {
        let options = Options::new().multi(true).tables(tables).threads(1);
        let index = Index::<u64>::temporary(std::env::temp_dir(), &options).unwrap();
        model.remove(&1501);
        index.load_items(model.clone()).unwrap();
        let queries = Vec::from_iter((1..40).map(|id| model[&id].fingerprints[0] ^ 1));
        let work = |view: &Snapshot<u64>, k, radius| {
            queries
                .iter()
                .map(|&query| view.query().k(k).radius(radius).explain(query).unwrap().1.candidates)
                .sum::<u64>()
        };
        let before = work(&index.snapshot().unwrap(), usize::MAX, 3);

        let crowd = Item::new((0..100_000).map(|_| centre.flipped(rng.u32(0..4), &mut rng)));
        index.insert_item(1501, &crowd).unwrap();
        model.insert(1501, crowd);
        index.compact().unwrap();
        let view = index.snapshot().unwrap();
        assert!(tables == 0 || work(&view, usize::MAX, 3) < 3 * before);
        for (k, radius) in [(10, 64), (2, 64), (usize::MAX, 3), (usize::MAX, 7)] {
            for query in [centre, centre ^ 0x1f, queries[0], !centre] {
                assert_eq!(
                    plain(view.query().k(k).radius(radius).near(query).unwrap()),
                    search(&model, &[query], k, radius)
                );
            }
        }

        let calls = Arc::new(AtomicU64::new(0));
        let count = calls.clone();
        let query = view.query().radius(3).on_progress(move |_| {
            count.fetch_add(1, Ordering::Relaxed);
            std::ops::ControlFlow::Continue(())
        });
        let near = Items::from_iter(
            model.iter().filter(|(id, _)| *id % 500 == 0).map(|(&id, item)| (id, item.clone())),
        );
        let mut expected = pairs(&near, &near, 3);
        expected.extend(
            search(&near, &model[&1501].fingerprints, usize::MAX, 3)
                .into_iter()
                .map(|(distance, id)| (id.min(1501), id.max(1501), distance)),
        );
        expected.retain(|(a, b, _)| a < b);
        expected.sort();
        assert!(expected.len() >= 3);
        assert_eq!(query.clusters().unwrap(), connected(&expected));
        assert_eq!(sorted(query.pairs().unwrap()), expected);
        // Meeting each pair of the crowd would take over 100,000.
        assert!(calls.load(Ordering::Relaxed) < 3000, "{calls:?} with {tables} tables");
    }
}
