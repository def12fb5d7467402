//! The rows that take too long for the default run: 100M entries, 1M documents, and crowds.

use std::path::Path;

use fastrand::Rng;
use hamdex::dedup::Dedup;
use hamdex::documents::Cleaner;
use hamdex::{Hit, Index, Options, Snapshot};
use serde_json::{Value, json};

use crate::bench::{Bench, GIB, MIB, preloaded};
use crate::command::{self, HAMDEX};
use crate::corpora::{
    DOCUMENTS, bare_records, cleaner, copies, corpus, letter_words, mixed, original, removed,
};
use crate::data::{MILLION, near, uniform};
use crate::job::read_through;
use crate::process::allocated_bytes;
use crate::proof::edited;
use crate::report::{Row, each, figure, timed};
use crate::writers::growth_under_a_snapshot;

/// A hundred million uniform fingerprints.
pub fn fingerprints() -> Vec<u64> {
    let mut rng = Rng::with_seed(10);
    (0..100 * MILLION).map(|_| rng.u64(..)).collect()
}

pub fn hundred_million(bench: &Bench) {
    let stored = fingerprints();
    let path = bench.fresh("100m.hdx");
    let index = Index::<u64>::create_with(&path, &Options::new().memory(256 * MIB)).unwrap();
    index.bulk_load((0..).zip(stored.iter().copied())).unwrap();
    drop(index);
    figure("Disk, 100M, allocated", allocated_bytes(&path) / 1e8, "bytes an entry");

    let large = preloaded(bench.open_in(&path, 8 * GIB));
    let queries = near(&stored, 200_000, 3);
    for &query in queries[..15].iter().chain(&uniform(5, 4)) {
        check_by_brute_force(&large, &stored, query);
    }

    let small = preloaded(bench.open(&bench.ten_million().index));
    let small_queries = near(&bench.ten_million().fingerprints, 200_000, 3);
    let time = |snapshot: &Snapshot<u64>, queries: &[u64]| {
        each(queries, |query| snapshot.within(query, 3).unwrap())
    };
    Row::time("Radius 3, 100M, warm", "10M")
        .race(|| time(&large, &queries), || time(&small, &small_queries));
    drop(large);
    growth_under_a_snapshot(&path, "100M");
    std::fs::remove_file(path).unwrap();
}

fn check_by_brute_force(snapshot: &Snapshot<u64>, stored: &[u64], query: u64) {
    let all = stored.iter().zip(0u64..).map(|(value, id)| ((value ^ query).count_ones(), id));
    let mut close = Vec::from_iter(all.filter(|&(distance, _)| distance <= 16));
    close.sort_unstable();
    let within_3 = close.partition_point(|&(distance, _)| distance <= 3);

    let ranked = |hits: Vec<Hit>| Vec::from_iter(hits.iter().map(|hit| (hit.distance, hit.id)));
    assert_eq!(ranked(snapshot.nearest(query, 10).unwrap()), close[..10]);
    assert_eq!(ranked(snapshot.within(query, 3).unwrap()), close[..within_3]);
}

pub fn million_documents(bench: &Bench) {
    dedup_in_little_memory(bench);
    seen_beside_against(bench);
}

fn in_memory(bytes: usize) -> Dedup {
    Dedup::new().options(&Options::new().memory(bytes))
}

/// The seconds that `dedup` takes for so many documents, of which every third is a copy.
fn time_dedup(cleaner: &Cleaner, dedup: &Dedup, count: usize) -> f64 {
    let (seconds, found) = timed(|| removed(cleaner, dedup));
    assert!(found == copies(count));
    seconds
}

fn dedup_in_little_memory(bench: &Bench) {
    let path = corpus(bench, "mixed", MILLION, mixed);
    let time = |memory| time_dedup(&cleaner(&path), &in_memory(memory), MILLION);
    let row = Row::time("`dedup`, 1M documents in 256 MiB", "In 4 GiB");
    row.turns(3).race(|| time(256 * MIB), || time(4 * GIB));
    std::fs::remove_file(path).unwrap();
}

fn seen_beside_against(bench: &Bench) {
    let mut text_bytes = 0;
    let old = corpus(bench, "old", MILLION, |id| {
        let text = original(id);
        text_bytes += text.len();
        text
    });
    let index = bench.fresh("seen.hdx");
    cleaner(&old).dedup(&in_memory(256 * MIB).seen(&index).batch("old")).unwrap();
    let beyond_texts = (allocated_bytes(&index) - text_bytes as f64) / MILLION as f64;
    figure("The index of `--seen`, less the texts in UTF-8", beyond_texts, "bytes a document");

    let new = corpus(bench, "new", 20_000, |id| match id % 3 {
        2 => edited(&mut Rng::with_seed(id as u64), &original(50 * id), id / 3, 0.05),
        _ => original(MILLION + id),
    });
    let by_index = || {
        read_through(&index);
        time_dedup(&cleaner(&new), &Dedup::new().seen(&index), 20_000)
    };
    let by_texts = || time_dedup(&cleaner(&new).against(&old), &Dedup::new(), 20_000);
    let row = Row::speed("`dedup --seen`, 20,000 documents against 1M", "`--against` those texts");
    row.turns(3).race(by_index, by_texts);
    std::fs::remove_file(old).unwrap();
    std::fs::remove_file(index).unwrap();
}

/// Records that share most of their text. Every tenth is a near copy of the one before it.
pub fn crowds(bench: &Bench) {
    let is_copy = |id: usize| id % 10 == 9;
    let source = |id: usize| if is_copy(id) { id - 1 } else { id };

    let prompt = letter_words(usize::MAX, 500);
    race_a_tenth(bench, "chats with one system prompt", |id| {
        let answer = letter_words(DOCUMENTS + source(id), 60);
        let cut = if is_copy(id) { 0.05 } else { 0.0 };
        json!([
            {"role": "system", "content": prompt},
            {"role": "user", "content": letter_words(source(id), 20)},
            {"role": "assistant", "content": edited(&mut Rng::with_seed(0), &answer, 2, cut)},
        ])
    });

    let template = letter_words(usize::MAX, 40);
    race_a_tenth(bench, "short fillings of one template", |id| {
        json!(format!("{template} {} {}", source(id), letter_words(id, is_copy(id).into())))
    });
}

/// The command's CPU time on one thread. It must remove the copies and nothing else.
fn race_a_tenth(bench: &Bench, name: &str, text: impl Fn(usize) -> Value) {
    let time = |path: &Path, count: usize| {
        let outcome = command::run(HAMDEX, "dedup {} --audit - --threads 1", &[path]);
        let first_cells = outcome.printed.lines().map(|line| line.split('\t').next().unwrap());
        assert!(first_cells.map(|id| id.parse::<usize>().unwrap()).eq((9..count).step_by(10)));
        outcome.cpu_seconds
    };
    let all = bare_records(bench, DOCUMENTS, &text);
    let tenth = bare_records(bench, DOCUMENTS / 10, &text);
    let row = Row::time(&format!("`dedup`, 200,000 {name}"), "20,000").target(15.0);
    row.race(|| time(&all, DOCUMENTS), || time(&tenth, DOCUMENTS / 10));
}
