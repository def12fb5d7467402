//! What items refuse, and what they cost. The model test in `src/index/tests` has their answers.

use hamdex::{
    AnyIndex, Error, Filter, IdKind, Index, Item, MAX_DATA_BYTES, MAX_FINGERPRINTS, Options,
    Result, Width,
};

use crate::support::reference::load_index;

fn index_with(options: Options) -> Index<u64> {
    Index::temporary(std::env::temp_dir(), &options).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(
        matches!(error, Error::InvalidArgument(_)) && error.to_string().contains(cause),
        "{error}"
    );
}

#[test]
fn a_bad_item_is_named_and_changes_nothing() {
    let index = index_with(Options::new().multi(true).attributes(["site"]));
    let good = Item::new([1, 2]).attribute("site", 7);
    let bad = [
        (good.clone().attribute("Site", 1), "no attribute \"Site\", only [\"site\"]"),
        (Item::new([]).attribute("site", 7), "needs a fingerprint"),
        (Item::new(0..=MAX_FINGERPRINTS as u64).attribute("site", 7), "more than 1000000"),
        (good.clone().data(vec![0; MAX_DATA_BYTES + 1]), "over the limit"),
    ];
    let mut tx = index.write().unwrap();
    tx.insert_item(1, &good).unwrap();
    bad.iter().for_each(|(item, cause)| assert_refused(tx.insert_item(1, item), cause));
    let missing = "\"site\" is missing, which the new id \"3\" needs";
    assert_refused(tx.insert(3, 5), missing);
    assert_refused(tx.remove_matching(&Filter::new().attribute("time", ..)), "no attribute");
    tx.commit().unwrap();
    for (item, cause) in bad {
        assert_refused(index.insert_unless_near(1, item.clone(), 0), cause);
        assert_refused(index.load_items([(2, good.clone()), (1, item)]), cause);
    }
    assert_refused(index.insert_unless_near(3, 5, 0), missing);
    assert_refused(index.load_items([(2, good.clone()), (3, Item::new([5]))]), missing);
    let pieces = |other: Item<u64>| {
        index.load_items([(2, good.clone().data("a")), (3, good.clone()), (2, other)])
    };
    assert_refused(pieces(good.clone().attribute("site", 8)), "disagree on \"site\": 7 and then 8");
    assert_refused(pieces(good.clone().data("b")), "different data");
    assert_refused(pieces(Item::new(1..MAX_FINGERPRINTS as u64).attribute("site", 7)), "more than");

    let view = index.snapshot().unwrap();
    assert!(view.query().items().map(Result::unwrap).eq([(1, good)]));
    assert_refused(view.attribute(1, "time"), "no attribute");
    assert_refused(
        view.query().matching(&Filter::new().attribute("time", 1..)).near(0),
        "no attribute",
    );
}

#[test]
fn an_index_takes_only_what_it_was_made_for() {
    let plain = index_with(Options::new());
    let multi = index_with(Options::new().multi(true));
    assert_refused(plain.insert_item(1, &Item::new([1, 2])), "`Options::multi`");
    multi.bulk_load([(1, 1), (1, 2)]).unwrap();
    let owned = index_with(Options::new().multi(true).attributes(["owner"]));
    for (into, from, cause) in [
        (&plain, &multi, "multi"),
        (&owned, &multi, "is missing"),
        (&multi, &owned, "no attribute"),
    ] {
        assert!(
            load_index(into, &from.snapshot().unwrap()).unwrap_err().to_string().contains(cause)
        );
    }
    let many = Vec::from_iter((0..17).map(|number| format!("a{number}")));
    for names in [
        many.iter().map(String::as_str).collect(),
        vec!["a", "A"],
        vec!["data"],
        vec![""],
        vec!["a=b"],
        vec!["-a"],
    ] {
        let options = Options::new().attributes(names);
        assert_refused(Index::<u64>::temporary(std::env::temp_dir(), &options), "attribute");
    }
}

#[test]
fn the_largest_item_comes_back_through_the_run_time_handles() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.hdx");
    let width = Width::new(32).unwrap();
    let options = Options::new().width(width).ids(IdKind::Text).multi(true).memory(8 << 20);
    let index = AnyIndex::create_with(&path, &options).unwrap();
    let fingerprints = (0..MAX_FINGERPRINTS as u32)
        .map(|number| number.wrapping_mul(0x9e37_79b9).to_be_bytes().to_vec());
    let large = Item::new(fingerprints)
        .data(Vec::from_iter((0..MAX_DATA_BYTES).map(|at| (at % 251) as u8)));
    let small = |byte: u8| Item::new([vec![byte; 4]]).data(vec![byte; 300_000]);
    let mut loader = index.load().unwrap();
    (0..20)
        .try_for_each(|byte| {
            loader.push_item((19 - byte).to_string().as_str().into(), &small(19 - byte))
        })
        .unwrap();
    loader.commit().unwrap();
    index.insert_item("large".into(), &large).unwrap();
    index.compact().unwrap();
    hamdex::check(&path, &options).unwrap();
    let view = index.snapshot().unwrap();
    assert!(view.item("large".into()).unwrap() == Some(large));
    assert!(
        (0..20)
            .all(|byte| view.item(byte.to_string().as_str().into()).unwrap() == Some(small(byte)))
    );
}

#[test]
fn data_is_verified_and_read_only_when_it_is_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.hdx");
    let item = |id: u64| {
        (id, Item::new([id.wrapping_mul(0x9e37_79b9_7f4a_7c15)]).data(format!("page {id:09}.")))
    };
    Index::create(&path).unwrap().load_items((0..5000).map(item)).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let place = bytes.windows(15).position(|text| text == b"page 000002000.").unwrap();
    bytes[place] = b'P';
    std::fs::write(&path, bytes).unwrap();
    for map in [true, false] {
        let view = Index::<u64>::open_read_only_with(&path, &Options::new().map(map))
            .unwrap()
            .snapshot()
            .unwrap();
        view.preload().unwrap();
        assert_eq!((view.iter().count(), view.nearest(0, 5000).unwrap().len()), (5000, 5000));
        assert_eq!(view.data(10).unwrap(), Some(item(10).1.data));
        assert!(matches!(view.data(2000), Err(Error::Damaged { .. })));
    }
    assert!(matches!(hamdex::check(&path, &Options::new()), Err(Error::Damaged { .. })));
}

#[test]
fn data_after_plain_rows_keeps_their_order() {
    let index = index_with(Options::new());
    let plain = (0..3000).map(|id| (id % 2000, Item::new([id])));
    index.load_items(plain.chain([(5, Item::new([9]).data("x")), (6, Item::new([8]))])).unwrap();
    let view = index.snapshot().unwrap();
    assert_eq!([4, 5, 6, 1500].map(|id| view.get(id).unwrap().unwrap()), [2004, 9, 8, 1500]);
    assert_eq!((view.len(), view.data(5).unwrap().unwrap()), (2000, b"x".to_vec()));
}
