//! This build beside the last release, each in a process of its own.

use std::path::PathBuf;
use std::process::Command;

use bytemuck::{Pod, cast_slice};

use crate::data::{Bench, MILLION, near, real_fingerprints, uniform};
use crate::peer::{Peer, peers_folder};
use crate::report::{Target, row};

pub const JOB: &str = "job";
const NO_SLOWER: Target = Target::AtMost(1.1);

/// One set of values, and the index file that each side makes of it.
struct Sides<'a> {
    bench: &'a Bench,
    stored: PathBuf,
    paths: [PathBuf; 2],
    rounds: usize,
}

impl<'a> Sides<'a> {
    fn new<F: Pod>(bench: &'a Bench, stored: &[F]) -> Self {
        let stored = bench.file("stored.u64", cast_slice(stored));
        let paths = [bench.fresh("ours.hdx"), bench.fresh("theirs.hdx")];
        // Some rows differ by a few percent at most, so they need more rounds than the others.
        Self { bench, stored, paths, rounds: 11 }
    }

    /// `job.rs` explains `job`. The time is that of one of the queries.
    fn race<F: Pod>(&self, work: &str, target: Target, job: &str, queries: &[F]) {
        self.race_unlike(work, target, [(job, queries); 2]);
    }

    /// This build's job comes first.
    fn race_unlike<F: Pod>(&self, work: &str, target: Target, jobs: [(&str, &[F]); 2]) {
        let programs = [std::env::current_exe().unwrap(), peers_folder().join("release/job")];
        let [mut theirs, mut ours] = [1, 0].map(|side| {
            let (job, queries) = jobs[side];
            let files = [
                &self.stored,
                &self.bench.file("queries.u64", cast_slice(queries)),
                &self.paths[side],
            ];
            Peer::spawn(Command::new(&programs[side]).args([JOB, job]).args(files))
        });
        if jobs[0].0.starts_with("touched") {
            ours.run();
        }
        let [own, other] = jobs.map(|job| job.1.len() as f64);
        let rounds =
            Vec::from_iter((0..self.rounds).map(|_| (ours.run() / own, theirs.run() / other)));
        assert!(ours.answers == theirs.answers);
        row(work, &theirs.name, target, &rounds);
    }
}

pub fn cold_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let (mut sides, queries) = (Sides::new(bench, fingerprints), near(fingerprints, 50_000, 3));
    let fresh = uniform::<u64>(500, 4);
    sides.race("Open and answer one query, 10M", NO_SLOWER, "cold-within 64 3 1024", &queries[..1]);
    sides.rounds = 5;
    let rows = [
        (
            "Radius 3, 10M, the first 10,000 after a plain open",
            None,
            "cold-within 64 3 1024",
            &queries[..10_000],
        ),
        (
            "10 nearest, 10M, the first 100 after a plain open",
            Some(8.0),
            "cold-nearest 64 0 1024",
            &fresh[..100],
        ),
        ("Radius 3, 10M, in 32 MiB", Some(10.0), "within 64 3 32", &queries[..20_000]),
        (
            "Radius 3, 10M, in 32 MiB and without a map",
            Some(3.0),
            "unmapped-within 64 3 32",
            &queries[..20_000],
        ),
        (
            "Radius 3, 10M, 500 queries on a file dropped from memory",
            Some(1.3),
            "dropped-within 64 3 1024",
            &queries[..500],
        ),
    ];
    for (work, goal, job, queries) in rows {
        sides.race(work, goal.map_or(Target::Open, Target::Faster), job, queries);
    }
    for (work, job, queries) in
        [("Radius 3", "within 64 3 1024", &queries), ("10 nearest", "nearest 64 0 1024", &fresh)]
    {
        let work = format!("{work}, 10M, once touched; the release preloaded");
        sides.race_unlike(
            &work,
            Target::AtMost(1.4),
            [(&format!("touched-{job}"), queries), (job, queries)],
        );
    }
}

