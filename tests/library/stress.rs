//! Four processes write to one file from several threads, and are killed and stopped at random, beside
//! processes that read.
//!
//! Each thread has a *lane* of ids, which it rewrites in a circle, and notes its step in one more entry.
//! Each step also updates the lane's *logbook*, an item to which it appends a fingerprint.
//! So a reader can tell from any snapshot what all of it must hold.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hamdex::{Error, Index, Item, Options, Plan, Snapshot};

const ROLE: &str = "HAMDEX_TEST_ROLE";
const INDEX: &str = "HAMDEX_TEST_INDEX";
const WRITERS: usize = 4;
const LANES: usize = WRITERS * HABITS.len();
/// After so many steps a logbook starts again with one fingerprint.
const LOGBOOK_STEPS: u64 = 50;

/// How a thread writes.
#[derive(Clone, Copy)]
struct Habit {
    /// The entries that one step writes.
    entries: u64,
    /// After so many steps it comes to the same ids again.
    circle: u64,
    /// It loads. Else it makes transactions, each of which removes what was written half a circle ago.
    loads: bool,
}

const HABITS: [Habit; 3] = [
    Habit { entries: 1, circle: 200, loads: false },
    Habit { entries: 300, circle: 8, loads: false },
    Habit { entries: 1300, circle: 3, loads: true },
];

#[derive(Clone, Copy)]
struct Lane(usize);

impl Lane {
    fn habit(self) -> Habit {
        HABITS[self.0 % HABITS.len()]
    }

    fn clock_id(self) -> u64 {
        u64::MAX - self.0 as u64
    }

    fn logbook_id(self) -> u64 {
        self.clock_id() - LANES as u64
    }

    fn logged(self, step: u64) -> u64 {
        Rng::with_seed(self.logbook_id() ^ step << 16).u64(..)
    }

    /// Its logbook after so many steps. Only the first one gives it the data.
    fn logbook(self, steps_made: u64) -> Option<Item<u64>> {
        let last = steps_made.checked_sub(1)?;
        let steps = last - last % LOGBOOK_STEPS..=last;
        let item = Item::new(steps.map(|step| self.logged(step)));
        Some(item.attribute("step", last as i64).data("logbook"))
    }

    fn ids(self, step: u64) -> Range<u64> {
        let Habit { entries, circle, .. } = self.habit();
        let first = ((self.0 as u64) << 40) + step % circle * entries;
        first..first + entries
    }

    fn entries(self, step: u64) -> impl Iterator<Item = (u64, u64)> {
        self.ids(step).map(move |id| (id, Rng::with_seed(id ^ step << 16).u64(..)))
    }

    /// For how many steps an entry stays.
    fn lifetime(self) -> u64 {
        let Habit { circle, loads, .. } = self.habit();
        if loads { circle } else { circle / 2 }
    }

    fn steps_made(self, view: &Snapshot<u64>) -> u64 {
        view.get(self.clock_id()).unwrap().unwrap_or(0)
    }

    fn make_step(self, index: &Index<u64>, step: u64) -> Result<(), Error> {
        let marked = |item: Item<u64>| item.attribute("step", step as i64);
        let written = self.entries(step).chain([(self.clock_id(), step + 1)]);
        let written = written.map(|(id, fingerprint)| (id, marked(fingerprint.into())));
        let logbook = self.logbook(step + 1).unwrap();
        if self.habit().loads {
            let fingerprints = marked(Item::new(logbook.fingerprints.clone()));
            let change = if step == 0 { logbook } else { fingerprints };
            return index.load_items(written.chain([(self.logbook_id(), change)])).map(drop);
        }

        let mut tx = index.write()?;
        for (id, item) in written {
            tx.insert_item(id, &item)?;
        }
        if step == 0 {
            tx.insert_item(self.logbook_id(), &logbook)?;
        } else if step.is_multiple_of(LOGBOOK_STEPS) {
            tx.insert(self.logbook_id(), self.logged(step))?;
        } else {
            tx.append(self.logbook_id(), self.logged(step))?;
        }
        assert!(tx.update(self.logbook_id(), &marked(Item::new([])))?);
        if let Some(expired) = step.checked_sub(self.lifetime()) {
            tx.remove_range(self.ids(expired))?;
        }
        tx.commit()
    }
}

fn write(path: &Path, writer: usize) {
    // A thread's failure must not wait for the others.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let options = Options::new().on_merge_failure(|error| panic!("a merge failed: {error}"));
    let index = &Index::<u64>::open_with(path, &options).unwrap();
    let go_round = |lane: Lane| {
        let first = lane.steps_made(&index.snapshot().unwrap());
        for step in first.. {
            lane.make_step(index, step).unwrap();
            println!("\nacknowledged {} {}", lane.0, step + 1);
            sleep(Duration::from_millis(5));
        }
    };
    std::thread::scope(|scope| {
        for lane in writer * HABITS.len()..(writer + 1) * HABITS.len() {
            scope.spawn(move || go_round(Lane(lane)));
        }
        loop {
            sleep(Duration::from_millis(fastrand::u64(..3000)));
            match index.compact() {
                Err(Error::SnapshotOpen { .. }) => {}
                outcome => outcome.map(|()| println!("\ncompacted")).unwrap(),
            }
        }
    })
}

