//! A file that is overwritten or cut under busy readers gives them no signal and no wrong answer.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use hamdex::{Error, Hit, Index, Options, Snapshot};

use crate::support::reference::{Model, plain, search};

const QUERIES: usize = 16;
const KINDS: usize = 9;

type Answer = Vec<(u32, u64)>;

/// An index file, with the right answer to each query of each kind.
#[derive(Clone)]
struct Version {
    bytes: Vec<u8>,
    answers: Vec<Answer>,
}

/// All kinds of reading, each as a list of numbers. `sink` gets what is streamed before an error.
fn ask(view: &Snapshot<u64>, kind: usize, query: u64, sink: &mut Answer) -> Result<(), Error> {
    let id = query % 20_000;
    let flat = |lists: Vec<Vec<Hit>>| lists.into_iter().flat_map(plain);
    match kind {
        0 => sink.extend(plain(view.within(query, 3)?)),
        1 => sink.extend(plain(view.nearest(query, 5)?)),
        2 => sink.extend(plain(view.within(query, 18)?)),
        3 => sink.extend(flat(view.nearest_batch(&[query, !query], 3)?)),
        4 => sink.extend(view.get(id)?.map(|fingerprint| (0, fingerprint))),
        5 => sink.extend(plain(view.query().k(3).range(100..9000).near(query)?)),
        6 => sink.extend(view.clusters(1)?.concat().into_iter().map(|id| (0, id))),
        7 => {
            let pairs: BTreeSet<_> = view.pairs(1)?.collect::<Result<_, _>>()?;
            sink.extend(pairs.into_iter().map(|pair| (pair.distance, pair.a)));
        }
        _ => {
            for entry in view.query().radius(3).graph().take(100) {
                sink.extend(plain(entry?.1));
            }
        }
    }
    Ok(())
}

impl Version {
    fn of(path: &Path, queries: &[u64]) -> Self {
        let view = Index::<u64>::open_read_only(path).unwrap().snapshot().unwrap();
        let model: Model<u64, u64> = view.iter().map(Result::unwrap).collect();
        let answer = |number: usize| {
            let mut answer = Vec::new();
            ask(&view, number % KINDS, queries[number / KINDS], &mut answer).unwrap();
            answer
        };
        let answers = Vec::from_iter((0..QUERIES * KINDS).map(answer));
        assert_eq!(answers[1], search(&model, queries[0], 5, 64));
        Self { bytes: fs::read(path).unwrap(), answers }
    }

    /// Each value has a near copy.
    fn values(count: u64, seed: u64) -> impl Iterator<Item = (u64, u64)> {
        (0..count).map(move |id| (id, Rng::with_seed(seed << 32 | (id / 2)).u64(..) ^ (id % 2)))
    }
}

/// Each index that is read, with one that is copied over it: an unrelated one that is smaller, equal or
/// larger, or the same index at another time.
fn couples(folder: &Path, queries: &[u64]) -> Vec<(Version, Version)> {
    let path = folder.join("maker.hdx");
    let change = |change: &dyn Fn(&Index<u64>)| {
        change(&Index::open_or_create(&path, &Options::new()).unwrap());
        Version::of(&path, queries)
    };
    let load =
        |count, seed| change(&|index| _ = index.bulk_load(Version::values(count, seed)).unwrap());
    let mut others = Vec::new();
    for (count, seed) in [(3000, 2), (20_000, 3), (60_000, 4)] {
        others.push(load(count, seed));
        fs::remove_file(&path).unwrap();
    }
    others.push(load(20_000, 1));
    // A second segment, and a bitmap of the rows that it replaces.
    let live = change(&|index| {
        index.bulk_load(Version::values(6000, 5).step_by(3)).unwrap();
        index.insert(7, 7).unwrap();
    });
    others.push(load(1500, 6));
    others.push(change(&|index| index.compact().unwrap()));
    let mut couples = Vec::from_iter(others.into_iter().map(|other| (live.clone(), other)));

    // A compaction without a merge moves a few slabs, and leaves all others as they were.
    fs::remove_file(&path).unwrap();
    let loose = load(50_000, 1);
    let compacted = change(&|index| index.compact().unwrap());
    couples.extend([(loose.clone(), compacted.clone()), (compacted, loose)]);
    couples
}

fn disturb(path: &Path, other: &[u8], rng: &mut Rng) {
    let file = File::options().write(true).open(path).unwrap();
    match rng.u8(..5) {
        0 => return file.set_len(rng.u64(..file.metadata().unwrap().len())).unwrap(),
        1 | 2 => file.set_len(0).unwrap(),
        _ => {}
    }
    let step = rng.choice([1000, 4096, 128 << 10]).unwrap();
    for (offset, chunk) in (0..).step_by(step).zip(other.chunks(step)) {
        file.write_all_at(chunk, offset).unwrap();
        if rng.usize(..64 << 10) < step {
            std::thread::yield_now();
        }
    }
}