pub fn writes_beside_the_release(bench: &Bench) {
    let mut sides = Sides::new(bench, bench.ten_million().0);
    sides.rounds = 5;
    sides.race("Durable load of 10M, all cores", Target::Faster(2.5), "load 64 0 1024", &[0u64]);
    let added = uniform::<u64>(MILLION, 12);
    sides.race("One durable insert, 10M", Target::Faster(3.5), "insert 64 0 1024", &added[..300]);
    let (work, job) =
        ("An entry in 1,000 commits of 1,000, 10M, merges included", "thousands 64 0 1024");
    sides.rounds = 3;
    sides.race_unlike(work, Target::Faster(30.0), [(job, &added), (job, &added[..20_000])]);
}

pub fn warm_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let mut sides = Sides::new(bench, fingerprints);
    let (queries, fresh) = (near(fingerprints, 200_000, 3), uniform::<u64>(10_000, 4));
    let race =
        |sides: &Sides, work, job, queries: &[u64]| sides.race(work, NO_SLOWER, job, queries);
    race(&sides, "Radius 3, 10M", "within 64 3 1024", &queries);
    race(&sides, "Radius 3, 10M, a batch of 1M", "bulk 64 3 1024", &near(fingerprints, MILLION, 3));
    race(&sides, "Radius 7, 10M", "within 64 7 1024", &queries[..20_000]);
    race(&sides, "10 nearest, 10M", "nearest 64 0 1024", &fresh[..1000]);
    race(&sides, "10 nearest, 10M, a batch of 10,000", "batch 64 0 1024", &fresh);
    let work = "Radius 3, 10M, with a commit of one entry every 1,000 queries";
    race(&sides, work, "commit 64 3 1024", &queries[..30_000]);
    sides.rounds = 3;
    let work = "10 nearest, 10M, the first 10,000 after a plain open";
    race(&sides, work, "cold-nearest 64 0 1024", &fresh);

    let sides = Sides::new(bench, &fingerprints[..MILLION]);
    race(&sides, "All pairs, radius 3, 1M, load included, all cores", "load-pairs 64 3 1024", &[0]);
    let sides = Sides { rounds: 5, ..Sides::new(bench, &Vec::from_iter(0..MILLION as u64)) };
    race(&sides, "`clusters` of 0 to 999,999, radius 3, all cores", "clusters 64 3 1024", &[0]);
    if let Some(real) = real_fingerprints() {
        let sides = Sides::new(bench, &real);
        race(&sides, "Radius 3, real data", "within 64 3 1024", &near(&real, 100_000, 3));
        race(&sides, "10 nearest, real data", "nearest 64 0 1024", &near(&real, 2000, 0));
    }
    let wide: Vec<[u8; 32]> = uniform(MILLION, 5);
    let (work, queries) = ("256 bits, radius 31, 1M", near(&wide, 10_000, 3));
    Sides::new(bench, &wide).race(work, NO_SLOWER, "within 256 31 1024", &queries);
    let sides = Sides { rounds: 3, ..Sides::new(bench, &uniform::<u128>(MILLION, 8)) };
    let work = "Grouping 1M of 128 bits at radius 23, all cores";
    sides.race(work, NO_SLOWER, "clusters 128 23 1024", &[0u128]);
}

/// `path` is this build's index of `stored`.
pub fn a_hundred_million(bench: &Bench, stored: &[u64], path: PathBuf) {
    let (mut sides, queries) = (Sides::new(bench, stored), near(stored, 200_000, 3));
    (sides.paths[0], sides.rounds) = (path, 5);
    let work = "Radius 3, 100M, in 256 MiB";
    sides.race(work, Target::Faster(8.0), "within 64 3 256", &queries[..20_000]);
    sides.race("Radius 3, 100M", NO_SLOWER, "within 64 3 8192", &queries);
    sides.race("10 nearest, 100M", NO_SLOWER, "nearest 64 0 8192", &uniform::<u64>(300, 4));
    sides.paths.iter().chain([&sides.stored]).for_each(|path| std::fs::remove_file(path).unwrap());
}
