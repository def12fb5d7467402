//! A failure, a kill or a power cut at every write and sync of a workload in turn.

use std::collections::BTreeMap;
use std::path::Path;

use super::disk::Disk;
use crate::store::database::builder;
use crate::store::medium::Medium;
use crate::store::{Header, Settings, Store};
use crate::support::parallel::lock;
use crate::{Error, IdKind, Index, Options, Result, Width};

type Model = BTreeMap<String, u64>;

fn open(disk: &Disk, header: Option<Header>) -> Result<Index<u64, String>> {
    open_merging(disk, header, Options::new().thresholds.merge_ratio)
}

fn open_merging(disk: &Disk, header: Option<Header>, ratio: u64) -> Result<Index<u64, String>> {
    // So small a page cache makes redb write in the middle of a transaction too, and a load take steps.
    let settings = Settings { cache_bytes: 32 << 10, may_map: false, ..Options::new().settings() };
    let medium = Medium::new(Path::new("disk.hdx"), std::sync::Arc::new(disk.clone()), &settings);
    let store = Store::start(medium, &builder(settings.cache_bytes), header, &settings)?;
    let mut options = Options::new().threads(1);
    options.thresholds.journal_weight = 64;
    options.thresholds.merge_ratio = ratio;
    Index::on(store, &options)
}

fn entries(ids: std::ops::Range<u64>, salt: u64) -> Vec<(String, u64)> {
    ids.map(|id| (format!("page/{id}"), (id + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect()
}

/// The bytes of a file that holds these entries.
fn image_of(entries: Vec<(String, u64)>) -> Vec<u8> {
    let disk = Disk::default();
    open(&disk, Some(Header::new(Width::new(64).unwrap(), 2, IdKind::Text, None)))
        .unwrap()
        .bulk_load(entries)
        .unwrap();
    lock(&disk.0).current.clone()
}

/// What the index may hold after a fault.
struct States {
    /// The last commit that was confirmed.
    confirmed: Model,
    /// The commit that was under way.
    attempted: Model,
}

impl States {
    fn new(start: &Model) -> Self {
        Self { confirmed: start.clone(), attempted: start.clone() }
    }

    fn confirm(&mut self) {
        self.confirmed = self.attempted.clone();
    }

    fn allow(&self, found: &Model) -> bool {
        *found == self.confirmed || *found == self.attempted
    }
}

/// Stops at the first error.
type Workload = fn(&Index<u64, String>, &mut States) -> Result<()>;

fn load(index: &Index<u64, String>, states: &mut States, loaded: Vec<(String, u64)>) -> Result<()> {
    states.attempted.extend(loaded.clone());
    index.bulk_load(loaded)?;
    states.confirm();
    Ok(())
}

fn remove(
    index: &Index<u64, String>,
    states: &mut States,
    ids: std::ops::Range<u64>,
) -> Result<()> {
    let mut tx = index.write()?;
    for (id, _) in entries(ids, 0) {
        tx.remove(&id)?;
        states.attempted.remove(&id);
    }
    tx.insert("new", 7)?;
    states.attempted.insert("new".into(), 7);
    tx.commit()?;
    states.confirm();
    Ok(())
}

#[test]
fn every_fault_in_loads_and_a_merge() {
    survives_every_fault(image_of(Vec::new()), |index, states| {
        load(index, states, entries(0..700, 0))?;
        load(index, states, entries(500..900, 1))?;
        // A merge that fails does not fail its load, but the next write says why.
        load(index, states, entries(0..2, 2))?;
        assert_eq!(index.snapshot()?.info().segments, 1);
        Ok(())
    });
}

#[test]
fn every_fault_in_the_journal_and_a_compaction() {
    survives_every_fault(image_of(entries(0..900, 0)), |index, states| {
        remove(index, states, 5..8)?;
        remove(index, states, 100..250)?;
        index.compact()
    });
}

#[test]
fn every_fault_in_an_upgrade() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2/compacted-64-text.hdx");
    survives_every_fault(std::fs::read(fixture).unwrap(), |index, states| {
        remove(index, states, 5..8)
    });
}

fn survives_every_fault(start: Vec<u8>, work: Workload) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recovered.hdx");
    let view = open(&Disk::holding(start.clone()), None).unwrap().snapshot().unwrap();
    let before: Model = view.iter().map(Result::unwrap).collect();
    let workload = |disk: &Disk, states: &mut _| work(&open(disk, None)?, states);
    let whole = Disk::holding(start.clone());
    workload(&whole, &mut States::new(&before)).unwrap();
    let operations = lock(&whole.0).operations;
    assert!(operations > 40, "{operations}");

    let mut rng = fastrand::Rng::with_seed(19);
    for operation in 0..operations {
        // A passing error, after which the process lives on; then the end of everything.
        for end in [operation + 1, usize::MAX] {
            let disk = Disk::holding(start.clone());
            let mut states = States::new(&before);
            disk.fail_from_now(operation..end);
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
                    .unwrap_or_else(|error| panic!("at {operation}: {error}"));
                assert!(states.allow(&found), "at {operation}");
                crate::check(&path, &Options::new().threads(1)).unwrap();
            }
        }
    }
}

/// How a load went on a disk that may have failed.
struct LoadAttempt {
    succeeded: bool,
    operations: usize,
    image: Vec<u8>,
}

fn attempt_load(start: &[u8], count: u64, failing: std::ops::Range<usize>) -> LoadAttempt {
    let disk = Disk::holding(start.to_vec());
    let index = open_merging(&disk, None, 0).unwrap();
    index.bulk_load(entries(0..1, 1)).unwrap();

    disk.fail_from_now(failing);
    let succeeded = index.bulk_load(entries(0..count, 2)).is_ok();
    let state = lock(&disk.0);
    LoadAttempt { succeeded, operations: state.operations, image: state.current.clone() }
}

/// A load that is cut off at `operation`, or as shortly before it as can be. Parts have random names,
/// so one load may take a few writes fewer than another.
fn interrupted_load(start: &[u8], count: u64, operation: usize) -> LoadAttempt {
    for first_failing in (0..=operation).rev() {
        let attempt = attempt_load(start, count, first_failing..usize::MAX);
        if attempt.operations > first_failing {
            return attempt;
        }
    }
    panic!("the load wrote nothing");
}

#[test]
fn recovery_from_an_interrupted_load_or_commit_reads_little() {
    let sound = image_of(entries(0..100_000, 0));
    for count in [1, 20_000] {
        let operations = attempt_load(&sound, count, 0..0).operations;
        for operation in [1, operations / 2, operations - 2, operations - 1] {
            let attempt = interrupted_load(&sound, count, operation);
            assert!(!attempt.succeeded);

            let disk = Disk::holding(attempt.image);
            assert_eq!(open(&disk, None).unwrap().snapshot().unwrap().len(), 100_000);
            let bytes_read = lock(&disk.0).bytes_read;
            assert!(
                bytes_read < sound.len() / 10,
                "read {bytes_read} of {} at {operation}",
                sound.len()
            );
        }
    }
}
