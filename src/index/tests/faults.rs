//! A failure, a kill or a power cut at every write and sync of a workload in turn.

use std::collections::BTreeMap;
use std::path::Path;

use super::disk::Disk;
use crate::store::{Header, Store};
use crate::work::parallel::lock;
use crate::{AnyIndex, Error, IdKind, Index, Options, Result, Width};

type Model = BTreeMap<String, u64>;

fn open(disk: &Disk, header: Option<Header>) -> Result<Index<u64, String>> {
    // So small a page cache makes redb write in the middle of a transaction too.
    let store = Store::on_backend(Path::new("disk.hdx"), disk.clone(), header, 32 << 10)?;
    AnyIndex::on(store, &Options::new().threads(1))?.try_into()
}

fn entries(ids: std::ops::Range<u64>, salt: u64) -> Vec<(String, u64)> {
    ids.map(|id| (format!("page/{id}"), (id + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect()
}

fn image_of(entries: Vec<(String, u64)>) -> Vec<u8> {
    let disk = Disk::default();
    open(&disk, Some(Header::new(Width::new(64).unwrap(), 2, IdKind::Text, None)))
        .unwrap()
        .bulk_load(entries)
        .unwrap();
    lock(&disk.0).current.clone()
}

/// Stops at the first error. `states` ends as the last commit that was confirmed, and the one
/// that was under way.
fn workload(disk: &Disk, states: &mut [Model; 2]) -> Result<()> {
    let index = open(disk, None)?;
    for loaded in [entries(0..700, 0), entries(500..900, 1)] {
        states[1].extend(loaded.clone());
        index.bulk_load(loaded)?;
        states[0] = states[1].clone();
    }
    let mut tx = index.write()?;
    for (id, _) in entries(100..600, 0) {
        tx.remove(&id)?;
        states[1].remove(&id);
    }
    tx.insert("new", 7)?;
    states[1].insert("new".into(), 7);
    tx.commit()?;
    states[0] = states[1].clone();
    index.compact()
}

#[test]
fn every_fault_leaves_the_state_before_or_after() {
    let (empty, folder) = (image_of(Vec::new()), tempfile::tempdir().unwrap());
    let path = folder.path().join("recovered.hdx");
    let whole = Disk::holding(empty.clone());
    workload(&whole, &mut Default::default()).unwrap();
    let operations = lock(&whole.0).operations;
    assert!(operations > 200, "{operations}");

    let mut rng = fastrand::Rng::with_seed(19);
    for operation in 0..operations {
        // A passing error, after which the process lives on; then the end of everything.
        for end in [operation + 1, usize::MAX] {
            let (disk, mut states) = (Disk::holding(empty.clone()), Default::default());
            lock(&disk.0).failing = operation..end;
            match workload(&disk, &mut states) {
                Err(Error::Io { cause, .. }) => assert_eq!(
                    cause.kind(),
                    std::io::ErrorKind::StorageFull,
                    "at {operation}: {cause}"
                ),
                // Closing is the only step that cannot report its failure.
                outcome => outcome.unwrap(),
            }
            let mut images = vec![lock(&disk.0).current.clone()];
            if end == usize::MAX {
                images.push(lock(&disk.0).synced.clone());
                images.push(disk.after_power_cut(&mut rng));
            }
            for image in images {
                std::fs::write(&path, image).unwrap();
                let view =
                    Index::<u64, String>::open_read_only(&path).and_then(|index| index.snapshot());
                let found: Model = view
                    .and_then(|view| view.iter().collect())
                    .unwrap_or_else(|e| panic!("at {operation}: {e}"));
                assert!(states.contains(&found), "at {operation}");
                crate::check(&path, &Options::new().threads(1)).unwrap();
            }
        }
    }
}

#[test]
fn recovery_from_an_interrupted_load_or_commit_reads_little() {
    let sound = image_of(entries(0..100_000, 0));
    for count in [1, 20_000] {
        let run = |failing| {
            let disk = Disk::holding(sound.clone());
            let index = open(&disk, None).unwrap();
            index.bulk_load(entries(0..1, 1)).unwrap();
            let mut state = lock(&disk.0);
            (state.operations, state.failing) = (0, failing);
            drop(state);
            let outcome = index.bulk_load(entries(0..count, 2));
            let state = lock(&disk.0);
            (outcome.is_ok(), state.operations, state.current.clone())
        };
        let operations = run(0..0).1;
        for operation in [1, operations / 2, operations - 2, operations - 1] {
            let (succeeded, _, image) = run(operation..usize::MAX);
            let disk = Disk::holding(image);
            assert_eq!(
                (succeeded, open(&disk, None).unwrap().snapshot().unwrap().len()),
                (false, 100_000)
            );
            let bytes_read = lock(&disk.0).bytes_read;
            assert!(
                bytes_read < sound.len() / 10,
                "read {bytes_read} of {} at {operation}",
                sound.len()
            );
        }
    }
}
