//! Faults that users of similar tools have met.

use fastrand::Rng;
use hamdex::{Index, Options, Plan, Snapshot};

use crate::support::reference::*;

/// Ids count from 0. The tables are forced, since an index this small would be scanned.
fn stored(fingerprints: impl IntoIterator<Item = u64>) -> Snapshot<u64> {
    let index = Index::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    index.bulk_load((0..).zip(fingerprints)).unwrap();
    index.snapshot().unwrap().with_plan(Plan::Tables)
}

#[test]
fn two_ids_on_one_fingerprint_are_one_pair() {
    let pairs: Vec<_> = stored([0x2a, 0x2a]).pairs(0).unwrap().map(Result::unwrap).collect();
    assert_eq!(
        pairs.iter().map(|pair| (pair.a, pair.b, pair.distance)).collect::<Vec<_>>(),
        [(0, 1, 0)]
    );
}

#[test]
fn a_hit_in_several_tables_appears_once() {
    assert_eq!(plain(stored([4, 5]).within(4, 3).unwrap()), [(0, 0), (1, 1)]);
}

#[test]
fn a_radius_includes_its_bound() {
    let view = stored([0]);
    assert_eq!(plain(view.within(0x8000_0000_0001_0001, 3).unwrap()), [(3, 0)]);
    assert_eq!(plain(view.within(0x8000_0000_0001_0001, 2).unwrap()), []);
}

#[test]
fn hits_come_by_distance() {
    assert_eq!(plain(stored([7, 1, 3]).nearest(0, 10).unwrap()), [(1, 1), (2, 2), (3, 0)]);
}

#[test]
fn every_stored_value_is_its_own_nearest() {
    let fingerprints: Vec<u64> = generate(Shape::Uniform, 20_000, &mut Rng::with_seed(12));
    let view = stored(fingerprints.clone());
    for (id, fingerprint) in (0..).zip(fingerprints) {
        assert_eq!(plain(view.nearest(fingerprint, 1).unwrap()), [(0, id)]);
    }
}

#[test]
fn a_hundred_thousand_ids_on_one_fingerprint_are_all_returned() {
    let view = stored(vec![0; 100_000]);
    assert!(plain(view.within(0, 0).unwrap()) == Vec::from_iter((0..100_000).map(|id| (0, id))));
    assert_eq!(plain(view.nearest(1, 2).unwrap()), [(1, 0), (1, 1)]);
    assert!(view.clusters(0).unwrap() == [Vec::from_iter(0..100_000)]);
}

#[test]
fn an_empty_index_answers_with_nothing() {
    for view in [stored([]), stored([]).with_plan(Plan::Auto)] {
        assert_eq!(view.nearest(0, 10).unwrap(), []);
        assert_eq!(view.within_batch(&[0, 1], u32::MAX).unwrap(), [[], []]);
        assert_eq!(view.nearest_batch(&[], 1).unwrap().len(), 0);
        assert_eq!((view.iter().count(), view.pairs(3).unwrap().count()), (0, 0));
    }
}

#[test]
fn wide_fingerprints_keep_their_byte_order() {
    let index = Index::<[u8; 32]>::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    let fingerprint = std::array::from_fn(|byte| byte as u8);
    index.bulk_load([(1, fingerprint)]).unwrap();
    assert_eq!(index.snapshot().unwrap().get(1).unwrap(), Some(fingerprint));
}
