//! Misuse gives a typed error and leaves the index as it was.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Mutex;

use hamdex::{Error, IdKind, Index, Info, MAX_ID_BYTES, Options, Stage};

use crate::support::reference::{Model, index_of};

#[track_caller]
fn assert_holds_only_one(index: &Index<u64>) {
    assert_eq!(index.snapshot().unwrap().iter().map(Result::unwrap).collect::<Vec<_>>(), [(1, 1)]);
}

#[test]
fn files_that_are_no_index_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other");
    assert!(matches!(Index::<u64>::open(&path), Err(Error::NotFound { .. })));
    assert!(matches!(Index::<u64>::open_read_only(folder.path()), Err(Error::NotAnIndex { .. })));
    drop(redb::Database::create(&path).unwrap());
    for content in [fs::read(&path).unwrap(), Vec::new(), b"ff\n".to_vec(), b"text ".repeat(5000)] {
        fs::write(&path, &content).unwrap();
        assert!(matches!(Index::<u64>::open(&path), Err(Error::NotAnIndex { .. })));
        assert!(matches!(Info::read(&path), Err(Error::NotAnIndex { .. })));
        assert!(matches!(Index::<u64>::create(&path), Err(Error::AlreadyExists { .. })));
        assert!(fs::read(&path).unwrap() == content);
    }
}

#[test]
fn another_width_kind_of_id_or_recipe_is_refused() {
    let (index, folder) = index_of(&Model::from([(1u64, 1u64)]), &Options::new().recipe("mine@1"));
    let path = folder.path().join("test.hdx");
    let info = Info::read(&path).unwrap();
    assert_eq!((info.bits, info.ids, info.recipe.as_deref()), (64, IdKind::Number, Some("mine@1")));
    assert!(matches!(
        Index::<u128>::open_read_only(&path),
        Err(Error::WrongWidth { found: 64, .. })
    ));
    assert!(matches!(Index::<u64, String>::open_read_only(&path), Err(Error::WrongIdKind { .. })));
    let theirs = Options::new().recipe("theirs@1");
    assert!(matches!(
        Index::<u64>::open_read_only_with(&path, &theirs),
        Err(Error::WrongRecipe { .. })
    ));
    let other = Index::<u64>::temporary(folder.path(), &theirs).unwrap().snapshot().unwrap();
    assert!(matches!(
        index.snapshot().unwrap().query().radius(3).pairs_against(&other),
        Err(Error::WrongRecipe { .. })
    ));
}

#[test]
fn limits_are_enforced_and_leave_no_file() {
    let folder = tempfile::tempdir().unwrap();
    for tables in [1, 9, u32::MAX] {
        let created =
            Index::<u64>::create_with(folder.path().join("a"), &Options::new().tables(tables));
        assert!(matches!(created, Err(Error::InvalidArgument(_))));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    let index = Index::<u64, String>::temporary(folder.path(), &Options::new()).unwrap();
    let longest = "x".repeat(MAX_ID_BYTES);
    let too_long = "x".repeat(MAX_ID_BYTES + 1);
    assert!(matches!(index.write().unwrap().insert(&too_long, 0), Err(Error::InvalidArgument(_))));
    assert!(matches!(index.bulk_load([(too_long, 0)]), Err(Error::InvalidArgument(_))));
    index.bulk_load([(longest.clone(), 5)]).unwrap();
    assert_eq!(index.snapshot().unwrap().get(&longest).unwrap(), Some(5));
}

#[test]
fn extreme_budgets_and_thread_counts_work() {
    for (memory, threads) in [(0, 1), (usize::MAX, usize::MAX)] {
        let (index, _folder) =
            index_of(&Model::from([(1, 1)]), &Options::new().memory(memory).threads(threads));
        assert_eq!(
            index.snapshot().unwrap().nearest_batch(&[0, 1, 2], usize::MAX).unwrap().len(),
            3
        );
        assert_holds_only_one(&index);
    }
}

#[test]
fn a_second_write_is_an_error_on_one_thread_and_waits_on_another() {
    let (index, _folder) = index_of(&Model::from([(1u64, 1u64)]), &Options::new());
    let mut tx = index.write().unwrap();
    assert!(matches!(index.write(), Err(Error::NestedWrite)));
    assert!(matches!(index.bulk_load([(2, 2)]), Err(Error::NestedWrite)));
    assert!(matches!(index.compact(), Err(Error::NestedWrite)));
    std::thread::scope(|scope| {
        let later = scope.spawn(|| index.write().unwrap().get(3).unwrap());
        tx.insert(3, 30).unwrap();
        tx.commit().unwrap();
        assert_eq!(later.join().unwrap(), Some(30));
    });
}

#[test]
fn a_read_only_handle_does_not_write() {
    let (_writer, folder) = index_of(&Model::from([(1u64, 1u64)]), &Options::new());
    let index = Index::<u64>::open_read_only(folder.path().join("test.hdx")).unwrap();
    assert!(matches!(index.write(), Err(Error::ReadOnly { .. })));
    assert!(matches!(index.bulk_load([(2, 2)]), Err(Error::ReadOnly { .. })));
    assert!(matches!(index.compact(), Err(Error::ReadOnly { .. })));
    assert_holds_only_one(&index);
}

#[test]
fn the_first_error_of_an_iterator_aborts_the_load() {
    let (index, _folder) = index_of(&Model::from([(1, 1)]), &Options::new().memory(100 << 10));
    let entries = (0..)
        .map(|id| if id < 50_000 { Ok((id, id)) } else { Err(std::io::Error::other("broken")) });
    let Err(Error::Source(cause)) = index.try_bulk_load(entries) else {
        panic!("the load went on")
    };
    assert_eq!(cause.downcast::<std::io::Error>().unwrap().to_string(), "broken");
    assert_holds_only_one(&index);
}

#[test]
fn a_load_reports_progress_and_can_be_cancelled_at_every_stage() {
    static STOP_AT: Mutex<Option<Stage>> = Mutex::new(None);
    let options = Options::new().on_progress(|progress| {
        assert!(progress.total.is_none_or(|total| progress.done <= total));
        match *STOP_AT.lock().unwrap() == Some(progress.stage) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    let (index, folder) = index_of(&Model::from([(1, 1)]), &options);
    for stage in [Stage::Reading, Stage::Writing, Stage::Committing] {
        *STOP_AT.lock().unwrap() = Some(stage);
        assert!(matches!(index.bulk_load((0..30_000).map(|id| (id, !id))), Err(Error::Cancelled)));
        assert_holds_only_one(&index);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
