//! Several handles write to one file. The system keeps their locks apart as it does those of processes.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use hamdex::{Error, Index, Loader, Options};
use tempfile::TempDir;

struct SharedFile {
    path: PathBuf,
    _folder: TempDir,
}

impl SharedFile {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("shared.hdx"), _folder: folder }
    }

    fn open(&self) -> Index<u64> {
        Index::open_or_create(&self.path, &Options::new()).unwrap()
    }

    /// A handle whose writes fail unless the turn is free.
    fn open_impatient(&self) -> Index<u64> {
        Index::open_or_create(&self.path, &Options::new().wait(Duration::ZERO)).unwrap()
    }

    fn entries(&self) -> Vec<(u64, u64)> {
        hamdex::check(&self.path, &Options::new()).unwrap();
        let view = Index::<u64>::open_read_only(&self.path).unwrap().snapshot().unwrap();
        view.iter().map(Result::unwrap).collect()
    }
}

fn push_numbered(loader: &mut Loader<u64>, fingerprint: u64) -> u64 {
    let number = loader.number_rows(NonZeroU64::MIN).unwrap();
    loader.push(number, fingerprint).unwrap();
    number
}

#[test]
fn a_write_waits_for_an_open_one_and_for_no_idle_handle() {
    let file = SharedFile::new();
    let first = file.open();
    let second = file.open_impatient();
    first.bulk_load((0..5000).map(|id| (id, id))).unwrap();

    let mut tx = first.write().unwrap();
    tx.remove_range(1..).unwrap();
    assert!(matches!(second.insert(7, 7), Err(Error::Locked { .. })));
    assert!(matches!(second.bulk_load([(7, 7)]), Err(Error::Locked { .. })));
    assert!(matches!(second.compact(), Err(Error::Locked { .. })));
    file.open_impatient();
    tx.commit().unwrap();

    second.insert(8, 8).unwrap();
    second.compact().unwrap();
    assert_eq!(first.write().unwrap().get(8).unwrap(), Some(8));
    assert_eq!(file.entries(), [(0, 0), (8, 8)]);
}

#[test]
fn a_thread_gives_up_after_the_wait_too() {
    let file = SharedFile::new();
    let index = file.open_impatient();
    let owned = index.write_owned().unwrap();
    assert!(matches!(index.insert(1, 1), Err(Error::Locked { .. })));
    drop(owned);
    index.insert(2, 2).unwrap();
    assert_eq!(file.entries(), [(2, 2)]);
}

#[test]
fn one_of_near_copies_gets_in_and_no_number_is_given_twice() {
    let file = SharedFile::new();
    let offer_all = |bit: u32| {
        let index = file.open();
        for seed in 0..100 {
            let fingerprint = fastrand::Rng::with_seed(seed).u64(..) ^ 1 << bit;
            let offered = index.apply(move |tx| {
                let id = tx.highest_id()?.map_or(0, |highest| highest + 1);
                tx.insert_unless_near(id, fingerprint, 2)
            });
            offered.unwrap();
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|bit| drop(scope.spawn(move || offer_all(bit)))));
    assert!(file.entries().iter().map(|&(id, _)| id).eq(0..100));
}

#[test]
fn a_load_moves_its_numbers_past_those_that_were_used_while_it_read() {
    let file = SharedFile::new();
    let other = file.open_impatient();
    other.insert(0, 0xa).unwrap();

    let mut loader = file.open().load().unwrap();
    assert_eq!(push_numbered(&mut loader, 0xb), 1);
    loader.push(3, 0xc).unwrap();
    assert_eq!(push_numbered(&mut loader, 0xd), 4);
    other.insert(1, 0xe).unwrap();
    let summary = loader.commit().unwrap();

    assert_eq!((summary.renumbered_from, summary.added, summary.replaced), (Some(4), 3, 0));
    assert_eq!(file.entries(), [(0, 0xa), (1, 0xe), (3, 0xc), (4, 0xb), (7, 0xd)]);
    assert_eq!(other.write().unwrap().highest_id().unwrap(), Some(7));
}

#[test]
fn a_load_keeps_its_numbers_beside_writes_to_lower_ids() {
    let file = SharedFile::new();
    let index = file.open_impatient();
    index.insert(5, 0xa).unwrap();
    let mut loader = index.load().unwrap();
    push_numbered(&mut loader, 0xb);
    index.insert(2, 0xc).unwrap();

    let summary = loader.commit().unwrap();
    assert_eq!((summary.renumbered_from, summary.added), (None, 1));
    assert_eq!(file.entries(), [(2, 0xc), (5, 0xa), (6, 0xb)]);
}

#[test]
fn a_number_that_a_row_also_names_cannot_move() {
    let file = SharedFile::new();
    let index = file.open();
    let mut loader = index.load().unwrap();
    let number = push_numbered(&mut loader, 0xa);
    loader.push(number, 0xb).unwrap();
    index.insert(number, 0xc).unwrap();

    assert!(matches!(loader.commit(), Err(Error::InvalidArgument(_))));
    assert_eq!(file.entries(), [(0, 0xc)]);
}

#[test]
fn a_recipe_that_another_has_recorded_meanwhile_is_not_mixed_with() {
    let file = SharedFile::new();
    drop(file.open());
    let open =
        |recipe| Index::<u64>::open_with(&file.path, &Options::new().recipe(recipe)).unwrap();
    let of_words = open("words");
    let of_pixels = open("pixels");
    of_words.insert(1, 1).unwrap();
    assert!(matches!(of_pixels.insert(2, 2), Err(Error::WrongRecipe { .. })));
    assert_eq!(file.entries(), [(1, 1)]);
}
