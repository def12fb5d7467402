//! Copies of an index that is in use: by `backup`, and by hand.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use hamdex::{Error, Index, Info, Options, Plan};

use crate::support::reference::*;

const PAGE: usize = 4096;
const WINDOW: u64 = 3000;
const STEP: u64 = 150;

fn fingerprint(id: u64) -> u64 {
    Rng::with_seed(id).u64(..)
}

/// Makes the index hold the window of ids that ends at `end`, as `filter --keep` does.
fn slide(index: &Index<u64>, end: u64) {
    let start =
        index.snapshot().unwrap().info().highest_id.filter(|_| end > WINDOW).map_or(0, |id| id + 1);
    let mut tx = index.write().unwrap();
    tx.remove_range(..end - WINDOW).unwrap();
    (start..end).for_each(|id| tx.insert(id, fingerprint(id)).unwrap());
    tx.commit().unwrap();
}

/// One that starts in an older `version` is upgraded by its first commit.
fn new_index(folder: &Path, version: u32) -> (Index<u64>, PathBuf) {
    let path = folder.join("live.hdx");
    if version == 1 {
        std::fs::copy(
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/aged-64-number.hdx"),
            &path,
        )
        .unwrap();
    }
    let index = Index::open_or_create(&path, &Options::new()).unwrap();
    slide(&index, WINDOW);
    (index, path)
}

/// Fails unless the entries, and every table, are those of one commit.
fn read_whole(path: &Path, map: bool) -> Result<(), Error> {
    let view =
        Index::<u64>::open_read_only_with(path, &Options::new().threads(1).map(map))?.snapshot()?;
    let end = view.info().highest_id.unwrap() + 1;
    let model: Model<u64, u64> = (end - WINDOW..end).map(|id| (id, fingerprint(id))).collect();
    assert_eq!(end % STEP, 0);
    assert!(view.iter().collect::<Result<Model<_, _>, _>>()? == model);
    assert!(
        plain(view.with_plan(Plan::Tables).within(0, 64)?) == search(&model, 0, usize::MAX, 64)
    );
    Ok(())
}

#[test]
fn backups_beside_a_busy_writer_are_committed_states() {
    for version in [1, 3] {
        let folder = tempfile::tempdir().unwrap();
        let (index, path) = new_index(folder.path(), version);
        let handles = [index.clone(), Index::open_read_only(&path).unwrap()];
        let back_up = || {
            let mut states = std::collections::BTreeSet::new();
            for handle in handles.iter().cycle() {
                let copy = folder.path().join("copy.hdx");
                handle.backup(&copy).unwrap();
                let bytes = std::fs::read(&copy).unwrap();
                assert!(matches!(handle.backup(&copy), Err(Error::AlreadyExists { .. })));
                let info = hamdex::check(&copy, &Options::new()).unwrap();
                read_whole(&copy, true).unwrap();
                assert!(std::fs::read(&copy).unwrap() == bytes, "the copy needed a recovery");
                assert_eq!((info.format, info.recipe), (3, Info::read(&path).unwrap().recipe));
                std::fs::remove_file(copy).unwrap();
                if states.insert(info.highest_id) && states.len() == 12 {
                    break;
                }
            }
        };
        std::thread::scope(|scope| {
            let backups = scope.spawn(back_up);
            let ends = (1..).map(|commit| WINDOW + commit * STEP);
            ends.take_while(|_| !backups.is_finished()).for_each(|end| slide(&index, end));
        });
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn a_backup_that_is_cancelled_or_meets_damage_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = new_index(folder.path(), 3).1;
    let copy = folder.path().join("copy.hdx");
    let cancelling = Options::new().on_progress(|_| std::ops::ControlFlow::Break(()));
    let outcome = Index::<u64>::open_read_only_with(&path, &cancelling).unwrap().backup(&copy);
    assert!(matches!(outcome, Err(Error::Cancelled)));

    let mut bytes = std::fs::read(&path).unwrap();
    let stored = bytes.windows(8).position(|word| word == fingerprint(7).to_le_bytes()).unwrap();
    bytes[stored] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let outcome = Index::<u64>::open_read_only(&path).unwrap().backup(&copy);
    assert!(matches!(outcome, Err(Error::Damaged { .. })));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

/// Joins the head of one copy of a live file to the tail of a later one.
fn tear(version: u32, count: u64) {
    let folder = tempfile::tempdir().unwrap();
    let (index, live) = new_index(folder.path(), version);
    let copy = |commit| {
        slide(&index, WINDOW + commit * STEP);
        std::fs::read(&live).unwrap()
    };
    let copies = Vec::from_iter((1..=12).map(copy));
    let path = folder.path().join("torn.hdx");
    let mut rng = Rng::with_seed(version.into());
    let mut refused = 0;
    for round in 0..count {
        let earlier = rng.usize(..11);
        let head = &copies[earlier];
        let tail = &copies[rng.usize(earlier + 1..12)];
        let seam = PAGE * rng.usize(1..=head.len().min(tail.len()) / PAGE);
        std::fs::write(&path, [&head[..seam], &tail[seam..]].concat()).unwrap();
        let read = || read_whole(&path, round % 4 < 2);
        let check = || hamdex::check(&path, &Options::new()).map(drop);
        let outcomes = match round % 2 {
            0 => [read(), check()],
            _ => {
                let checked = check();
                [read(), checked]
            }
        };
        match outcomes {
            [Ok(()), Ok(())] => {}
            [Err(Error::Damaged { .. }), Err(Error::Damaged { .. })] => refused += 1,
            // Only redb's own records are torn, so it can be read but not written to.
            [Ok(()), Err(Error::Damaged { .. })] => {
                assert!(matches!(Index::<u64>::open(&path), Err(Error::Damaged { .. })));
                read().unwrap();
            }
            other => panic!("round {round}: {other:?}"),
        }
    }
    println!("version {version}: {refused} of {count} refused");
    assert!(0 < refused && refused < count);
}

#[test]
fn a_torn_copy_is_one_commit_or_is_refused() {
    tear(1, 150);
    tear(3, 150);
}

#[test]
#[ignore = "takes minutes"]
fn ten_thousand_torn_copies() {
    tear(1, 10_000);
    tear(3, 10_000);
}
