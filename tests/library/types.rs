//! Handles whose width, whose kind of id, or both are known only at run time.

use hamdex::{AnyId, AnyIndex, Error, Id, IdKind, IdRef, Index, Item, Options, Setting, Width};

use crate::support::reference::{nested, plain, sorted, temporary};

fn with_width(bits: u32) -> Options {
    Options::new().width(Width::new(bits).unwrap())
}

#[test]
fn a_cast_keeps_the_file_or_the_commit_and_checks_both_types() {
    let typed: Index<u64, String> = temporary(&Options::new());
    let any: AnyIndex = typed.clone().cast().unwrap();
    let empty = any.snapshot().unwrap();
    any.insert("a".into(), &[0, 0, 0, 0, 0, 0, 1, 2]).unwrap();
    assert_eq!(typed.snapshot().unwrap().get("a").unwrap(), Some(0x0102));
    assert!(empty.cast::<u64, String>().unwrap().is_empty());

    let view = any.snapshot().unwrap();
    assert!(!view.is_empty());
    let arrays = view.clone().cast::<[u8; 8], String>().unwrap();
    assert_eq!(arrays.get("a").unwrap(), Some([0, 0, 0, 0, 0, 0, 1, 2]));

    let too_wide =
        [any.clone().cast::<u128, String>().err(), view.clone().cast::<u128, String>().err()];
    for error in too_wide {
        assert!(matches!(error, Some(Error::WrongWidth { found: 64, expected: 128, .. })));
    }
    for error in [any.cast::<u64, u64>().err(), view.cast::<u64, u64>().err()] {
        assert!(matches!(error, Some(Error::WrongIdKind { found: IdKind::Text, .. })));
    }
}

#[test]
fn bytes_need_a_width_and_the_error_names_that_option() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let errors = [
        AnyIndex::create(&path).unwrap_err(),
        AnyIndex::open_or_create(&path, &Options::new()).unwrap_err(),
        Index::<Vec<u8>>::temporary(&folder, &Options::new()).unwrap_err(),
        hamdex::pairs(&[0_u8; 16], 3, &Options::new()).unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(error, Error::InvalidArgument(_)));
        assert!(error.message().settings().eq([Setting::Width]), "{error}");
        assert_eq!(error.message().to_string(), error.to_string());
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);

    let absent = AnyIndex::open(&path).unwrap_err();
    assert_eq!(absent.message().settings().count(), 0);
    assert_eq!(absent.message().to_string(), absent.to_string());
}

#[test]
fn only_open_or_create_holds_a_file_to_the_width_and_ids_of_the_options() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let created = AnyIndex::open_or_create(&path, &with_width(72)).unwrap();
    assert_eq!((created.width().bits(), created.ids()), (72, IdKind::Number));
    drop(created);

    let wider = AnyIndex::open_or_create(&path, &with_width(80));
    assert!(matches!(wider, Err(Error::WrongWidth { found: 72, expected: 80, .. })));
    let texts = AnyIndex::open_or_create(&path, &Options::new().ids(IdKind::Text));
    assert!(matches!(texts, Err(Error::WrongIdKind { found: IdKind::Number, .. })));
    assert_eq!(AnyIndex::open_or_create(&path, &Options::new()).unwrap().width().bits(), 72);
    assert_eq!(AnyIndex::open_with(&path, &with_width(80)).unwrap().width().bits(), 72);
}

#[test]
fn options_that_contradict_the_types_of_a_new_index_are_refused() {
    let create = |options: &Options| Index::<u64>::temporary(std::env::temp_dir(), options);
    assert!(matches!(create(&with_width(128)), Err(Error::InvalidArgument(_))));
    assert!(matches!(create(&Options::new().ids(IdKind::Text)), Err(Error::InvalidArgument(_))));
    assert!(create(&with_width(64).ids(IdKind::Number)).is_ok());
}

#[test]
fn bytes_with_number_ids() {
    let index: Index<Vec<u8>, u64> = temporary(&with_width(40));
    index.bulk_load([(1, vec![0; 5]), (2, vec![0xff; 5])]).unwrap();
    index.insert(3, &[0, 0, 0, 0, 1]).unwrap();
    let earlier = index.insert_unless_near(4, Item::new([vec![0xfe; 5]]), 5).unwrap();
    assert_eq!(earlier.map(|hit| hit.id), Some(2));
    assert!(matches!(index.insert(5, &[0; 8]), Err(Error::InvalidArgument(_))));

    let view = index.snapshot().unwrap();
    assert_eq!(view.get(3).unwrap(), Some(vec![0, 0, 0, 0, 1]));
    assert_eq!(plain(view.within(&[0; 5], 1).unwrap()), [(0, 1), (1, 3)]);
    let queries = [[0; 5], [0xff; 5]].concat();
    let hits = view.query().k(1).range(2..).near_each(&queries).unwrap();
    assert_eq!(nested(hits), [[(1, 3)], [(0, 2)]]);
    assert_eq!(sorted(view.pairs(1).unwrap()), [(1, 3, 1)]);
}

#[test]
fn integers_with_ids_of_either_kind() {
    let numbers = [1, 2, 3].map(AnyId::Number);
    let texts = ["a", "b", "c"].map(|text| AnyId::Text(text.into()));
    for (kind, [a, b, c], foreign) in
        [(IdKind::Number, numbers, IdRef::Text("1")), (IdKind::Text, texts, IdRef::Number(1))]
    {
        let index: Index<u64, AnyId> = temporary(&Options::new().ids(kind));
        index.bulk_load([(a.clone(), 0), (b.clone(), u64::MAX)]).unwrap();
        index.insert(c.to_ref(), 1).unwrap();
        assert!(matches!(index.insert(foreign, 0), Err(Error::WrongIdKind { .. })));

        let view = index.snapshot().unwrap();
        assert_eq!(view.get(b.to_ref()).unwrap(), Some(u64::MAX));
        assert_eq!(
            plain(view.query().k(1).except([a.to_ref()]).near(0).unwrap()),
            [(1, c.clone())]
        );
        assert_eq!(view.clusters(1).unwrap(), [[a, c]]);
    }
}

#[test]
fn ids_convert_and_only_a_plain_number_is_one() {
    let ids = [IdRef::Number(7), "7".into(), "007".into(), "+7".into(), "".into()];
    assert_eq!(ids.map(IdRef::number), [Some(7), Some(7), None, None, None]);
    assert_eq!(String::from_ref("a").to_ref(), "a");
    assert_eq!(AnyId::from_ref(ids[1]), AnyId::Text("7".into()));
}

#[test]
fn loose_pairs_of_bytes_have_the_width_of_the_options() {
    let bytes = [[0_u8, 0, 0, 0, 0b011], [0xff; 5], [0x80, 0, 0, 0, 0b111]].concat();
    let pairs = hamdex::pairs(&bytes, 2, &with_width(40)).unwrap();
    assert!(pairs.iter().map(|pair| (pair.a, pair.b, pair.distance)).eq([(0, 2, 2)]));
    assert!(hamdex::pairs(&bytes, 1, &with_width(40)).unwrap().is_empty());
    assert!(matches!(hamdex::pairs(&bytes, 2, &with_width(32)), Err(Error::InvalidArgument(_))));
}
