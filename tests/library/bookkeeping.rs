//! Damage to what only a writer reads never costs an entry that could be read before.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use hamdex::{Error, Index, Item, Options};
use redb::backends::InMemoryBackend;
use redb::{BackendError, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};
use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};

const PAGE: usize = 4096;
/// By this, hamdex tells a crashed file from a copy.
const CLAIM: &str = "user.hamdex.writer";

type Items = BTreeMap<u64, Item<u64>>;

/// Notes the pages that redb reads.
#[derive(Debug)]
struct Watched(InMemoryBackend, Arc<Mutex<Vec<Range<usize>>>>);

impl StorageBackend for Watched {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.1.lock().unwrap().push(offset as usize..offset as usize + out.len());
        self.0.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.0.set_len(length)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.write(offset, data)
    }
}

/// The bytes that redb's own full check reads, less the header, the slabs' content and the trees that
/// readers use. The catalogue stays, since most of it is about the slabs' trees.
fn writers_bytes(file: &[u8]) -> Vec<Range<usize>> {
    let reads = Arc::<Mutex<Vec<_>>>::default();
    let backend = Watched(InMemoryBackend::new(), reads.clone());
    backend.set_len(file.len() as u64).and_then(|()| backend.write(0, file)).unwrap();
    let mut builder = redb::Builder::new();
    builder.set_cache_size(0).set_check_integrity_on_open(true);
    let database = builder.create_with_backend(backend).unwrap();
    let mut pages = std::mem::take(&mut *reads.lock().unwrap());

    let transaction = database.begin_read().unwrap();
    let tree = |name| transaction.open_table(TableDefinition::<u64, &[u8]>::new(name)).unwrap();
    let trees = ["hamdex/journal", "hamdex/manifest"].map(tree);
    reads.lock().unwrap().clear();
    trees.iter().for_each(|tree| tree.iter().unwrap().for_each(drop));
    pages.retain(|page| page.start > 0 && !reads.lock().unwrap().contains(page));
    pages.sort_by_key(|page| page.start);
    pages.dedup();

    let used_part = |page: Range<usize>| match &file[page.clone()] {
        slab if slab[16..].starts_with(b"hdx3slab") => page.start..page.start + 16,
        other => page.start..page.start + other.iter().rposition(|&byte| byte != 0).unwrap() + 1,
    };
    pages.into_iter().map(used_part).collect()
}

/// A file of over 32 MiB with a history, as a writer closed it or as its crash left it.
struct Subject {
    path: PathBuf,
    bytes: Vec<u8>,
    claim: Option<Vec<u8>>,
    items: Items,
    /// The heads of the slabs' leaves, and whole pages.
    targets: [Vec<Range<usize>>; 2],
}

fn random_items(ids: Range<u64>, rng: &mut Rng) -> Items {
    ids.map(|id| (id, Item::new([rng.u64(..)]))).collect()
}

impl Subject {
    fn new(path: PathBuf, has_crashed: bool) -> Self {
        let rng = &mut Rng::with_seed(1);
        let index = Index::<u64>::create(&path).unwrap();
        let mut items = random_items(0..20_000, rng);
        items.values_mut().take(33).for_each(|item| item.data = vec![rng.u8(..); 1 << 20]);
        index.load_items(items.clone()).unwrap();
        // A snapshot keeps the pages that these free on redb's lists.
        let snapshot = index.snapshot().unwrap();
        for ids in [20_000..21_500, 500..520, 30_000..30_010] {
            let later = random_items(ids, rng);
            index.load_items(later.clone()).unwrap();
            items.extend(later);
        }
        let mut claim = [0; 24];
        let has_claim = getxattr(&path, CLAIM, &mut claim[..]).is_ok();
        let crashed = has_crashed.then(|| fs::read(&path).unwrap());
        drop((snapshot, index));

        let bytes = crashed.unwrap_or_else(|| fs::read(&path).unwrap());
        assert!(bytes.len() > 32 << 20);
        let (heads, pages) = writers_bytes(&bytes).into_iter().partition(|bytes| bytes.len() == 16);
        let claim = (has_crashed && has_claim).then(|| claim.to_vec());
        Self { path, bytes, claim, items, targets: [heads, pages] }
    }

