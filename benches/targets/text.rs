//! Fingerprinting text and finding passages in it, beside other libraries and a script.

use std::hint::black_box;

use gaoya::simhash::{SimHash, SimSipHasher64};
use hamdex::overlap::{Overlap, Passage};
use hamdex::text::Recipe;

use crate::bench::Bench;
use crate::corpora::{DOCUMENTS, cleaner, corpus, original, planted};
use crate::data::{articles, gsm8k};
use crate::peer::{Need, Peer};
use crate::process::cpu_seconds;
use crate::proof::records;
use crate::report::{Row, seconds};

pub fn run(bench: &Bench) {
    if let Some(articles) = articles() {
        word_pairs_beside_gaoya(&articles);
        pypi_recipe_beside_the_package(bench, &articles);
    }
    if let Some(gsm8k) = gsm8k() {
        overlap_beside_a_script(bench, &gsm8k.questions);
    }
}

fn megabytes(texts: &[String]) -> f64 {
    texts.iter().map(String::len).sum::<usize>() as f64 / 1e6
}

/// The seconds that `fingerprint` takes for a megabyte.
fn per_megabyte(texts: &[String], fingerprint: impl Fn(&str) -> u64) -> f64 {
    let fingerprint_all = || {
        for text in texts {
            black_box(fingerprint(text));
        }
    };
    seconds(fingerprint_all) / megabytes(texts)
}

/// Whether a small edit leaves nearly every text near to where it was.
fn is_robust(texts: &[String], fingerprint: impl Fn(&str) -> u64) -> bool {
    let moved = |text: &str| (fingerprint(text) ^ fingerprint(&format!("{text} end"))).count_ones();
    texts.iter().filter(|text| moved(text) < 10).count() > texts.len() * 99 / 100
}

fn word_pairs_beside_gaoya(articles: &[String]) {
    let simhash = SimHash::<SimSipHasher64, u64, 64>::new(SimSipHasher64::new(1, 2));
    // The peer does less: it neither folds case nor pairs words.
    let theirs = |text: &str| simhash.create_signature(gaoya::text::whitespace_split(text));
    let ours = |text: &str| Recipe::WordPairs.fingerprint(text).unwrap().unwrap();
    // The hashes differ, so the answers compare only by what they are for.
    assert!(is_robust(articles, ours) && is_robust(articles, theirs));

    let texts = [articles; 10].concat();
    Row::speed("Fingerprinting 1 MB of English, `word-pairs`", "`gaoya`, words")
        .race(|| per_megabyte(&texts, ours), || per_megabyte(&texts, theirs));
}

fn pypi_recipe_beside_the_package(bench: &Bench, texts: &[String]) {
    let lines = bench.file("texts.txt", texts.join("\n").as_bytes());
    let mut peer = Peer::start(Need::Simhash, "fingerprint_lines", &[&lines]);
    let ours = |text: &str| Recipe::PypiSimhash.fingerprint(text).unwrap().unwrap();
    Row::speed("Fingerprinting 1 MB of English, `pypi-simhash`", &peer.name)
        .race(|| per_megabyte(texts, ours), || peer.run() / megabytes(texts));
    assert!(Vec::from_iter(texts.iter().map(|text| ours(text))) == peer.answers.concat());
}

fn overlap_beside_a_script(bench: &Bench, questions: &[String]) {
    let text = |id| format!("{} {} end", original(id), planted(questions, id));
    let path = corpus(bench, "planted", DOCUMENTS, text);
    let references = bench.file("questions.jsonl", records(questions).as_bytes());
    let expected = Vec::from_iter((0..DOCUMENTS).step_by(200));

    let find = || {
        let mut matched = Vec::new();
        let note = |_: &_, _: &_, passage: &Passage| {
            matched.push(passage.text);
            Ok(())
        };
        cleaner(&path).against(&references).overlap(&Overlap::new(), note).unwrap();
        matched.dedup();
        assert!(matched == expected);
    };
    let mut peer = Peer::start(Need::Minhash, "ngram_script", &[&path, &references]);
    let work = "`overlap`, 200,000 documents against GSM8K's 1,319 questions, CPU time";
    Row::speed(work, &peer.name).turns(3).race(|| cpu_seconds(find), || peer.run());
    assert!(peer.documents() == expected);
}
