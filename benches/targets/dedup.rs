//! `dedup` beside the MinHash scripts that a user would write, and beside itself.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use hamdex::Options;
use hamdex::dedup::Dedup;
use hamdex::documents::{Cleaner, DocumentOptions};

use crate::data::{Bench, MILLION, articles};
use crate::peer::Peer;
use crate::process::{cpu_seconds, in_child, peak_mib};
use crate::proof::{Sets, edited, records, skewed};
use crate::real_pages::pages;
use crate::report::{ROUNDS, Target, figure, race, row, timed};

pub const CHILD: &str = "dedup-child";

pub fn corpus(bench: &Bench, count: usize, mut text: impl FnMut(usize) -> String) -> PathBuf {
    let path = bench.fresh(&format!("{count}.jsonl"));
    let mut out = BufWriter::new(File::create(&path).unwrap());
    (0..count).for_each(|id| writeln!(out, r#"{{"id": {id}, "text": "{}"}}"#, text(id)).unwrap());
    out.into_inner().unwrap().sync_all().unwrap();
    path
}

pub fn original(id: usize) -> String {
    let mut rng = Rng::with_seed(id as u64);
    let words = rng.usize(200..400);
    skewed(&mut rng, words).join(" ")
}

/// Every third is a copy of an earlier one, with up to a tenth of it edited.
pub fn mixed(id: usize) -> String {
    let mut rng = Rng::with_seed(!(id as u64));
    let (source, share) = (original(rng.usize(..=id / 3) * 3), rng.f64() / 10.0);
    if id % 3 == 2 { edited(&mut rng, &source, id / 3, share) } else { original(id) }
}

pub fn removed(path: &Path, options: &Options) -> Vec<usize> {
    let report =
        Cleaner::new([path], &DocumentOptions::default()).dedup(&Dedup::new().options(options));
    report.unwrap().decisions.removed().collect()
}

pub fn beside_the_scripts(bench: &Bench) {
    let path = corpus(bench, 200_000, mixed);
    let copies = Vec::from_iter((2..200_000).step_by(3));
    let time = |threads| {
        let (before, options) = (cpu_seconds(), Options::new().threads(threads));
        let (seconds, found) = timed(|| removed(&path, &options));
        assert!(found == copies);
        (seconds, cpu_seconds() - before)
    };
    for (job, target, rounds) in
        [("rensa_script", Target::Faster(5.0), ROUNDS), ("datasketch_script", Target::Open, 1)]
    {
        let mut peer = Peer::start("minhash", job, &[&path]);
        let rounds = Vec::from_iter((0..rounds).map(|_| (time(0).1, peer.run())));
        row("`dedup`, 200,000 documents, CPU time on all cores", &peer.name, target, &rounds);
        // They miss some of the copies.
        assert!(peer.answers[0].len() > 55_000 && peer.answers[0].iter().all(|id| id % 3 == 2));
    }
    race(
        "`dedup`, 200,000 documents, two threads",
        "One thread",
        Target::Faster(1.6),
        || time(2).0,
        || time(1).0,
    );
}

fn filling(id: usize) -> String {
    [(u64::MAX, 215), (id as u64, 85)]
        .map(|(seed, words)| skewed(&mut Rng::with_seed(seed), words).join(" "))
        .join(" ")
}

pub fn template_beside_distinct(bench: &Bench) {
    let time = |name, text: fn(usize) -> String| {
        let path = bench.fresh(name);
        std::fs::rename(corpus(bench, 200_000, text), &path).unwrap();
        move || {
            let (seconds, found) = timed(|| removed(&path, &Options::new().threads(2)));
            assert!(found.is_empty());
            seconds
        }
    };
    let work = "`dedup`, 200,000 fillings of one template, two threads";
    race(
        work,
        "As many distinct documents",
        Target::AtMost(6.0),
        time("fillings.jsonl", filling),
        time("distinct.jsonl", original),
    );
}

pub fn beside_itself(bench: &Bench) {
    let text = original(0);
    let near_copy = |id| edited(&mut Rng::with_seed(id as u64), &text, id, 0.1);
    let kinds = [
        ("distinct documents", &original as &dyn Fn(usize) -> String, false),
        ("near-copies of one text", &near_copy, true),
        ("fillings of one template", &filling, false),
    ];
    for (name, text, are_copies) in kinds {
        let time = |count: usize| {
            let path = corpus(bench, count, text);
            move || {
                let (seconds, found) = timed(|| removed(&path, &Options::new()));
                assert!(if are_copies { found.len() > count * 99 / 100 } else { found.is_empty() });
                seconds
            }
        };
        race(
            &format!("`dedup`, 200,000 {name}"),
            "20,000",
            Target::AtMost(15.0),
            time(200_000),
            time(20_000),
        );
    }

    let (path, mut peak) = (corpus(bench, MILLION, mixed), 0f64);
    let run = |mib| -> (f64, f64, usize) { in_child(&[&CHILD, &path, &format!("{mib}")]) };
    let round = |_| {
        let (small, large) = (run(256), run(4096));
        assert_eq!([small.2, large.2], [MILLION / 3; 2]);
        peak = peak.max(small.1);
        (small.0, large.0)
    };
    let rounds = Vec::from_iter((0..3).map(round));
    row("`dedup`, 1M documents in 256 MiB", "In 4 GiB", Target::AtMost(2.0), &rounds);
    figure("Peak memory of those runs", peak, "MiB", Some(448.0));
}

/// Prints the seconds, the peak memory and the number of removals.
pub fn child(words: &[String]) {
    let options = Options::new().memory(words[1].parse::<usize>().unwrap() << 20);
    let (seconds, found) = timed(|| removed(words[0].as_ref(), &options));
    println!("[{seconds}, {}, {}]", peak_mib(), found.len());
}

/// For `docs/thresholds.md`.
pub fn wrong_removals_and_recall(bench: &Bench) {
    let with_copies = articles().map(|mut texts| {
        let mut rng = Rng::with_seed(35);
        for copy in 0..3000 {
            let share = rng.f64() * 0.4;
            texts.push(edited(&mut rng, &texts[copy % 1000], copy, share));
        }
        texts
    });
    println!(
        "\n| Corpus | Method | Removed | No kept match at 0.7 | None at 0.5 | Recall |\n|---|---|---|---|---|---|"
    );
    for (name, texts) in [
        ("`core/arch`", pages("core/arch")),
        ("The book", pages("book")),
        ("Articles", with_copies),
    ] {
        // So that the scripts' `split` finds the same words.
        let spaced = |text: &String| text.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
        let Some(texts) = texts.map(|texts| Vec::from_iter(texts.iter().map(spaced))) else {
            continue;
        };
        let path = bench.file("accuracy.jsonl", records(&texts).as_bytes());
        let name = format!("{name}, {}", texts.len());
        let strict = || Sets::new(&texts);
        judge(&name, "hamdex", strict(), &removed(&path, &Options::new()));
        let cleaner = Cleaner::new([&path], &DocumentOptions::default());
        let loosely = cleaner.dedup(&Dedup::new().loose(true)).unwrap().decisions;
        judge("", "hamdex, `--loose`", strict().loose(), &Vec::from_iter(loosely.removed()));
        let groups = cleaner.cluster(
            Default::default(),
            hamdex::Width::new(128).unwrap(),
            23,
            &Options::new(),
        );
        judge(
            "",
            "hamdex, `--similarity 0.94`",
            strict().loose(),
            &Vec::from_iter(groups.unwrap().decisions.removed()),
        );
        for job in ["rensa_script", "datasketch_script"] {
            let mut peer = Peer::start("minhash", job, &[&path]);
            peer.run();
            judge(
                "",
                &peer.name,
                strict().loose(),
                &Vec::from_iter(peer.answers[0].iter().map(|&id| id as usize)),
            );
        }
    }
    println!();
    crate::report::start();
}

fn judge(corpus: &str, method: &str, mut sets: Sets, removed: &[usize]) {
    let mut missed = 0;
    let best = |sets: &Sets, text| sets.to_kept(text).into_iter().fold(0.0, f64::max);
    for kept in (0..sets.len()).filter(|text| removed.binary_search(text).is_err()) {
        missed += usize::from(sets.has_match(kept, &sets.to_kept(kept), 0.7)[1]);
        sets.keep(kept);
    }
    let matches = Vec::from_iter(removed.iter().map(|&text| best(&sets, text)));
    let [below, far] = [0.7, 0.5].map(|least| matches.iter().filter(|&&best| best < least).count());
    let recall = 100.0 * removed.len() as f64 / (removed.len() + missed) as f64;
    println!("| {corpus} | {method} | {} | {below} | {far} | {recall:.1}% |", removed.len());
}
