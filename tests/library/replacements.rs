//! A handle knows its file.

use std::fs;
use std::path::{Path, PathBuf};

use hamdex::{Error, Index, Options};
use tempfile::TempDir;

fn two_indexes() -> (TempDir, PathBuf, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let live = folder.path().join("live.hdx");
    let other = folder.path().join("other.hdx");
    Index::<u64>::create(&live).unwrap().insert(1, 1).unwrap();
    Index::<u64>::create(&other).unwrap().insert(2, 2).unwrap();
    (folder, live, other)
}

type Mishap = fn(&Path, &Path);

const MISHAPS: [Mishap; 5] = [
    |live, other| fs::rename(other, live).unwrap(),
    |live, other| fs::rename(live, other).unwrap(),
    |live, _| fs::remove_file(live).unwrap(),
    |live, other| _ = fs::copy(other, live).unwrap(),
    |live, _| fs::File::options().write(true).open(live).unwrap().set_len(8192).unwrap(),
];

#[test]
fn no_write_to_a_file_that_is_gone_is_acknowledged() {
    for (number, mishap) in MISHAPS.into_iter().enumerate() {
        let (_folder, live, other) = two_indexes();
        let index = Index::<u64>::open(&live).unwrap();
        let mut begun = index.write().unwrap();
        begun.insert(3, 3).unwrap();
        mishap(&live, &other);
        let left = fs::read(&live).ok();

        let cause = if number < 3 { "deleted, moved or replaced" } else { "cut or overwritten" };
        for outcome in [
            begun.commit(),
            index.insert(4, 4),
            // It would change nothing, but the file at the path does not have it.
            index.insert(1, 1),
            index.bulk_load((0..5000).map(|id| (id, id))).map(drop),
            index.compact(),
        ] {
            assert!(outcome.is_err_and(|error| error.to_string().contains(cause)), "{number}");
        }
        drop(index);
        assert!(fs::read(&live).ok() == left, "{number}");
    }
}

#[test]
fn an_index_that_exists_must_have_the_shape_that_is_asked_for() {
    let (_folder, live, _) = two_indexes();
    for (options, cause) in [
        (Options::new().multi(true), "multi"),
        (Options::new().attributes(["owner"]), "owner"),
        (Options::new().tables(0), "4 tables, not 0"),
    ] {
        let opened = Index::<u64>::open_or_create(&live, &options);
        assert!(
            matches!(opened, Err(Error::InvalidArgument(message)) if message.to_string().contains(cause))
        );
    }
    let shaped = |names: [&str; 2]| Options::new().multi(true).tables(8).attributes(names);
    fs::remove_file(&live).unwrap();
    for options in [shaped(["a", "b"]), shaped(["b", "a"]), Options::new()] {
        let index = Index::<u64>::open_or_create(&live, &options).unwrap();
        assert_eq!(index.snapshot().unwrap().info().attributes, ["a", "b"]);
    }
}

#[test]
fn a_reader_can_ask_and_reopen() {
    for number in [0, 3] {
        let (_folder, live, other) = two_indexes();
        let reader = Index::<u64>::open_read_only(&live).unwrap();
        assert!(!reader.is_replaced());
        MISHAPS[number](&live, &other);
        assert!(reader.is_replaced());

        let reopened = reader.reopen().unwrap();
        assert_eq!(reopened.snapshot().unwrap().get(2).unwrap(), Some(2));
        assert!(matches!(reopened.insert(3, 3), Err(Error::ReadOnly { .. })));
        Index::<u64>::open(&live).unwrap().insert(3, 3).unwrap();
        assert!(!reopened.is_replaced());
    }
    let temporary = Index::<u64>::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    assert!(!temporary.is_replaced() && temporary.reopen().is_err());
}
