//! A program of its own, because counting allocations replaces the allocator.

use hamdex::{Index, Options};

#[test]
fn a_flat_batch_allocates_nothing_for_each_query() {
    let mut rng = fastrand::Rng::with_seed(30);
    let stored: Vec<u64> = (0..20_000).map(|_| rng.u64(..)).collect();
    let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new().threads(1)).unwrap();
    index.bulk_load((0..).zip(stored.clone())).unwrap();
    let view = index.snapshot().unwrap();
    view.preload().unwrap();
    let queries = &stored[..16_000];
    for query in [view.query().radius(3), view.query().k(5), view.query().k(5).range(..9000)] {
        let mut hits = 0;
        let allocations =
            allocation_counter::measure(|| hits = query.near_each(queries).unwrap().ids.len());
        assert!(hits >= queries.len());
        assert!(allocations.count_total < queries.len() as u64 / 2, "{query:?}: {allocations:?}");
    }
}
