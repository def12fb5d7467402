//! This build beside the last release. Each runs its own command, or its own build of `job.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;

use bytemuck::Pod;
use hamdex::Kernel;
use serde_json::json;

use crate::bench::Bench;
use crate::command::{self, HAMDEX, Outcome};
use crate::corpora::{DOCUMENTS, bare_records, corpus, letter_words, mixed, original, planted};
use crate::data::{MILLION, gsm8k, near, real_embeddings, real_fingerprints, uniform};
use crate::job::{self, Start, Task};
use crate::large;
use crate::peer::{Need, Peer};
use crate::report::{Row, Turn, figure_at_most, median};

const BESIDE: &str = "The last release";

fn faster(work: &str, least: f64) -> Row {
    Row::speed(work, BESIDE).target(least)
}

/// Such rows differ by a few percent at most, so they need more turns than the others.
fn no_slower(work: &str) -> Row {
    Row::time(work, BESIDE).target(1.15).turns(11)
}

/// The programs of one build, and the index that it works on.
struct Side {
    command: PathBuf,
    job: PathBuf,
    index: PathBuf,
}

impl Side {
    /// Runs the command. The first `{}` among the arguments is the index.
    fn run_on_index(&self, arguments: &str, files: &[&Path]) -> Outcome {
        command::run(&self.command, arguments, &[&[&*self.index], files].concat())
    }

    /// Runs a command that creates the index.
    fn run_afresh(&self, arguments: &str, file: &Path) -> Outcome {
        let _ = std::fs::remove_file(&self.index);
        self.run_on_index(arguments, &[file])
    }
}

struct Sides<'a> {
    bench: &'a Bench,
    ours: Side,
    theirs: Side,
    kernel: Kernel,
}

impl<'a> Sides<'a> {
    /// Neither has an index yet.
    fn new(bench: &'a Bench) -> Self {
        let ours = Side {
            command: HAMDEX.into(),
            job: std::env::current_exe().unwrap(),
            index: bench.fresh("ours.hdx"),
        };
        let theirs = Side {
            command: Need::Release.folder().join("hamdex"),
            job: Need::Release.folder().join("job"),
            index: bench.fresh("theirs.hdx"),
        };
        Self { bench, ours, theirs, kernel: Kernel::default() }
    }

    /// Each loads the fingerprints into an index of its own.
    fn loaded<F: Pod>(bench: &'a Bench, fingerprints: &[F]) -> Self {
        let sides = Self::new(bench);
        let stored = bench.file("stored.raw", fingerprints);
        let arguments = format!("load {{}} {{}} --bits {}", 8 * size_of::<F>());
        sides.theirs.run_afresh(&arguments, &stored);
        sides.ours.run_afresh(&arguments, &stored);
        sides
    }

    /// Both sides must print the same lines. `time` says what a run took.
    fn race_commands(
        &self,
        row: Row,
        run: impl Fn(&Side) -> Outcome,
        time: impl Fn(&Outcome) -> f64,
    ) {
        let measure = |side, digests: &mut Vec<u64>| {
            let outcome = run(side);
            digests.push(outcome.digest());
            time(&outcome)
        };
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        row.race(|| measure(&self.ours, &mut ours), || measure(&self.theirs, &mut theirs));
        assert!(ours == theirs);
    }

    /// Times a command on the whole index, on one thread and by the clock.
    fn race_whole_job(&self, row: Row, name: &str, flags: &str) {
        let arguments = format!("{name} {{}} {flags} --threads 1");
        self.race_commands(row, |side| side.run_on_index(&arguments, &[]), |run| run.seconds);
    }

    /// Runs `job.rs`. The time is that for one of the fingerprints.
    fn race_job<F: Pod>(&self, row: Row, task: Task, start: Start, given: &[F]) -> Vec<Turn> {
        let file = self.bench.file("given.raw", given);
        let spawn = |side: &Side| {
            let mut command = Command::new(&side.job);
            command.arg(job::CHILD).arg(format!("{task:?}")).arg(format!("{start:?}"));
            command.arg(self.kernel.to_string()).arg((8 * size_of::<F>()).to_string());
            Peer::spawn(command.arg(&side.index).arg(&file))
        };
        let mut theirs = spawn(&self.theirs);
        let mut ours = spawn(&self.ours);
        let count = given.len() as f64;
        let turns = row.race(|| ours.run() / count, || theirs.run() / count);
        assert!(ours.answers == theirs.answers);
        turns
    }
}

