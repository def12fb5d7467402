//! `dedup` beside the MinHash scripts that a user would write, and beside itself.

use std::path::Path;

use fastrand::Rng;
use hamdex::Options;
use hamdex::dedup::Dedup;
use hamdex::text::By;

use crate::bench::Bench;
use crate::corpora::{DOCUMENTS, cleaner, copies, corpus, mixed, original, removed};
use crate::peer::{Need, Peer};
use crate::process::cpu_seconds;
use crate::proof::skewed;
use crate::report::{Row, timed};

pub fn run(bench: &Bench) {
    beside_the_scripts(bench);
    characters_beside_words(bench);
    template_beside_distinct(bench);
}

fn on_threads(threads: usize) -> Dedup {
    Dedup::new().options(&Options::new().threads(threads))
}

/// The seconds that `dedup` takes to remove exactly the expected documents.
fn time(path: &Path, dedup: &Dedup, expected: &[usize]) -> f64 {
    let (seconds, found) = timed(|| removed(&cleaner(path), dedup));
    assert!(found == expected);
    seconds
}

fn beside_the_scripts(bench: &Bench) {
    let path = corpus(bench, "mixed", DOCUMENTS, mixed);
    let expected = copies(DOCUMENTS);
    let ours = |threads| time(&path, &on_threads(threads), &expected);

    // The script reads the first `count` documents, and its time is scaled to all.
    let race_script = |job, count: usize, turns| {
        let mut peer = Peer::start(Need::Minhash, job, &[&path, &count.to_string()]);
        let scale = (DOCUMENTS / count) as f64;
        let row = Row::speed("`dedup`, 200,000 documents, CPU time on all cores", &peer.name);
        row.turns(turns).race(|| cpu_seconds(|| ours(0)), || scale * peer.run());

        // The scripts miss some of the copies.
        let found = peer.documents();
        assert!(found.len() > count / 4 && found.iter().all(|id| id % 3 == 2));
    };
    race_script("rensa_script", DOCUMENTS, 3);
    race_script("datasketch_script", DOCUMENTS / 10, 1);

    let row = Row::speed("`dedup`, 200,000 documents, two threads", "One thread");
    row.turns(3).race(|| ours(2), || ours(1));
}

fn characters_beside_words(bench: &Bench) {
    let path = corpus(bench, "mixed", 100_000, mixed);
    let expected = copies(100_000);
    let by = |unit| time(&path, &Dedup::new().by(unit), &expected);
    let row = Row::time("`dedup --by characters`, 100,000 documents", "`--by words`");
    row.turns(3).race(|| by(By::Characters), || by(By::Words));
}

fn template_beside_distinct(bench: &Bench) {
    let words = |seed, count| skewed(&mut Rng::with_seed(seed), count).join(" ");
    let template = words(u64::MAX, 215);
    let filling = |id| format!("{template} {}", words(id as u64, 85));
    let fillings = corpus(bench, "fillings", DOCUMENTS, filling);
    let distinct = corpus(bench, "distinct", DOCUMENTS, original);

    let keep_all = |path| time(path, &on_threads(2), &[]);
    let work = "`dedup`, 200,000 fillings of one template, two threads";
    let row = Row::time(work, "As many distinct documents");
    row.turns(3).race(|| keep_all(&fillings), || keep_all(&distinct));
}
