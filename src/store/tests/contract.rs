//! What hamdex relies on in redb beyond its API. A new redb that changes any of it fails these.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Bound::Included;
use std::path::Path;

use redb::backends::FileBackend;

use super::disk::{Call, Disk};
use crate::store::database::builder;
use crate::store::locks::TRANSACTION_BYTE;
use crate::store::medium::Medium;
use crate::store::pages::{Depth, HEADER_BYTES, PAGE_BYTES, Page};
use crate::support::parallel::lock;
use crate::{Index, Item, Options};

/// redb reads these to tell whether a file is its own.
const SIGNATURE_BYTES: usize = 9;

/// Makes an index that has branches in the catalogue, the journal and the slabs' trees, and
/// pages that wait to be freed.
fn aged_index(path: &Path) {
    let options = Options::new().attributes((0..16).map(|number| format!("a{number}")));
    let index = Index::<u64>::create_with(path, &options).unwrap();
    let item = |id: u64| {
        let item = Item::new([id.wrapping_mul(0x9e37_79b9_7f4a_7c15)]);
        (0..16).fold(item, |item, number| item.attribute(format!("a{number}"), number))
    };
    index.load_items((0..9000).map(|id| (id, item(id)))).unwrap();
    let _held = index.snapshot().unwrap();
    (9000..9050).for_each(|id| index.insert_item(id, &item(id)).unwrap());
}

fn medium(path: &Path) -> Medium {
    let file = File::open(path).unwrap();
    Medium::of_file(path, file, FileBackend::new, &Options::new().settings()).unwrap()
}

#[test]
fn the_walk_comes_to_just_the_pages_that_redb_verifies() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    aged_index(&path);
    let medium = medium(&path);
    let [shallow, deep] = [Depth::Bookkeeping, Depth::Everything].map(|depth| {
        let mut offsets = BTreeSet::new();
        let visit = |offset, _: Page| {
            assert!(offsets.insert(offset));
            Ok(())
        };
        medium.verify(&medium.header().unwrap(), depth, visit).unwrap();
        offsets
    });

    let disk = Disk::holding(fs::read(&path).unwrap());
    let mut checking = redb::Builder::new();
    checking.set_check_integrity_on_open(true).open_read_only_with_backend(disk.clone()).unwrap();
    let page = |call: &Call| match *call {
        Call::Read { offset: offset @ 1.., length } => {
            assert!((length as u64 / PAGE_BYTES).is_power_of_two(), "a page is read whole");
            Some(offset)
        }
        _ => None,
    };
    assert_eq!(BTreeSet::from_iter(lock(&disk.0).calls.iter().filter_map(page)), deep);
    assert_eq!(shallow, deep);
    assert!(deep.len() > 100);
}

#[test]
fn a_writer_locks_and_reads_the_header_before_it_reads_a_page_or_writes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    aged_index(&path);
    let disk = Disk::holding(fs::read(&path).unwrap());
    drop(builder(1 << 20).create_with_backend(disk.clone()).unwrap());

    let mut calls = lock(&disk.0).calls.clone();
    calls.retain(
        |call| !matches!(*call, Call::Read { offset: 0, length } if length <= SIGNATURE_BYTES),
    );
    calls.retain(|call| !matches!(*call, Call::Lock(start) if start != Included(TRANSACTION_BYTE)));
    assert_eq!(
        calls[..2],
        [Call::Lock(Included(TRANSACTION_BYTE)), Call::Read { offset: 0, length: HEADER_BYTES }]
    );
    let is_whole =
        |call: &Call| !matches!(*call, Call::Write { offset: 0, length } if length != HEADER_BYTES);
    assert!(calls.iter().all(is_whole));
    assert!(calls.contains(&Call::Write { offset: 0, length: HEADER_BYTES }));
}

#[test]
fn the_header_and_the_writers_byte_show_each_commit_and_the_writer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let index = Index::<u64>::create(&path).unwrap();
    let medium = medium(&path);
    let before = medium.header().unwrap();
    index.insert(1, 1).unwrap();
    let after = medium.header().unwrap();
    assert!(after.published().unwrap().number > before.published().unwrap().number);
    assert!(after.is_trusted());
    assert!(medium.has_other_writer());
    assert!(after.as_if_recovered() != after);

    drop(index);
    let closed = medium.header().unwrap();
    assert!(!medium.has_other_writer());
    assert!(closed.as_if_recovered() == closed);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_doubles_up_to_a_region_and_then_grows_by_regions() {
    use crate::store::space::grown_length;
    const GIB: u64 = 1 << 30;

    let disk = Disk::default();
    let database = builder(1 << 20).create_with_backend(disk.clone()).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut tree = transaction.open_table(crate::store::slab::Slabs::new("a")).unwrap();
    (0..600).for_each(|key| _ = tree.insert(key, &[0; 16_000][..]).unwrap());
    let length =
        |call: &Call| if let Call::SetLength(length) = *call { Some(length) } else { None };
    let lengths = Vec::from_iter(lock(&disk.0).calls.iter().filter_map(length));
    assert!(lengths.len() > 3, "{lengths:?}");
    assert!(lengths.windows(2).all(|pair| grown_length(pair[0], pair[0] + 1) == pair[1]));

    // `a_merge_past_four_gibibytes_runs_if_it_fits_the_limit_on_file_size` tries this on redb.
    for (length, needed, grown) in [(3, 5, 6), (3, 7, 8), (8, 9, 12), (5, 17, 20)] {
        assert_eq!(grown_length(PAGE_BYTES + length * GIB, needed * GIB), PAGE_BYTES + grown * GIB);
    }
}
