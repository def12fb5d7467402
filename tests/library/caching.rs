//! Whatever is preloaded, shared or carried over a commit, answers equal brute force.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use hamdex::{Index, Options, Plan, SharedCache, Snapshot};

use crate::support::reference::*;

const ENTRIES: u64 = 12_000;
const COMMITS: u64 = 120;
/// The entry whose fingerprint is the number of the commit.
const CLOCK: u64 = 2;
const CHILD_PATH: &str = "HAMDEX_TEST_INDEX";

/// What a commit stores and removes. Some are too large for the journal.
fn changes<F: TestBits>(commit: u64) -> Vec<(u64, Option<F>)> {
    let mut rng = Rng::with_seed(commit);
    let count = if commit == 0 {
        ENTRIES
    } else if commit.is_multiple_of(37) {
        1500
    } else {
        rng.u64(1..30)
    };
    let change = |number| match commit {
        0 => (number, Some(F::random(&mut rng))),
        _ => (rng.u64(..ENTRIES + 4 * commit), (rng.u8(..) > 60).then(|| F::random(&mut rng))),
    };
    let clock = F::from_bytes(commit.bytes());
    (0..count).map(change).chain([(CLOCK, Some(clock))]).collect()
}

fn commit<F: TestBits, I: TestId>(index: &Index<F, I>, commit: u64) {
    let mut tx = index.write().unwrap();
    for (number, fingerprint) in changes(commit) {
        let id = I::numbered(number);
        match fingerprint {
            Some(fingerprint) => tx.insert(id.to_ref(), fingerprint).unwrap(),
            None => _ = tx.remove(id.to_ref()).unwrap(),
        }
    }
    tx.commit().unwrap();
}

/// A thread's brute force, which follows the commits that it sees.
struct Follower<F, I> {
    model: Model<I, F>,
    next_commit: u64,
    /// Fingerprints that were stored or removed lately, since those would be stale.
    recent: Vec<F>,
    rng: Rng,
}

impl<F: TestBits, I: TestId> Follower<F, I> {
    fn compare(&mut self, view: &Snapshot<F, I>) {
        let clock = view.get(I::numbered(CLOCK).to_ref()).unwrap().unwrap();
        while self.next_commit <= u64::from_bytes(clock.bytes()) {
            for (number, fingerprint) in changes(self.next_commit) {
                let former = match fingerprint {
                    Some(fingerprint) => self.model.insert(I::numbered(number), fingerprint),
                    None => self.model.remove(&I::numbered(number)),
                };
                self.recent.extend(former.into_iter().chain(fingerprint));
            }
            self.next_commit += 1;
        }
        for plan in [Plan::Auto, Plan::Tables, Plan::Scan] {
            let rng = &mut self.rng;
            let view = view.with_plan(plan);
            let among = if rng.bool() { 40 } else { self.recent.len() };
            let query =
                self.recent[self.recent.len() - 1 - rng.usize(..among)].flipped(rng.u32(..4), rng);
            let (k, radius) = if rng.u8(..) < 50 { (3, F::BITS / 4) } else { (usize::MAX, 5) };
            assert_eq!(
                plain(view.query().k(k).radius(radius).near(query).unwrap()),
                search(&self.model, query, k, radius)
            );
        }
    }
}

/// Queries on several threads for as long as `write` runs, and once more.
fn query_during<F: TestBits, I: TestId>(
    index: &Index<F, I>,
    last_commit: u64,
    write: impl FnOnce(),
) {
    let is_done = &AtomicBool::new(false);
    let query = |seed| {
        let mut follower = Follower {
            model: Model::new(),
            next_commit: 0,
            recent: Vec::new(),
            rng: Rng::with_seed(seed),
        };
        let mut is_last = false;
        while !is_last {
            is_last = is_done.load(Ordering::Acquire);
            let view = index.snapshot().unwrap();
            if seed == 0 {
                view.preload().unwrap();
            }
            (0..=seed).for_each(|_| follower.compare(&view));
        }
        assert_eq!(follower.next_commit, last_commit + 1);
    };
    std::thread::scope(|scope| {
        (0..5).for_each(|seed| drop(scope.spawn(move || query(seed))));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(write));
        is_done.store(true, Ordering::Release);
        outcome.unwrap();
    });
}

