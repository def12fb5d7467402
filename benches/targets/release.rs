//! This build beside the last release, each in a process of its own.

use std::path::PathBuf;
use std::process::Command;

use bytemuck::{Pod, cast_slice};

use crate::data::{Bench, MILLION, near, real_fingerprints, uniform};
use crate::peer::{Peer, peers_folder};
use crate::report::{Target, figure, median, row};

pub const JOB: &str = "job";
const NO_SLOWER: Target = Target::AtMost(1.15);
const FOR_QUERIES: Target = Target::AtMost(1.05);

/// One set of values, and the index file that each side makes of it.
pub struct Sides<'a> {
    bench: &'a Bench,
    stored: PathBuf,
    paths: [PathBuf; 2],
    pub rounds: usize,
}

impl<'a> Sides<'a> {
    pub fn new<F: Pod>(bench: &'a Bench, stored: &[F]) -> Self {
        let stored = bench.file("stored.u64", cast_slice(stored));
        let paths = [bench.fresh("ours.hdx"), bench.fresh("theirs.hdx")];
        // Some rows differ by a few percent at most, so they need more rounds than the others.
        Self { bench, stored, paths, rounds: 11 }
    }

    /// `job.rs` explains `job`. The time is that of one of the queries.
    pub fn race<F: Pod>(&self, work: &str, target: Target, job: &str, queries: &[F]) {
        row(work, "The last release", target, &self.rounds(job, queries));
    }

    /// This build's time comes first in each.
    fn rounds<F: Pod>(&self, job: &str, queries: &[F]) -> Vec<(f64, f64)> {
        let programs = [std::env::current_exe().unwrap(), peers_folder().join("release/job")];
        let asked = self.bench.file("queries.u64", cast_slice(queries));
        let [mut theirs, mut ours] = [1, 0].map(|side| {
            let files = [&self.stored, &asked, &self.paths[side]];
            Peer::spawn(Command::new(&programs[side]).args([JOB, job]).args(files))
        });
        if job.starts_with("touched") {
            ours.run();
            theirs.run();
        }
        let count = queries.len() as f64;
        let rounds = (0..self.rounds).map(|_| (ours.run() / count, theirs.run() / count)).collect();
        assert!(ours.answers == theirs.answers);
        rounds
    }
}

/// With default options, and no `preload`.
pub fn cold_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let mut sides = Sides::new(bench, fingerprints);
    let (queries, fresh) = (near(fingerprints, 50_000, 3), uniform::<u64>(500, 4));
    sides.rounds = 41;
    sides.race("Open and answer one query, 10M", NO_SLOWER, "cold-within 64 3 1024", &queries[..1]);
    for (work, job, queries) in [
        ("Radius 3, 10M, once touched", "touched-within 64 3 1024", &queries[..]),
        ("Radius 3, 10M, a batch, once touched", "touched-bulk 64 3 1024", &queries),
        ("10 nearest, 10M, once touched", "touched-nearest 64 0 1024", &fresh),
        (
            "Radius 3, 10M, the first 10,000 after a plain open",
            "cold-within 64 3 1024",
            &queries[..10_000],
        ),
        (
            "10 nearest, 10M, the first 100 after a plain open",
            "cold-nearest 64 0 1024",
            &fresh[..100],
        ),
        (
            "Radius 3, 10M, in 32 MiB and without a map",
            "unmapped-within 64 3 32",
            &queries[..20_000],
        ),
    ] {
        sides.race(work, FOR_QUERIES, job, queries);
    }
    sides.rounds = 11;
    let work = "Radius 3, 10M, 500 queries on a file dropped from memory";
    sides.race(work, FOR_QUERIES, "dropped-within 64 3 1024", &queries[..500]);
}