pub fn whole_jobs(bench: &Bench) {
    let fingerprints = &bench.ten_million().fingerprints;
    let sides = Sides::loaded(bench, &fingerprints[..MILLION]);
    sides.race_whole_job(faster("`pairs` of 1M, radius 10", 2.0), "pairs", "--radius 10");
    sides.race_whole_job(faster("`pairs` of 1M, radius 12", 10.0).turns(1), "pairs", "--radius 12");
    sides.race_whole_job(faster("`pairs` of 1M, radius 13", 10.0).turns(1), "pairs", "--radius 13");
    let row = faster("`clusters` of 1M, radius 12", 8.0).turns(1);
    sides.race_whole_job(row, "clusters", "--radius 12");
    let row = faster("The 10 nearest of each of 1M", 5.0).turns(1);
    sides.race_whole_job(row, "query", "--all -k 10");

    let sides = Sides::loaded(bench, fingerprints);
    sides.race_whole_job(faster("`pairs` of 10M, radius 7", 1.8).turns(3), "pairs", "--radius 7");
    sides.race_whole_job(faster("`pairs` of 10M, radius 10", 2.2).turns(1), "pairs", "--radius 10");
    let queries = bench.file("queries.u64", &uniform::<u64>(MILLION, 4));
    sides.race_commands(
        faster("10 nearest, 10M, a batch of 1M", 2.0).turns(1),
        |side| side.run_on_index("query {} --file {} -k 10 --threads 1", &[&queries]),
        |run| run.seconds / MILLION as f64,
    );

    let mut wide = uniform::<[u8; 32]>(10 * MILLION - 10_000, 5);
    wide.extend(near(&wide, 10_000, 40));
    let row = faster("`pairs` of 10M of 256 bits, radius 31", 1.4).turns(1);
    Sides::loaded(bench, &wide).race_whole_job(row, "pairs", "--radius 31");

    if let Some(real) = real_fingerprints() {
        whole_jobs_on_real_data(&Sides::loaded(bench, &real));
    }
}

fn whole_jobs_on_real_data(sides: &Sides) {
    let row = |name: &str, radius: u32| {
        faster(&format!("`{name}` of the real data, radius {radius}"), 1.0).turns(3)
    };
    for radius in [3, 10, 13] {
        sides.race_job(row("pairs", radius), Task::Pairs(radius), Start::Closed, &[0u64]);
    }
    for radius in [3, 13] {
        sides.race_whole_job(row("clusters", radius), "clusters", &format!("--radius {radius}"));
    }
    let row = faster("The 10 nearest of each of the real data", 1.0).turns(3);
    sides.race_whole_job(row, "query", "--all -k 10");
}

/// The queries whose times the release's own manual gives.
pub fn queries(bench: &Bench) {
    let fingerprints = &bench.ten_million().fingerprints;
    let close = near(fingerprints, MILLION, 3);
    let fresh = uniform::<u64>(10_000, 4);
    let sides = Sides::loaded(bench, fingerprints);

    let race_short = |work, start, count: usize| {
        sides.race_job(no_slower(work).turns(41), Task::Within(3), start, &close[..count]);
    };
    race_short("Open and answer one query, 10M", Start::Closed, 1);
    race_short("Radius 3, 10M, the first 10,000 after a plain open", Start::Closed, 10_000);
    race_short("Radius 3, 10M, in 32 MiB and without a map", Start::Unmapped, 20_000);

    let race = |work, task, queries: &[u64]| {
        sides.race_job(no_slower(work), task, Start::Preloaded, queries);
    };
    race("Radius 3, 10M", Task::Within(3), &close[..200_000]);
    race("Radius 3, 10M, a batch of 1M", Task::WithinBatch(3), &close);
    race("Radius 7, 10M", Task::Within(7), &close[..20_000]);
    race("10 nearest, 10M", Task::Nearest, &fresh[..1000]);
    race("10 nearest, 10M, a batch of 10,000", Task::NearestBatch, &fresh);

    if let Some(real) = real_fingerprints() {
        let sides = Sides::loaded(bench, &real);
        let row = no_slower("Radius 3, real data").turns(41);
        sides.race_job(row, Task::Within(3), Start::Preloaded, &near(&real, 100_000, 3));
        let row = no_slower("10 nearest, real data").turns(41);
        sides.race_job(row, Task::Nearest, Start::Preloaded, &near(&real, 2000, 0));
    }

    let wide = uniform::<[u8; 32]>(MILLION, 5);
    let sides = Sides::loaded(bench, &wide);
    let row = no_slower("256 bits, radius 31, 1M");
    sides.race_job(row, Task::Within(31), Start::Preloaded, &near(&wide, 10_000, 3));
}

