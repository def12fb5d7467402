//! A writer with several threads is killed again and again, beside processes that read.
//!
//! Each thread slides a window over ids of its own, and notes its step in one more entry. So a reader
//! can tell from any snapshot what all of it must hold.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hamdex::{Error, Index, Options, Plan, Snapshot};

const ROLE: &str = "HAMDEX_TEST_ROLE";
const INDEX: &str = "HAMDEX_TEST_INDEX";
/// For each thread: the entries that a step adds, and the steps that they stay.
const THREADS: [(u64, u64); 3] = [(1, 500), (40, 100), (1300, 8)];
/// An entry gets a new fingerprint so many steps after its first.
const REPLACED_AFTER: u64 = 3;

fn first_id(thread: usize, step: u64) -> u64 {
    ((thread as u64) << 40) + step * THREADS[thread].0
}

fn clock_id(thread: usize) -> u64 {
    u64::MAX - 2 + thread as u64
}

fn fingerprint(id: u64, is_replaced: bool) -> u64 {
    Rng::with_seed(2 * id + u64::from(is_replaced)).u64(..)
}

/// The steps that each thread has made.
fn steps(view: &Snapshot<u64>) -> [u64; 3] {
    [0, 1, 2].map(|thread| view.get(clock_id(thread)).unwrap().unwrap_or(0))
}

fn write(path: &Path) {
    // A thread's failure must not wait for the others.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let index = &loop {
        // A reader may be recovering the file.
        match Index::<u64>::open(path) {
            Err(Error::Locked { .. }) => {}
            opened => break opened.unwrap(),
        }
    };
    let slide = |(thread, first): (usize, u64)| {
        for step in first.. {
            let mut tx = index.write().unwrap();
            let ids = |step| first_id(thread, step)..first_id(thread, step + 1);
            ids(step).for_each(|id| tx.insert(id, fingerprint(id, false)).unwrap());
            for id in step.checked_sub(REPLACED_AFTER).into_iter().flat_map(ids) {
                tx.insert(id, fingerprint(id, true)).unwrap();
            }
            let oldest = (step + 1).saturating_sub(THREADS[thread].1);
            tx.remove_range(first_id(thread, 0)..first_id(thread, oldest)).unwrap();
            tx.insert(clock_id(thread), step + 1).unwrap();
            tx.commit().unwrap();
            println!("\nacknowledged {thread} {}", step + 1);
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let first_steps = steps(&index.snapshot().unwrap());
    std::thread::scope(|scope| {
        first_steps
            .into_iter()
            .enumerate()
            .for_each(|start| drop(scope.spawn(move || slide(start))));
        loop {
            std::thread::sleep(Duration::from_millis(fastrand::u64(..400)));
            match index.compact() {
                Err(Error::SnapshotOpen { .. }) => {}
                outcome => outcome.map(|()| println!("\ncompacted")).unwrap(),
            }
        }
    })
}

/// Fails unless the snapshot is a committed state, in its entries and in its tables.
fn verify(view: &Snapshot<u64>, rng: &mut Rng) -> [u64; 3] {
    let steps = steps(view);
    let mut expected = Vec::new();
    for (thread, &made) in steps.iter().enumerate() {
        let oldest = first_id(thread, made.saturating_sub(THREADS[thread].1));
        let fresh = first_id(thread, made.saturating_sub(REPLACED_AFTER));
        expected
            .extend((oldest..first_id(thread, made)).map(|id| (id, fingerprint(id, id < fresh))));
    }
    expected
        .extend((0..3).map(|thread| (clock_id(thread), steps[thread])).filter(|clock| clock.1 > 0));
    assert!(view.iter().map(Result::unwrap).eq(expected.iter().copied()));
    for _ in 0..200 {
        let thread = rng.usize(..3);
        let age = rng.u64(..2 * THREADS[thread].0 * THREADS[thread].1);
        let id = first_id(thread, steps[thread]).saturating_sub(age);
        let entry = (id, fingerprint(id, rng.bool()));
        let hits = view.within(entry.1 ^ 1 << rng.u8(..64), 3).unwrap();
        let present = expected.binary_search(&entry).ok().map(|_| id);
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.id)), Vec::from_iter(present));
    }
    steps
}

fn read(path: &Path, reader: u64) {
    let index = Index::<u64>::open_read_only_with(path, &Options::new().map(reader != 1)).unwrap();
    let mut rng = Rng::with_seed(reader);
    let mut seen = [0; 3];
    while !path.with_extension("stop").exists() {
        let view = index.snapshot().unwrap().with_plan([Plan::Auto, Plan::Tables][rng.usize(..2)]);
        if reader == 2 {
            view.preload().unwrap();
        }
        let idle = Duration::from_millis(rng.u64(..1000) >> rng.u32(..6));
        if rng.u8(..8) == 0 {
            std::thread::sleep(idle);
        }
        let steps = verify(&view, &mut rng);
        assert!(
            steps
                .iter()
                .zip(std::mem::replace(&mut seen, steps))
                .all(|(&now, before)| now >= before)
        );
        drop(view);
        std::thread::sleep(idle);
    }
}

fn stress(test: &str, seconds: u64) {
    if let Ok(role) = std::env::var(ROLE) {
        let path = std::env::var(INDEX).unwrap();
        return role
            .parse()
            .map_or_else(|_| write(path.as_ref()), |reader| read(path.as_ref(), reader));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("busy.hdx");
    drop(Index::<u64>::create(&path).unwrap());
    let spawn = |role: &str| -> Child {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test, "--include-ignored", "--nocapture"]);
        command.env(ROLE, role).env(INDEX, &path).stdout(Stdio::piped()).spawn().unwrap()
    };
    let readers = ["0", "1", "2"].map(spawn);
    let start = Instant::now();
    let mut rng = Rng::with_seed(60);
    let mut acknowledged = [0; 3];
    let mut kills = 0;
    let mut compactions = 0;
    while start.elapsed().as_secs() < seconds || compactions == 0 || acknowledged.contains(&0) {
        assert!(start.elapsed().as_secs() < seconds + 240, "the writer gets nowhere");
        let mut writer = spawn("writer");
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
        let said = std::thread::spawn(|| Vec::from_iter(lines));
        std::thread::sleep(Duration::from_millis(rng.u64(..1500)));
        writer.kill().unwrap();
        assert_eq!(writer.wait().unwrap().code(), None, "the writer ended by itself");
        for line in said.join().unwrap() {
            compactions += u64::from(line == "compacted");
            if let ["acknowledged", thread, step] = Vec::from_iter(line.split(' '))[..] {
                acknowledged[thread.parse::<usize>().unwrap()] = step.parse().unwrap();
            }
        }
        kills += 1;
        // At other times the next writer is the one to recover the file.
        if rng.bool() {
            let steps =
                verify(&Index::open_read_only(&path).unwrap().snapshot().unwrap(), &mut rng);
            assert!(steps.iter().zip(acknowledged).all(|(&made, known)| made >= known));
        }
    }
    std::fs::write(path.with_extension("stop"), "").unwrap();
    readers
        .into_iter()
        .for_each(|reader| assert!(reader.wait_with_output().unwrap().status.success()));
    hamdex::check(&path, &Options::new()).unwrap();
    println!("{kills} kills, {compactions} compactions, steps {acknowledged:?}");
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