/// Returns how many answers there were, and how many errors.
fn run(rounds: u64) -> (usize, usize) {
    let folder = tempfile::tempdir().unwrap();
    let queries =
        Vec::from_iter(Version::values(20_000, 1).step_by(1201).map(|(_, value)| value ^ 2));
    let couples = couples(folder.path(), &queries);
    let mut counts = (0, 0);
    for round in 0..rounds {
        let path = folder.path().join(format!("{round}.hdx"));
        let rng = &mut Rng::with_seed(round);
        let (live, other) = rng.choice(&couples).unwrap();
        fs::write(&path, &live.bytes).unwrap();
        let index = Index::<u64>::open_read_only(&path).unwrap();
        let held = index.snapshot().unwrap();
        // Every block now counts as verified.
        (0..KINDS).for_each(|kind| ask(&held, kind, 0, &mut Vec::new()).unwrap());

        let start = Barrier::new(3);
        let is_over = AtomicBool::new(false);
        let read = |is_held: bool, mut rng: Rng| {
            let mut answered = 0;
            let mut failed = 0;
            let mut afterwards = 0;
            start.wait();
            while afterwards < KINDS {
                afterwards += usize::from(is_over.load(Ordering::Relaxed));
                let number = rng.usize(..QUERIES * KINDS);
                let mut answer = Vec::new();
                let view = if is_held { Ok(held.clone()) } else { index.snapshot() };
                let query = queries[number / KINDS];
                let outcome = view.and_then(|view| ask(&view, number % KINDS, query, &mut answer));
                let is_right = |version: &Version| match outcome {
                    Ok(()) => version.answers[number] == answer,
                    Err(_) => version.answers[number].starts_with(&answer),
                };
                // A new snapshot may be one of the file as it now is.
                assert!(
                    is_right(live) || !is_held && is_right(other),
                    "round {round}, query {number}"
                );
                match outcome {
                    Ok(()) => answered += 1,
                    Err(Error::Damaged { .. } | Error::NotAnIndex { .. }) => {
                        failed += 1;
                        // Errors come so fast that they would starve the copying.
                        std::thread::yield_now();
                    }
                    Err(error) => panic!("round {round}: {error}"),
                }
            }
            (answered, failed)
        };
        std::thread::scope(|scope| {
            let readers = [true, false].map(|is_held| {
                let read = &read;
                let rng = rng.fork();
                scope.spawn(move || read(is_held, rng))
            });
            start.wait();
            std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
            disturb(&path, &other.bytes, rng);
            is_over.store(true, Ordering::Relaxed);
            for (answered, failed) in readers.map(|reader| reader.join().unwrap()) {
                counts = (counts.0 + answered, counts.1 + failed);
            }
        });
        fs::remove_file(path).unwrap();
    }
    println!("{rounds} rounds: {} right answers, {} errors", counts.0, counts.1);
    counts
}

#[test]
fn overwrites_and_cuts_give_errors() {
    let (answered, failed) = run(60);
    assert!(answered > 60 && failed > 60);
}

#[test]
#[ignore = "takes a minute"]
fn a_thousand_overwrites_and_cuts() {
    let (answered, failed) = run(1000);
    assert!(answered > 1000 && failed > 1000);
}

#[test]
fn new_snapshots_refuse_another_index_that_is_copied_over_theirs() {
    let folder = tempfile::tempdir().unwrap();
    let live = folder.path().join("live.hdx");
    let other = folder.path().join("other.hdx");
    // These are all in the journal, and have had as many commits.
    Index::<u64>::create(&live).unwrap().insert(1, 1).unwrap();
    Index::<u64>::create(&other).unwrap().insert(2, 2).unwrap();
    let index = Index::<u64>::open_read_only(&live).unwrap();
    assert_eq!(index.snapshot().unwrap().get(1).unwrap(), Some(1));
    fs::copy(&other, &live).unwrap();
    assert!(matches!(index.snapshot(), Err(Error::Damaged { .. })));

    // This one has had more, but is of another width.
    let index = Index::<u64>::open_read_only(&live).unwrap();
    fs::remove_file(&other).unwrap();
    let wide = Index::<u128>::create(&other).unwrap();
    (0..9).for_each(|id| wide.insert(id, 7).unwrap());
    drop(wide);
    fs::copy(&other, &live).unwrap();
    assert!(matches!(index.snapshot(), Err(Error::Damaged { .. })));
}

#[test]
fn a_change_in_the_middle_is_noticed_at_once_if_it_comes_with_another_commit() {
    let folder = tempfile::tempdir().unwrap();
    let live = folder.path().join("live.hdx");
    let copy = folder.path().join("copy.hdx");
    Index::<u64>::create(&live).unwrap().bulk_load(Version::values(20_000, 1)).unwrap();
    let held = Index::<u64>::open_read_only(&live).unwrap().snapshot().unwrap();
    let count_pairs = || held.pairs(3).unwrap().try_fold(0, |count, pair| pair.map(|_| count + 1));
    assert_eq!(count_pairs().unwrap(), 10_000);
    // Pairs read only the column. These read the tables, so every slab has been used.
    for (_, value) in Version::values(20_000, 1) {
        assert!(!held.within(value, 3).unwrap().is_empty());
    }
    // A writer comes and goes, which is no reason for an error.
    Index::<u64>::open(&live).unwrap().insert(0, 0).unwrap();
    assert_eq!(count_pairs().unwrap(), 10_000);

    // In the copy, the places of some slabs have been used for something else.
    fs::copy(&live, &copy).unwrap();
    Index::<u64>::open(&copy).unwrap().insert(1, 1).unwrap();
    let mut bytes = fs::read(&copy).unwrap();
    let is_slab = |&page: &usize| bytes[page + 16..].starts_with(b"hdx3slab");
    let slabs = Vec::from_iter((0..bytes.len()).step_by(4096).filter(is_slab));
    slabs[slabs.len() / 3..2 * slabs.len() / 3]
        .iter()
        .for_each(|&page| bytes[page..][..4096].fill(0));
    File::options().write(true).open(&live).unwrap().write_all_at(&bytes, 0).unwrap();
    assert!(matches!(count_pairs(), Err(Error::Damaged { .. })));
}