/// Fails unless the snapshot is a committed state, in its entries and in its tables, and each lane has made
/// `at_least` so many steps. Returns those that they have made.
fn verify(view: &Snapshot<u64>, at_least: [u64; LANES], rng: &mut Rng) -> [u64; LANES] {
    let steps = std::array::from_fn(|lane| Lane(lane).steps_made(view));
    let mut expected = Vec::new();
    for (lane, &made) in (0..).map(Lane).zip(&steps) {
        assert!(made >= at_least[lane.0], "lane {} has lost a step", lane.0);
        let living = made.saturating_sub(lane.lifetime())..made;
        expected.extend(living.flat_map(|step| lane.entries(step)));
        expected.extend((made > 0).then_some((lane.clock_id(), made)));
        let logbook = view.item(lane.logbook_id()).unwrap();
        assert_eq!(logbook, lane.logbook(made));
        let logged = logbook.into_iter().flat_map(|item| item.fingerprints);
        expected.extend(logged.map(|fingerprint| (lane.logbook_id(), fingerprint)));
    }
    expected.sort_by_key(|&(id, _)| id);
    assert!(view.iter().map(Result::unwrap).eq(expected.iter().copied()));

    for _ in 0..100 {
        let lane = Lane(rng.usize(..LANES));
        let step = steps[lane.0].saturating_sub(rng.u64(..2 * lane.lifetime()));
        let entry = lane.entries(step).nth(rng.usize(..lane.ids(step).count())).unwrap();
        let hits = view.within(entry.1 ^ 1 << rng.u8(..64), 3).unwrap();
        let present = expected.binary_search(&entry).ok().map(|_| entry.0);
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.id)), Vec::from_iter(present));
    }
    steps
}

fn read(path: &Path, reader: u64) {
    let index = Index::<u64>::open_read_only_with(path, &Options::new().map(reader != 1)).unwrap();
    let mut rng = Rng::with_seed(reader);
    let mut seen = [0; LANES];
    while path.with_extension("running").exists() {
        let view = index.snapshot().unwrap().with_plan([Plan::Auto, Plan::Tables][rng.usize(..2)]);
        if reader == 2 {
            view.preload().unwrap();
        }
        let idle = Duration::from_millis(rng.u64(..1000) >> rng.u32(..6));
        if rng.u8(..8) == 0 {
            sleep(idle);
        }
        seen = verify(&view, seen, &mut rng);
        drop(view);
        sleep(idle);
    }
}

/// This test in another process, which is killed when this is dropped.
struct Process {
    child: Child,
    lines: Option<JoinHandle<Vec<String>>>,
}

impl Process {
    fn start(test: &str, path: &Path, role: &str, number: usize) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test, "--include-ignored", "--nocapture"]);
        command.env(ROLE, format!("{role} {number}")).env(INDEX, path);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        Self { child, lines: Some(std::thread::spawn(|| lines.collect())) }
    }

    fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Returns what it has printed.
    fn kill(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), None, "a writer ended by itself");
        self.lines.take().unwrap().join().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What the writers that were killed have reported.
#[derive(Default, Debug)]
struct Reports {
    steps: [u64; LANES],
    compactions: u64,
    kills: u64,
}

impl Reports {
    fn kill(&mut self, writer: Process) {
        self.kills += 1;
        for line in writer.kill() {
            self.compactions += u64::from(line == "compacted");
            if let ["acknowledged", lane, step] = Vec::from_iter(line.split(' '))[..] {
                self.steps[lane.parse::<usize>().unwrap()] = step.parse().unwrap();
            }
        }
    }
}

fn stress(test: &str, seconds: u64) {
    if let Ok(role) = std::env::var(ROLE) {
        let path = std::env::var(INDEX).unwrap();
        return match role.split_once(' ').unwrap() {
            ("writer", number) => write(path.as_ref(), number.parse().unwrap()),
            (_, number) => read(path.as_ref(), number.parse().unwrap()),
        };
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("busy.hdx");
    drop(
        Index::<u64>::create_with(&path, &Options::new().multi(true).attributes(["step"])).unwrap(),
    );
    std::fs::write(path.with_extension("running"), "").unwrap();
    let readers = [0, 1, 2].map(|number| Process::start(test, &path, "reader", number));
    let start_writer = |number| Process::start(test, &path, "writer", number);
    let mut writers = Vec::from_iter((0..WRITERS).map(start_writer));

    let latest = || Index::open_read_only(&path).unwrap().snapshot().unwrap();
    let start = Instant::now();
    let mut rng = Rng::with_seed(60);
    let mut reports = Reports::default();
    while start.elapsed().as_secs() < seconds
        || reports.compactions == 0
        || reports.steps.contains(&0)
    {
        assert!(start.elapsed().as_secs() < seconds + 240, "the writers get nowhere: {reports:?}");
        sleep(Duration::from_millis(rng.u64(..600)));
        let number = rng.usize(..WRITERS);
        if rng.bool() {
            writers[number].signal("STOP");
            sleep(Duration::from_millis(rng.u64(..300)));
            writers[number].signal("CONT");
            continue;
        }
        reports.kill(writers.remove(number));
        writers.insert(number, start_writer(number));
        verify(&latest(), reports.steps, &mut rng);
    }

    for writer in writers {
        reports.kill(writer);
    }
    verify(&latest(), reports.steps, &mut rng);
    std::fs::remove_file(path.with_extension("running")).unwrap();
    for mut reader in readers {
        assert!(reader.child.wait().unwrap().success());
    }
    hamdex::check(&path, &Options::new()).unwrap();
    println!("{reports:?}");
}

#[test]
fn for_some_seconds() {
    stress("stress::for_some_seconds", 6);
}

#[test]
#[ignore = "takes a minute"]
fn for_a_minute() {
    stress("stress::for_a_minute", 60);
}
