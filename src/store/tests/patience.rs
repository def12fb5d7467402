//! What ends after a while: the trust in a verified chunk, and the wait for a lock.

use std::fs::{self, File};
use std::ops::Bound::{Excluded, Included};
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use redb::StorageBackend;
use redb::backends::FileBackend;

use crate::store::locks::Waiter;
use crate::store::seal::SKIPPED_SECONDS;
use crate::{Error, Index, Options};

#[test]
fn a_byte_that_changes_after_its_first_use_is_noticed_within_a_minute() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let value = |id: u64| (id + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Index::<u64>::create(&path).unwrap().bulk_load((0..5000).map(|id| (id, value(id)))).unwrap();
    let index = Index::<u64>::open_read_only(&path).unwrap();
    let held = index.snapshot().unwrap();
    let file = File::options().write(true).open(&path).unwrap();
    let bytes = fs::read(&path).unwrap();

    for (id, view) in [(1000, None), (3000, Some(&held))] {
        let ask =
            || view.cloned().unwrap_or_else(|| index.snapshot().unwrap()).within(value(id), 3);
        assert_eq!(ask().unwrap()[0].distance, 0);
        let offset = bytes.windows(8).position(|word| word == value(id).to_le_bytes()).unwrap();
        file.write_all_at(&[bytes[offset] ^ 1], offset as u64).unwrap();
        SKIPPED_SECONDS.set(SKIPPED_SECONDS.get() + 59);
        assert!(matches!(ask(), Err(Error::Damaged { .. })));
    }
}

#[test]
fn a_wait_for_a_stopped_process_times_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let mut options = Options::new();
    options.lock_patience = Duration::from_millis(50);
    let writer = Index::<u64>::create_with(&path, &options).unwrap();
    writer.insert(1, 1).unwrap();
    let reader = Index::<u64>::open_read_only_with(&path, &options).unwrap();
    let is_stalled =
        |error: Error| matches!(error, Error::Locked { holder, .. } if holder.contains("stopped"));

    let holder = FileBackend::new(File::options().read(true).write(true).open(&path).unwrap());
    holder.lock_range(Included(0), Excluded(320)).unwrap();
    assert!(reader.snapshot().is_err_and(is_stalled));
    holder.unlock_range(Included(0), Excluded(320)).unwrap();
    holder.lock_shared_range(Included(0), Excluded(320)).unwrap();
    assert!(writer.insert(2, 2).is_err_and(is_stalled));
    holder.close().unwrap();

    assert_eq!(reader.snapshot().unwrap().len(), 1);
    assert!(writer.insert(2, 2).is_err_and(is_stalled), "it has to be reopened");
    drop(writer);
    Index::<u64>::open(&path).unwrap().insert(2, 2).unwrap();
    assert_eq!(crate::check(&path, &options).unwrap().entries, 2);
}

#[test]
fn a_wait_goes_on_while_the_holder_changes_the_file() {
    let tries = std::cell::Cell::new(0);
    let try_lock = || Ok(tries.replace(tries.get() + 1) == 20);
    let changing = || Some(SystemTime::UNIX_EPOCH + Duration::from_secs(tries.get()));
    assert!(Waiter::new(Duration::ZERO, None).wait(try_lock, changing).unwrap());
    tries.set(0);
    assert!(!Waiter::new(Duration::ZERO, None).wait(try_lock, || None).unwrap());
}
