//! A program of its own, because counting allocations replaces the allocator.

use hamdex::{Index, Options, Plan};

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

#[test]
fn a_search_for_two_holds_few_of_many_ties() {
    let options = Options::new().threads(1);
    let index = Index::<u64, String>::temporary(std::env::temp_dir(), &options).unwrap();
    // Commits this small leave no sorted stretch, so every tie has to be named.
    for commit in 0..200 {
        index.bulk_load((0..60).map(|id| (format!("{id} {commit}"), 0))).unwrap();
    }
    let view = index.snapshot().unwrap().with_plan(Plan::Tables);
    view.preload().unwrap();
    let nearest = || assert_eq!(view.nearest(0, 2).unwrap()[1].id, "0 1");
    nearest();
    let allocations = allocation_counter::measure(nearest);
    assert!(allocations.bytes_max < 12_000, "{allocations:?}");
}

#[test]
#[cfg(feature = "documents")]
fn a_field_of_many_small_objects_takes_a_small_multiple_of_its_size() {
    let fields = format!("[[{}]]", vec![r#"{"a":0}"#; 2_000_000].join(","));
    let allocations = allocation_counter::measure(|| {
        let record = hamdex::text::Record::from_json(&fields).unwrap();
        assert_eq!(record.text().matches('a').count(), 2_000_000);
    });
    assert!(allocations.bytes_max < 4 * fields.len() as u64, "{allocations:?}");
}