    /// Puts the file back, with one flipped bit or one page of zeros.
    fn spoil(&self, rng: &mut Rng) {
        let file = File::options().write(true).open(&self.path).unwrap();
        file.set_len(self.bytes.len() as u64).unwrap();
        file.write_all_at(&self.bytes, 0).unwrap();
        match &self.claim {
            Some(claim) => setxattr(&self.path, CLAIM, claim, XattrFlags::empty()).unwrap(),
            None => _ = removexattr(&self.path, CLAIM),
        }
        let is_slab = rng.u8(..5) == 0;
        let target = rng.choice(&self.targets[usize::from(!is_slab)]).unwrap().clone();
        let place = rng.usize(target);
        match !is_slab && rng.u8(..4) == 0 {
            true => file.write_all_at(&[0; PAGE], (place / PAGE * PAGE) as u64).unwrap(),
            false => {
                file.write_all_at(&[self.bytes[place] ^ 1 << rng.u8(..8)], place as u64).unwrap()
            }
        }
    }
}

fn export(path: &Path) -> Result<Items, Error> {
    Index::<u64>::open_read_only(path)?.snapshot()?.query().items().collect()
}

/// Returns whether a write was refused; `None` if the file could not be read to begin with.
fn write_after_damage(subject: &Subject, seed: u64) -> Option<bool> {
    let path = &subject.path;
    let rng = &mut Rng::with_seed(seed);
    subject.spoil(rng);
    let mut expected = export(path).ok()?;
    assert!(expected == subject.items, "seed {seed}");

    let mut is_refused = false;
    let mut is_done = |outcome: Result<(), Error>| match outcome {
        Ok(()) => true,
        Err(error @ Error::Damaged { .. }) => {
            assert!(error.to_string().contains("backup"), "seed {seed}: {error}");
            is_refused = true;
            false
        }
        Err(error) => panic!("seed {seed}: {error}"),
    };
    // The second makes a merge due, which frees the old segments.
    for ids in [40_000..40_003, 50_000..56_000] {
        let added = random_items(ids, rng);
        if is_done(Index::open(path).and_then(|index| index.load_items(added.clone())).map(drop)) {
            expected.extend(added);
        }
    }
    if seed.is_multiple_of(4) {
        is_done(Index::<u64>::open(path).and_then(|index| index.compact()));
    }
    assert!(export(path).is_ok_and(|found| found == expected), "seed {seed}");

    if is_refused && seed.is_multiple_of(8) {
        let rescued = path.with_extension("rescued");
        Index::<u64>::open_read_only(path).unwrap().backup(&rescued).unwrap();
        hamdex::check(&rescued, &Options::new()).unwrap();
        assert!(export(&rescued).unwrap() == expected, "seed {seed}");
        fs::remove_file(rescued).unwrap();
    }
    Some(is_refused)
}

fn damage_run(has_crashed: bool, ways: usize) {
    let folder = tempfile::tempdir().unwrap();
    let subject = Subject::new(folder.path().join("a.hdx"), has_crashed);
    let seeds = 0..2 * ways as u64;
    let outcomes =
        Vec::from_iter(seeds.filter_map(|seed| write_after_damage(&subject, seed)).take(ways));
    let refused = outcomes.iter().filter(|&&is_refused| is_refused).count();
    println!("crashed: {has_crashed}; of {} ways, {refused} refused a write", outcomes.len());
    assert!(outcomes.len() == ways && refused > ways / 2);
}

#[test]
fn no_write_builds_on_damaged_bookkeeping() {
    damage_run(false, 16);
}

#[test]
fn no_recovery_builds_on_damaged_bookkeeping() {
    damage_run(true, 16);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_ways_in_a_large_closed_file() {
    damage_run(false, 1000);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_ways_in_a_large_crashed_file() {
    damage_run(true, 1000);
}

#[test]
fn bookkeeping_that_rots_under_an_open_writer_fails_its_write() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let mut expected = random_items(0..5000, &mut Rng::with_seed(1));
    // In so little memory, redb reads its pages again.
    let index = Index::<u64>::create_with(&path, &Options::new().memory(1)).unwrap();
    index.load_items(expected.clone()).unwrap();
    index.insert(5000, 7).unwrap();
    expected.insert(5000, Item::new([7]));

    let bytes = fs::read(&path).unwrap();
    let name = b"system_pages_unreachable";
    let file = File::options().write(true).open(&path).unwrap();
    for (place, _) in bytes.windows(name.len()).enumerate().filter(|(_, found)| found == name) {
        file.write_all_at(b"r", place as u64).unwrap();
    }
    assert!(matches!(index.insert(5001, 8), Err(Error::Damaged { .. })));
    drop(index);
    assert!(export(&path).unwrap() == expected);
}
