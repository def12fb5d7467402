//! The commands that clean documents, beside those of the last release and beside a tenth of the input.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::data::{Bench, shared};
use crate::dedup::{corpus, mixed, original};
use crate::job::read_through;
use crate::peer::peers_folder;
use crate::process::children_cpu_seconds;
use crate::proof::{edited, skewed};
use crate::report::{Target, race, row};

const HAMDEX: &str = env!("CARGO_BIN_EXE_hamdex");
const DOCUMENTS: usize = 200_000;

/// The CPU time of a command on one thread, and what it prints.
fn run(program: &Path, command: &str, files: &[&Path]) -> (f64, Vec<u8>) {
    files.iter().filter(|file| file.exists()).for_each(read_through);
    let before = children_cpu_seconds();
    let mut files = files.iter();
    let word =
        |word| if word == "{}" { files.next().unwrap().as_os_str() } else { OsStr::new(word) };
    let output = Command::new(program)
        .args(command.split(' ').map(word))
        .args(["--threads", "1"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (children_cpu_seconds() - before, output.stdout)
}

/// Each `{}` stands for one of the files, which `files` makes anew for each run.
fn beside_the_release(work: &str, most: f64, command: &str, files: impl Fn() -> Vec<PathBuf>) {
    let programs = [PathBuf::from(HAMDEX), peers_folder().join("release/hamdex")];
    let round = |_| {
        let [ours, theirs] = programs.each_ref().map(|program| {
            run(program, command, &Vec::from_iter(files().iter().map(PathBuf::as_path)))
        });
        assert!(!ours.1.is_empty() && ours.1 == theirs.1);
        (ours.0, theirs.0)
    };
    row(work, "The last release", Target::AtMost(most), &Vec::from_iter((0..11).map(round)));
}

fn words(seed: usize, count: usize) -> String {
    let letter =
        |digit: char| digit.to_digit(10).map_or(digit, |digit| (b'a' + digit as u8).into());
    skewed(&mut Rng::with_seed(seed as u64), count).join(" ").chars().map(letter).collect()
}

fn records(bench: &Bench, count: usize, text: &dyn Fn(usize) -> Value) -> PathBuf {
    let path = bench.fresh(&format!("records-{count}.jsonl"));
    let mut out = BufWriter::new(File::create(&path).unwrap());
    (0..count).for_each(|id| writeln!(out, "{}", json!({"text": text(id)})).unwrap());
    path
}

pub fn commands_beside_the_release(bench: &Bench) {
    let path = corpus(bench, DOCUMENTS, mixed);
    beside_the_release("`dedup`, 200,000 documents", 1.1, "dedup {} --audit -", || {
        vec![path.clone()]
    });

    // Every third is a copy so near that an estimate finds it too.
    let line =
        |id: usize| json!(format!("{} {}", words(id - id % 3 / 2, 30), words(id, id % 3 / 2)));
    let path = records(bench, DOCUMENTS, &line);
    let files = || vec![bench.fresh("stream.hdx"), path.clone()];
    beside_the_release(
        "`filter --jaccard`, 200,000 lines, verified",
        2.0,
        "filter {} {} --jaccard 0.7",
        files,
    );

    let Some(packed) = shared("gsm8k/test.jsonl.gz") else { return };
    let lines = std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap();
    let questions = Vec::from_iter(
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["question"].take()),
    );
    let plant = |id: usize| {
        let planted = questions[id / 200].as_str().filter(|_| id.is_multiple_of(200));
        json!(format!("{} {}", original(id), planted.unwrap_or_default()))
    };
    let files = [records(bench, DOCUMENTS, &plant), bench.file("gsm8k.jsonl", lines.as_bytes())];
    let command = "overlap {} --against {} --against-field question";
    beside_the_release(
        "`overlap`, 200,000 documents against GSM8K's questions",
        1.2,
        command,
        || files.to_vec(),
    );
}

/// Every tenth record is a copy of the one before it, and must be all that is removed.
pub fn crowds_beside_a_tenth(bench: &Bench) {
    let source = |id: usize| id - id % 10 / 9;
    let (prompt, template) = (words(usize::MAX, 500), words(usize::MAX, 40));
    let chat = |id: usize| {
        let answer = edited(
            &mut Rng::with_seed(0),
            &words(DOCUMENTS + source(id), 60),
            2,
            (id % 10 / 9) as f64 / 20.0,
        );
        let turns = [("system", &prompt), ("user", &words(source(id), 20)), ("assistant", &answer)];
        json!(turns.map(|(role, content)| json!({"role": role, "content": content})))
    };
    let filling =
        |id: usize| json!(format!("{template} {} {}", source(id), words(id, id % 10 / 9)));
    let kinds: [(_, &dyn Fn(usize) -> Value); 2] =
        [("chats with one system prompt", &chat), ("short fillings of one template", &filling)];
    for (name, text) in kinds {
        let time = |count: usize| {
            let path = records(bench, count, text);
            move || {
                let (seconds, audit) = run(HAMDEX.as_ref(), "dedup {} --audit -", &[&path]);
                let removed = str::from_utf8(&audit)
                    .unwrap()
                    .lines()
                    .map(|line| line.split('\t').next().unwrap().parse());
                assert!(removed.eq((9..count).step_by(10).map(Ok::<usize, _>)));
                seconds
            }
        };
        race(
            &format!("`dedup`, 200,000 {name}"),
            "20,000",
            Target::AtMost(15.0),
            time(DOCUMENTS),
            time(DOCUMENTS / 10),
        );
    }
}
