//! The work beside the last release that the command cannot do: single or preloaded queries,
//! forced kernels, durable inserts, and pairs that are too many to print.
//!
//! `benches/run` builds this file against the release too, so it may call only what both have.
//! The process speaks as a `Peer`.
#![allow(missing_docs, reason = "built against the release, this file is the root of a crate")]

use std::fmt::Debug;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Instant;

use bytemuck::Pod;
use hamdex::{Fingerprint, Hit, Index, Kernel, Options, Snapshot};

/// The first argument, by which the benchmark knows that it is to run a job.
pub const CHILD: &str = "job";

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Within(u32),
    WithinBatch(u32),
    Nearest,
    NearestBatch,
    Pairs(u32),
    Insert,
    InsertFrom16Threads,
    OpenForWriting,
}

/// The state of the index when a turn starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// Opening it is a part of the turn.
    Closed,
    Preloaded,
    /// It is open without a map, in 32 MiB.
    Unmapped,
    /// It is as the last turn left it. This is for the tasks that write.
    Unprepared,
}

const TASKS: [Task; 12] = [
    Task::Within(3),
    Task::Within(7),
    Task::Within(31),
    Task::WithinBatch(3),
    Task::Nearest,
    Task::NearestBatch,
    Task::Pairs(3),
    Task::Pairs(10),
    Task::Pairs(13),
    Task::Insert,
    Task::InsertFrom16Threads,
    Task::OpenForWriting,
];

/// The task and the start are given as `Debug` prints them.
pub fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(2));
    let [task, start, kernel, bits, index, fingerprints] = &arguments[..] else {
        panic!("expected a task, a start, a kernel, a width, an index and a file of fingerprints");
    };
    let job = Job {
        task: named(task, TASKS),
        start: named(start, [Start::Closed, Start::Preloaded, Start::Unmapped, Start::Unprepared]),
        kernel: Kernel::available().find(|other| other.to_string() == *kernel).unwrap(),
        index,
    };
    let bytes = std::fs::read(fingerprints).unwrap();
    match bits.as_str() {
        "64" => job.serve::<u64>(&bytes),
        "256" => job.serve::<[u8; 32]>(&bytes),
        "384" => job.serve::<[u8; 48]>(&bytes),
        "768" => job.serve::<[u8; 96]>(&bytes),
        "1024" => job.serve::<[u8; 128]>(&bytes),
        _ => panic!("no job has {bits} bits"),
    }
}

fn named<T: Debug>(name: &str, choices: impl IntoIterator<Item = T>) -> T {
    choices.into_iter().find(|choice| format!("{choice:?}") == name).expect(name)
}

/// The system may have dropped the pages of an idle file.
pub fn read_through(path: impl AsRef<Path>) {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path).unwrap());
    while let length @ 1.. = file.fill_buf().unwrap().len() {
        file.consume(length);
    }
}

struct Job<'a> {
    task: Task,
    start: Start,
    kernel: Kernel,
    index: &'a str,
}

impl Job<'_> {
    fn serve<F: Fingerprint + Pod>(&self, bytes: &[u8]) {
        let fingerprints: Vec<F> = bytemuck::pod_collect_to_vec(bytes);
        let open_for_writing = || Index::<F>::open(self.index).unwrap();
        match self.task {
            Task::OpenForWriting => self.take_turns(|| {
                let index = open_for_writing();
                (vec![index.snapshot().unwrap().len()], index)
            }),
            Task::Insert | Task::InsertFrom16Threads => {
                let index = open_for_writing();
                self.take_turns(|| (vec![self.insert(&index, &fingerprints)], ()));
            }
            _ if self.start == Start::Closed => {
                self.take_turns(|| (self.ask(&self.open(), &fingerprints), ()));
            }
            _ => {
                let snapshot = self.open();
                snapshot.with_threads(0).preload().unwrap();
                self.take_turns(|| (self.ask(&snapshot, &fingerprints), ()));
            }
        }
    }

    /// `work` returns its answers, and anything that is to be dropped only after the clock stops.
    fn take_turns<T>(&self, work: impl Fn() -> (Vec<u64>, T)) {
        println!("ready");
        for _ in std::io::stdin().lines() {
            if matches!(self.start, Start::Closed | Start::Unmapped) {
                read_through(self.index);
            }
            let began = Instant::now();
            let (answers, held) = work();
            let seconds = began.elapsed().as_secs_f64();
            drop(held);
            println!("[{seconds}, [{answers:?}]]");
        }
    }

    fn open<F: Fingerprint>(&self) -> Snapshot<F> {
        let options = match self.start {
            Start::Unmapped => Options::new().memory(32 << 20).map(false),
            _ => Options::new().memory(1 << 30),
        };
        let index = Index::open_read_only_with(self.index, &options).unwrap();
        index.snapshot().unwrap().with_threads(1).with_kernel(self.kernel)
    }

    /// Returns a digest of each query's hits.
    fn ask<F: Fingerprint>(&self, snapshot: &Snapshot<F>, queries: &[F]) -> Vec<u64> {
        let digest = |hits: Vec<Hit>| hits.iter().fold(0, |sum, hit| 3 * sum % (1 << 40) + hit.id);
        match self.task {
            Task::Within(radius) => queries
                .iter()
                .map(|&query| digest(snapshot.within(query, radius).unwrap()))
                .collect(),
            Task::WithinBatch(radius) => {
                snapshot.within_batch(queries, radius).unwrap().into_iter().map(digest).collect()
            }
            Task::Nearest => {
                queries.iter().map(|&query| digest(snapshot.nearest(query, 10).unwrap())).collect()
            }
            Task::Pairs(radius) => {
                let pairs = snapshot.pairs(radius).unwrap().map(Result::unwrap);
                vec![pairs.fold(0, |sum, pair| (sum + 3 * pair.a + pair.b) % (1 << 40))]
            }
            _ => snapshot.nearest_batch(queries, 10).unwrap().into_iter().map(digest).collect(),
        }
    }

    /// Stores each fingerprint durably under a new id, and returns how many entries there are.
    fn insert<F: Fingerprint>(&self, index: &Index<F>, fingerprints: &[F]) -> u64 {
        let first = index.snapshot().unwrap().len();
        let entries = Vec::from_iter((first..).zip(fingerprints.iter().copied()));
        if let Task::Insert = self.task {
            for &(id, fingerprint) in &entries {
                let mut writer = index.write().unwrap();
                writer.insert(id, fingerprint).unwrap();
                writer.commit().unwrap();
            }
        } else {
            std::thread::scope(|scope| {
                for share in entries.chunks(entries.len() / 16) {
                    scope.spawn(move || {
                        for &(id, fingerprint) in share {
                            index.insert(id, fingerprint).unwrap();
                        }
                    });
                }
            });
        }
        index.snapshot().unwrap().len()
    }
}
