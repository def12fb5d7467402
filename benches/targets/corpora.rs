//! Generated documents, and files of them in JSON Lines.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use hamdex::dedup::Dedup;
use hamdex::documents::{Cleaner, DocumentOptions};
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::proof::{edited, skewed};

/// The size of most corpora.
pub const DOCUMENTS: usize = 200_000;

fn write_lines(path: PathBuf, lines: impl Iterator<Item = String>) -> PathBuf {
    let mut file = BufWriter::new(File::create(&path).unwrap());
    for line in lines {
        writeln!(file, "{line}").unwrap();
    }
    file.into_inner().unwrap().sync_all().unwrap();
    path
}

/// A file of records that have an id and a text.
pub fn corpus(
    bench: &Bench,
    name: &str,
    count: usize,
    mut text: impl FnMut(usize) -> String,
) -> PathBuf {
    let line = |id| format!(r#"{{"id": {id}, "text": {}}}"#, json!(text(id)));
    write_lines(bench.fresh(&format!("{name}-{count}.jsonl")), (0..count).map(line))
}

/// A file of records without an id, whose field `text` may be any JSON.
pub fn bare_records(bench: &Bench, count: usize, text: impl Fn(usize) -> Value) -> PathBuf {
    let line = |id| json!({"text": text(id)}).to_string();
    write_lines(bench.fresh(&format!("records-{count}.jsonl")), (0..count).map(line))
}

/// A text of 200 to 400 words that is like no other.
pub fn original(id: usize) -> String {
    let mut rng = Rng::with_seed(id as u64);
    let words = rng.usize(200..400);
    skewed(&mut rng, words).join(" ")
}

/// Every third text is a copy of an earlier one, with up to a tenth of it edited.
pub fn mixed(id: usize) -> String {
    if id % 3 != 2 {
        return original(id);
    }
    let mut rng = Rng::with_seed(!(id as u64));
    let source = original(rng.usize(..=id / 3) * 3);
    let share = rng.f64() / 10.0;
    edited(&mut rng, &source, id / 3, share)
}

/// The ids of the copies among so many [`mixed`] texts.
pub fn copies(count: usize) -> Vec<usize> {
    (2..count).step_by(3).collect()
}

/// Words without digits, which in a short text would have to be the same in a duplicate.
pub fn letter_words(seed: usize, count: usize) -> String {
    let as_letter = |character: char| match character.to_digit(10) {
        Some(digit) => char::from(b'a' + digit as u8),
        None => character,
    };
    skewed(&mut Rng::with_seed(seed as u64), count).join(" ").chars().map(as_letter).collect()
}

/// The question that a document holds: every 200th has one.
pub fn planted(questions: &[String], id: usize) -> &str {
    if id.is_multiple_of(200) { &questions[id / 200] } else { "" }
}

pub fn cleaner(path: &Path) -> Cleaner {
    Cleaner::new([path], &DocumentOptions::default())
}

/// The positions of the documents that `dedup` removes.
pub fn removed(cleaner: &Cleaner, dedup: &Dedup) -> Vec<usize> {
    cleaner.dedup(dedup).unwrap().decisions.removed().collect()
}