pub fn writes_beside_the_release(bench: &Bench) {
    let sides = Sides::new(bench, bench.ten_million().0);
    sides.race("Durable load of 10M, all cores", Target::Faster(1.3), "load 64 0 1024", &[0u64]);
    let added = uniform::<u64>(MILLION / 10, 12);
    sides.race("One durable insert, 10M", NO_SLOWER, "insert 64 0 1024", &added[..300]);
    let work = "An entry in 100 commits of 1,000, 10M, merges included";
    sides.race(work, NO_SLOWER, "thousands 64 0 1024", &added);
}

pub fn warm_beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let mut sides = Sides::new(bench, fingerprints);
    let (queries, fresh) = (near(fingerprints, 200_000, 3), uniform::<u64>(10_000, 4));
    let race =
        |sides: &Sides, work, job, queries: &[u64]| sides.race(work, FOR_QUERIES, job, queries);
    race(&sides, "Radius 3, 10M", "within 64 3 1024", &queries);
    race(&sides, "Radius 3, 10M, a batch of 1M", "bulk 64 3 1024", &near(fingerprints, MILLION, 3));
    race(&sides, "Radius 7, 10M", "within 64 7 1024", &queries[..20_000]);
    race(&sides, "10 nearest, 10M", "nearest 64 0 1024", &fresh[..1000]);
    race(&sides, "10 nearest, 10M, a batch of 10,000", "batch 64 0 1024", &fresh);
    let work = "Radius 3, 10M, with a commit of one entry every 1,000 queries";
    race(&sides, work, "commit 64 3 1024", &queries[..30_000]);
    sides.rounds = 7;
    let work = "10 nearest, 10M, the first 10,000 after a plain open";
    race(&sides, work, "cold-nearest 64 0 1024", &fresh);

    let sides = Sides::new(bench, &fingerprints[..MILLION]);
    race(&sides, "All pairs, radius 3, 1M, load included, all cores", "load-pairs 64 3 1024", &[0]);
    let sides = Sides { rounds: 5, ..Sides::new(bench, &Vec::from_iter(0..MILLION as u64)) };
    race(&sides, "`clusters` of 0 to 999,999, radius 3, all cores", "clusters 64 3 1024", &[0]);
    if let Some(real) = real_fingerprints() {
        let sides = Sides { rounds: 41, ..Sides::new(bench, &real) };
        race(&sides, "Radius 3, real data", "within 64 3 1024", &near(&real, 100_000, 3));
        race(&sides, "10 nearest, real data", "nearest 64 0 1024", &near(&real, 2000, 0));
    }
    let wide: Vec<[u8; 32]> = uniform(MILLION, 5);
    let (work, queries) = ("256 bits, radius 31, 1M", near(&wide, 10_000, 3));
    Sides::new(bench, &wide).race(work, FOR_QUERIES, "within 256 31 1024", &queries);
    let sides = Sides { rounds: 3, ..Sides::new(bench, &uniform::<u128>(MILLION, 8)) };
    let work = "Grouping 1M of 128 bits at radius 23, all cores";
    sides.race(work, NO_SLOWER, "clusters 128 23 1024", &[0u128]);
}

/// `path` is this build's index of `stored`.
pub fn a_hundred_million(bench: &Bench, stored: &[u64], path: PathBuf) {
    let (mut sides, queries) = (Sides::new(bench, stored), near(stored, 200_000, 3));
    sides.paths[0] = path;
    let rounds = sides.rounds("writable 64 0 1024", &[0u64]);
    let work = "Opening 100M for writing";
    row(work, "The last release", Target::AtMost(f64::INFINITY), &rounds);
    let more = median(rounds.iter().map(|(ours, theirs)| 1e3 * (ours - theirs)).collect());
    figure(&format!("{work}, beyond the release's time"), more, "ms", Some(5.0));
    sides.race("Radius 3, 100M, once touched", FOR_QUERIES, "touched-within 64 3 1024", &queries);
    sides.paths.iter().chain([&sides.stored]).for_each(|path| std::fs::remove_file(path).unwrap());
}
