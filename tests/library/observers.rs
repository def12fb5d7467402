//! Which callback hears of what.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use hamdex::{Error, Index, Options, Progress, Stage};

use crate::support::reference::temporary;

/// The stages that a callback has heard of.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<Stage>>>);

impl Log {
    fn observer(&self) -> impl Fn(Progress) -> ControlFlow<()> + use<> {
        let stages = self.0.clone();
        move |progress| {
            stages.lock().unwrap().push(progress.stage);
            ControlFlow::Continue(())
        }
    }

    fn take(&self) -> Vec<Stage> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn fingerprint(id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn entries(ids: std::ops::Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    ids.map(|id| (id, fingerprint(id)))
}

#[test]
fn the_observer_of_a_handle_takes_the_place_of_that_of_the_options() {
    let of_options = Log::default();
    let of_handle = Log::default();
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new().on_progress(of_options.observer());
    let index = Index::<u64>::create_with(folder.path().join("a.hdx"), &options).unwrap();
    let observed = index.on_progress(of_handle.observer());

    observed.bulk_load(entries(0..20_000)).unwrap();
    assert!(of_handle.take().contains(&Stage::Writing));
    observed.snapshot().unwrap().clusters(3).unwrap();
    assert!(of_handle.take().contains(&Stage::Pairing));
    observed.clone().cast::<[u8; 8], u64>().unwrap().snapshot().unwrap().preload().unwrap();
    assert!(!of_handle.take().is_empty(), "a preload");

    // So many removals make a merge due.
    let mut tx = observed.write().unwrap();
    tx.remove_range(..15_000).unwrap();
    of_handle.take();
    tx.commit().unwrap();
    assert!(of_handle.take().contains(&Stage::Committing));
    observed.backup(folder.path().join("b.hdx")).unwrap();
    assert!(!of_handle.take().is_empty(), "a backup");
    observed.compact().unwrap();
    assert!(!of_handle.take().is_empty(), "a compaction");
    assert_eq!(of_options.take(), []);

    index.bulk_load(entries(0..20_000)).unwrap();
    assert!(of_options.take().contains(&Stage::Writing));
    assert_eq!(of_handle.take(), []);
}

#[test]
fn a_handle_that_cancels_stops_no_other() {
    let index: Index<u64> = temporary(&Options::new());
    index.bulk_load(entries(0..20_000)).unwrap();
    let cancelled = index.on_progress(|_| ControlFlow::Break(())).snapshot().unwrap();
    assert!(matches!(cancelled.clusters(3), Err(Error::Cancelled)));
    assert!(matches!(cancelled.preload(), Err(Error::Cancelled)));

    let view = index.snapshot().unwrap();
    view.clusters(3).unwrap();
    view.preload().unwrap();
    assert_eq!(view.cache_shortfall(), 0);
}

#[test]
fn a_merge_that_fails_is_told_to_the_callback_and_to_readers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    Index::<u64>::create(&path).unwrap().bulk_load(entries(0..20_000)).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let stored = fingerprint(10_000).to_le_bytes();
    let offset = bytes.windows(8).position(|word| word == stored).unwrap();
    bytes[offset] ^= 1;
    std::fs::write(&path, bytes).unwrap();

    let (tell, told) = std::sync::mpsc::channel();
    let options =
        Options::new().on_merge_failure(move |error| tell.send(error.to_string()).unwrap());
    let index = Index::<u64>::open_with(&path, &options).unwrap();
    assert_eq!(index.merge_failure().unwrap(), None);
    index.bulk_load(entries(20_000..40_000)).unwrap();

    assert!(told.try_recv().unwrap().contains("checksum"));
    for handle in [index, Index::open_read_only(&path).unwrap()] {
        assert!(handle.merge_failure().unwrap().unwrap().starts_with("the index is damaged"));
    }
}