fn commit_as_another_process<F: TestBits, I: TestId>(path: &Path) {
    let index = Index::<F, I>::open(path).unwrap();
    (COMMITS / 2 + 1..=COMMITS).for_each(|number| commit(&index, number));
}

fn readers_see_whole_commits<F: TestBits, I: TestId>(test: &str, options: &Options) {
    if let Some(path) = std::env::var_os(CHILD_PATH) {
        return commit_as_another_process::<F, I>(path.as_ref());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("busy.hdx");
    let index = Index::<F, I>::create_with(&path, options).unwrap();
    commit(&index, 0);
    query_during(&index, COMMITS / 2, || {
        (1..=COMMITS / 2).for_each(|number| commit(&index, number))
    });
    drop(index);
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", test]).env(CHILD_PATH, &path).stdout(Stdio::null());
    let index = Index::<F, I>::open_read_only_with(&path, options).unwrap();
    query_during(&index, COMMITS, || assert!(child.status().unwrap().success()));
}

#[test]
fn a_tiny_budget_beside_commits() {
    readers_see_whole_commits::<u64, String>(
        "caching::a_tiny_budget_beside_commits",
        &Options::new().memory(400 << 10),
    );
}

#[test]
fn a_tiny_shared_cache_beside_commits() {
    let options = Options::new().shared_cache(&SharedCache::new(300 << 10));
    readers_see_whole_commits::<u128, u64>("caching::a_tiny_shared_cache_beside_commits", &options);
}

#[test]
fn a_cache_that_holds_all_beside_commits() {
    readers_see_whole_commits::<u64, String>(
        "caching::a_cache_that_holds_all_beside_commits",
        &Options::new(),
    );
}

#[test]
fn indexes_that_share_a_cache_keep_their_own_answers() {
    let mut rng = Rng::with_seed(4);
    let options = Options::new().shared_cache(&SharedCache::new(200 << 10));
    let models = [(); 3].map(|()| model_of::<u64, u64>(generate(Shape::Uniform, 3000, &mut rng)));
    let indexes = models.each_ref().map(|model| index_of(model, &options));
    for _ in 0..600 {
        let which = rng.usize(..3);
        let query = models[which][&u64::numbered(rng.u64(..3000))].flipped(2, &mut rng);
        let view = indexes[which].0.snapshot().unwrap().with_plan(Plan::Tables);
        view.preload().unwrap();
        assert_eq!(
            plain(view.within(query, 7).unwrap()),
            search(&models[which], query, usize::MAX, 7)
        );
    }
}

#[test]
fn ties_among_text_ids_go_by_name_however_they_were_added() {
    let mut rng = Rng::with_seed(5);
    let mut model = Model::<String, u64>::new();
    let index = Index::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    // The ties end up in several segments and the journal.
    for count in [3000, 100, 2000].into_iter().chain([40; 70]) {
        let entry = |_| (format!("{:x}", rng.u32(..)), [0, 0, 0, 1, 2, 3][rng.usize(..6)]);
        let entries = Vec::from_iter((0..count).map(entry));
        model.extend(entries.clone());
        index.bulk_load(entries).unwrap();
    }
    let even: Model<_, _> =
        model.clone().into_iter().filter(|(id, _)| id.ends_with(['0', '2', '4'])).collect();
    for plan in [Plan::Tables, Plan::Scan] {
        let view = index.snapshot().unwrap().with_plan(plan);
        for (query, k) in [(0, 1), (0, 10), (1, 70), (4, 10), (3, 1500), (7, 2500)] {
            assert_eq!(plain(view.nearest(query, k).unwrap()), search(&model, query, k, 64));
            let among = view.query().k(k).only(even.keys().map(String::as_str));
            assert_eq!(plain(among.near(query).unwrap()), search(&even, query, k, 64));
        }
    }
}
