//! Snapshots that are handed out again never show an old commit, and hold nothing up.

use std::path::Path;

use hamdex::{Index, Options};

fn reusing() -> Options {
    Options::new().reuse_snapshots(true)
}

/// Asks often enough for a snapshot to be kept.
#[track_caller]
fn assert_burst_sees(index: &Index<u64>, entries: u64) {
    for _ in 0..40 {
        assert_eq!(index.snapshot().unwrap().len(), entries);
    }
}

fn writer_and_reader(path: &Path) -> [Index<u64>; 2] {
    [Index::create_with(path, &reusing()), Index::open_read_only_with(path, &reusing())]
        .map(Result::unwrap)
}

#[test]
fn each_commit_is_seen_at_once_by_its_handle_and_by_another() {
    let folder = tempfile::tempdir().unwrap();
    let [writer, reader] = writer_and_reader(&folder.path().join("a.hdx"));
    for id in 0..20 {
        match id % 4 {
            0 => drop(writer.bulk_load([(id, id)]).unwrap()),
            _ => writer.insert(id, id).unwrap(),
        }
        assert_burst_sees(&writer, id + 1);
        assert_burst_sees(&reader, id + 1);
    }
}

#[test]
fn a_kept_snapshot_does_not_make_a_compaction_fail() {
    let folder = tempfile::tempdir().unwrap();
    let [writer, reader] = writer_and_reader(&folder.path().join("a.hdx"));
    writer.bulk_load((0..5000).map(|id| (id, !id))).unwrap();
    writer.remove(7).unwrap();
    assert_burst_sees(&writer, 4999);
    assert_burst_sees(&reader, 4999);

    writer.compact().unwrap();
    for index in [writer, reader] {
        assert_burst_sees(&index, 4999);
        assert_eq!(index.snapshot().unwrap().get(8).unwrap(), Some(!8));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn dropping_the_index_closes_the_file_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let real_folder = folder.path().canonicalize().unwrap();
    let is_open = || {
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
        let mut files = descriptors.flat_map(|descriptor| descriptor.path().read_link());
        files.any(|file| file.starts_with(&real_folder))
    };
    let handles = writer_and_reader(&folder.path().join("a.hdx"));
    handles.iter().for_each(|index| assert_burst_sees(index, 0));
    assert!(is_open());
    drop(handles);
    assert!(!is_open());
}
