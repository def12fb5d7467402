//! Snapshots beside a writer, and space coming back.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fastrand::Rng;
use hamdex::{Error, Index, Options, Progress};

use crate::support::reference::*;

fn length(path: &Path) -> u64 {
    path.metadata().unwrap().len()
}

#[test]
fn a_reader_keeps_its_snapshot_and_a_new_one_sees_the_latest_commit() {
    let (writer, folder) = index_of(
        &model_of::<u64, u64>(generate(Shape::Uniform, 9000, &mut Rng::with_seed(17))),
        &Options::new(),
    );
    let path = folder.path().join("test.hdx");
    let reader = Index::<u64>::open_read_only(&path).unwrap();
    let old = reader.snapshot().unwrap();
    old.preload().unwrap();
    for id in 10_000..10_020 {
        writer.bulk_load([(id, 0)]).unwrap();
        assert_eq!(reader.snapshot().unwrap().within(0, 0).unwrap().len() as u64, id - 9999);
    }
    assert_eq!((old.within(0, 0).unwrap().len(), old.iter().count()), (0, 9000));
    assert_eq!(hamdex::check(&path, &Options::new()).unwrap().entries, 9020);
}

#[test]
fn check_changes_nothing() {
    let (index, folder) = index_of(&Model::from([(1u64, 1u64)]), &Options::new());
    drop(index);
    let path = folder.path().join("test.hdx");
    let before = (std::fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    hamdex::check(&path, &Options::new()).unwrap();
    assert!(
        before == (std::fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap())
    );
}

#[test]
fn steady_churn_stays_bounded_and_compaction_returns_to_a_fresh_size() {
    let mut rng = Rng::with_seed(18);
    let mut model: Model<u64, u64> = (0..40_000).map(|id| (id, rng.u64(..))).collect();
    let (index, folder) = index_of(&model, &Options::new());
    let path = folder.path().join("test.hdx");
    let mut lengths = Vec::new();
    for round in 0..200 {
        let mut tx = index.write().unwrap();
        for id in 40_000 + round * 400..40_400 + round * 400 {
            tx.remove(model.pop_first().unwrap().0).unwrap();
            tx.insert(id, *model.entry(id).or_insert(rng.u64(..))).unwrap();
        }
        tx.commit().unwrap();
        lengths.push(length(&path));
    }
    let (early, late) = lengths.split_at(50);
    assert!(late.iter().max() <= early.iter().max(), "{lengths:?}");

    for holder in [&index, &Index::open_read_only(&path).unwrap()] {
        let _view = holder.snapshot().unwrap();
        assert!(matches!(index.compact(), Err(Error::SnapshotOpen { .. })));
    }
    index.compact().unwrap();
    assert!(index.snapshot().unwrap().iter().map(Result::unwrap).eq(model.clone()));
    drop(index);
    assert!(length(&path) < 52 * 40_000 + (128 << 10), "{}", length(&path));
}

#[test]
#[cfg(unix)]
fn a_compaction_that_fails_leaves_at_most_one_more_copy() {
    use std::os::unix::fs::MetadataExt;

    let model = model_of::<u64, u64>(generate(Shape::Uniform, 100_000, &mut Rng::with_seed(19)));
    let (index, folder) = index_of(&model, &Options::new());
    index.compact().unwrap();
    drop(index);
    let path = folder.path().join("test.hdx");
    let before = length(&path);
    let mut ids = model.keys().copied();
    for (stop_at, is_cancelled) in [(450_000, true), (10, false), (450_000, false)] {
        assert!(Index::<u64>::open(&path).unwrap().remove(ids.next().unwrap()).unwrap());
        let held = Arc::new(OnceLock::new());
        let reader = Index::<u64>::open_read_only(&path).unwrap();
        let holder = held.clone();
        let interfere = move |progress: Progress| match progress.done >= stop_at {
            true if is_cancelled => ControlFlow::Break(()),
            true => {
                holder.get_or_init(|| reader.snapshot().unwrap());
                ControlFlow::Continue(())
            }
            false => ControlFlow::Continue(()),
        };
        let outcome = Index::<u64>::open_with(&path, &Options::new().on_progress(interfere))
            .unwrap()
            .compact();
        assert!(matches!(outcome, Err(Error::Cancelled | Error::SnapshotOpen { .. })));
        // Beside a snapshot, redb cannot cut off the hole that its growth in large steps leaves.
        let size =
            if is_cancelled { length(&path) } else { 512 * path.metadata().unwrap().blocks() };
        let most = if is_cancelled { before / 4 * 5 } else { before / 4 * 9 };
        assert!(size < most, "{before} became {size} at {stop_at}");
        assert_eq!(hamdex::check(&path, &Options::new()).unwrap().entries, ids.len() as u64);
    }
}

#[test]
fn a_commit_that_changes_nothing_writes_nothing() {
    let (index, folder) = index_of(&Model::from([("a".to_owned(), 1u64)]), &Options::new());
    let bytes = || std::fs::read(folder.path().join("test.hdx")).unwrap();
    let before = bytes();
    index.write().unwrap().commit().unwrap();
    index.bulk_load([]).unwrap();
    index.insert("a", 1).unwrap();
    assert!(!index.remove("b").unwrap() && index.insert_unless_near("b", 1, 0).unwrap().is_some());
    assert!(bytes() == before);
}

#[test]
fn a_compacted_file_of_any_size_is_cut_to_its_entries() {
    for count in (0..12).map(|step| 20_000 + step * 7001) {
        let index = index_of(
            &(0..count).map(|id| (id, Rng::with_seed(id).u64(..))).collect(),
            &Options::new(),
        );
        index.0.remove(0).unwrap();
        index.0.compact().unwrap();
        drop(index.0);
        let length = length(&index.1.path().join("test.hdx"));
        assert!(length < 44 * count + (256 << 10), "{length} for {count}");
    }
}

/// Each hour adds and replaces some entries, and expires those that are a day old.
#[test]
fn a_week_of_churn_keeps_the_file_and_its_segments_bounded() {
    const HOURLY: u64 = 1200;
    let (index, folder) = index_of(&Model::<u64, u64>::new(), &Options::new());
    let mut rng = Rng::with_seed(21);
    let mut lengths = Vec::new();
    for hour in 0..7 * 24 {
        let oldest = hour.max(23) * HOURLY - 23 * HOURLY;
        for first in (hour * HOURLY..(hour + 1) * HOURLY).step_by(200) {
            let mut tx = index.write().unwrap();
            (first..first + 200).for_each(|id| tx.insert(id, rng.u64(..)).unwrap());
            (0..40).for_each(|_| tx.insert(rng.u64(oldest..=first), rng.u64(..)).unwrap());
            tx.remove_range(..oldest).unwrap();
            tx.commit().unwrap();
        }
        let info = index.snapshot().unwrap().info();
        assert!(info.segments <= 3 && info.entries == (hour + 1) * HOURLY - oldest, "{info:?}");
        lengths.push(length(&folder.path().join("test.hdx")));
    }
    let (early, late) = lengths.split_at(3 * 24);
    assert!(late.iter().max() <= early.iter().max(), "{lengths:?}");
    assert!(late.iter().all(|&length| length < 300 * 24 * HOURLY), "{lengths:?}");
}