pub fn scans(bench: &Bench) {
    scan::<32>(bench, "1M of 256 bits", &uniform(MILLION + 4000, 5), 1.4);
    scan::<96>(bench, "1M of 768 bits", &uniform(MILLION + 4000, 5), 1.4);
    scan::<128>(bench, "1M of 1024 bits", &uniform(MILLION + 4000, 5), 1.2);
    if let Some(embeddings) = real_embeddings() {
        scan(bench, "the real embeddings", &embeddings, 1.4);
    }
}

/// The first 4,000 fingerprints ask the others.
fn scan<const BYTES: usize>(bench: &Bench, name: &str, all: &[[u8; BYTES]], avx512_target: f64) {
    let (queries, stored) = all.split_at(4000);
    let turns = if stored.len() < MILLION { 21 } else { 5 };
    let mut sides = Sides::loaded(bench, stored);
    for kernel in Kernel::available() {
        let target = match kernel.to_string().as_str() {
            "avx512" => avx512_target,
            "avx2" => 2.0,
            _ => continue,
        };
        sides.kernel = kernel;
        let row = faster(&format!("10 nearest, {name}, a batch of 4,000, {kernel}"), target);
        sides.race_job(row.turns(turns), Task::NearestBatch, Start::Closed, queries);
    }
}

pub fn writes(bench: &Bench) {
    let stored = &bench.ten_million().raw;
    let sides = Sides::new(bench);
    let row = faster("Durable load of 10M, all cores", 1.3).turns(11);
    sides.race_commands(row, |side| side.run_afresh("load {} {}", stored), |run| run.seconds);

    let added = uniform::<u64>(3200, 12);
    let row = no_slower("One durable insert, 10M");
    sides.race_job(row, Task::Insert, Start::Unprepared, &added[..300]);
    let row = no_slower("One durable insert, 10M, from 16 threads");
    sides.race_job(row, Task::InsertFrom16Threads, Start::Unprepared, &added);

    let sides = Sides::loaded(bench, &large::fingerprints());
    let work = "Opening 100M for writing";
    let row = Row::time(work, BESIDE).turns(11);
    let turns = sides.race_job(row, Task::OpenForWriting, Start::Unprepared, &[0u64]);
    let more = median(turns.iter().map(|turn| 1e3 * (turn.ours - turn.theirs)));
    figure_at_most(&format!("{work}, beyond the release's time"), more, "ms", 5.0);
}

/// These rows are CPU times on one thread.
pub fn documents(bench: &Bench) {
    let sides = Sides::new(bench);
    let cpu_time = |run: &Outcome| {
        assert!(!run.printed.is_empty());
        run.cpu_seconds
    };

    let path = corpus(bench, "mixed", DOCUMENTS, mixed);
    sides.race_commands(
        no_slower("`dedup`, 200,000 documents").target(1.1),
        |side| command::run(&side.command, "dedup {} --audit - --threads 1", &[&path]),
        cpu_time,
    );

    // Every third line is the one before it and a word, so near that an estimate finds it too.
    let path = bare_records(bench, DOCUMENTS, |id| {
        let is_copy = usize::from(id % 3 == 2);
        json!(format!("{} {}", letter_words(id - is_copy, 30), letter_words(id, is_copy)))
    });
    sides.race_commands(
        no_slower("`filter --jaccard`, 200,000 lines, verified").target(2.0),
        |side| side.run_afresh("filter {} {} --jaccard 0.7 --threads 1", &path),
        cpu_time,
    );

    let Some(gsm8k) = gsm8k() else { return };
    let text = |id| json!(format!("{} {}", original(id), planted(&gsm8k.questions, id)));
    let path = bare_records(bench, DOCUMENTS, text);
    let references = bench.file("gsm8k.jsonl", gsm8k.json_lines.as_bytes());
    let arguments = "overlap {} --against {} --against-field question --threads 1";
    sides.race_commands(
        no_slower("`overlap`, 200,000 documents against GSM8K's questions").target(1.2),
        |side| command::run(&side.command, arguments, &[&path, &references]),
        cpu_time,
    );
}
