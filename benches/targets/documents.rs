//! `dedup` with a memory and by other units, and `overlap`.

use std::path::Path;

use fastrand::Rng;
use hamdex::Options;
use hamdex::dedup::Dedup;
use hamdex::documents::{Cleaner, DocumentOptions};
use hamdex::overlap::{Overlap, Passage};
use hamdex::text::By;

use crate::data::{Bench, MILLION, shared};
use crate::dedup::{corpus, mixed, original};
use crate::loading::allocated_bytes;
use crate::peer::Peer;
use crate::process::{cpu_seconds, in_child, own_mib, watched};
use crate::proof::{edited, records, skewed};
use crate::report::{Target, figure, race, row, timed};

pub const CHILD: &str = "seen-child";

fn cleaner(path: &Path) -> Cleaner {
    Cleaner::new([path], &DocumentOptions::default())
}

/// Remembers a batch in 256 MiB, and prints the seconds and the peak of its own memory.
pub fn child(words: &[String]) {
    let dedup =
        Dedup::new().seen(&words[1]).batch(&words[2]).options(&Options::new().memory(256 << 20));
    let (peak, (seconds, _)) =
        watched(own_mib, || timed(|| cleaner(words[0].as_ref()).dedup(&dedup).unwrap()));
    println!("[{seconds}, {peak}]");
}

pub fn seen_beside_against(bench: &Bench) {
    let (index, mut text_bytes) = (bench.fresh("seen.hdx"), 0);
    let old = corpus(bench, MILLION, |id| {
        Some(original(id)).inspect(|own| text_bytes += own.len()).unwrap()
    });
    let (seconds, peak): (f64, f64) = in_child(&[&CHILD, &old, &index, &"old"]);
    figure("`dedup --batch` of 1M documents, in 256 MiB", seconds, "s", None);
    figure("Its own peak memory", peak, "MiB", Some(448.0));
    figure(
        "Its index, less the texts in UTF-8",
        (allocated_bytes(&index) - text_bytes as f64) / 1e6,
        "bytes a document",
        Some(512.0),
    );
    figure("Its index in all", allocated_bytes(&index) / 1e6, "bytes a document", None);

    let new = corpus(bench, 20_000, |id| match id % 3 {
        2 => edited(&mut Rng::with_seed(id as u64), &original(50 * id), id / 3, 0.05),
        _ => original(MILLION + id),
    });
    let time = |cleaner: Cleaner, dedup: Dedup| {
        let (seconds, report) = timed(|| cleaner.dedup(&dedup).unwrap());
        assert!(report.decisions.removed().eq((2..20_000).step_by(3)));
        seconds
    };
    let round = |_| {
        crate::job::read_through(&index);
        (
            time(cleaner(&new), Dedup::new().seen(&index)),
            time(cleaner(&new).against(&old), Dedup::new()),
        )
    };
    let work = "`dedup --seen`, 20,000 documents against 1M";
    row(work, "`--against` those texts", Target::Faster(10.0), &Vec::from_iter((0..3).map(round)));
    [old, index].iter().for_each(|path| std::fs::remove_file(path).unwrap());
}

pub fn units_beside_words(bench: &Bench) {
    let path = corpus(bench, 100_000, mixed);
    let time = |by| {
        let (seconds, report) = timed(|| cleaner(&path).dedup(&Dedup::new().by(by)).unwrap());
        let mut removed = report.decisions.removed();
        assert!(if by == By::Exact {
            removed.all(|id| id % 3 == 2)
        } else {
            removed.eq((2..100_000).step_by(3))
        });
        seconds
    };
    for (by, most) in [(By::Symbols, 1.5), (By::Characters, 6.0), (By::Exact, 0.5)] {
        race(
            &format!("`dedup --by {by}`, 100,000 documents"),
            "`--by words`",
            Target::AtMost(most),
            || time(by),
            || time(By::Words),
        );
    }
}

pub fn overlap_beside_a_script(bench: &Bench) {
    let Some(packed) = shared("gsm8k/test.jsonl.gz") else { return };
    let lines = std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap();
    let question = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["question"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let mut questions = Vec::from_iter(lines.lines().map(question));
    let plant = |id: usize| {
        let planted = if id.is_multiple_of(200) { &*questions[id / 200] } else { "" };
        serde_json::to_string(&format!("{} {planted} end", original(id)))
            .unwrap()
            .trim_matches('"')
            .to_owned()
    };
    let (path, few) =
        (corpus(bench, 200_000, plant), bench.file("few.jsonl", records(&questions).as_bytes()));
    let mut rng = Rng::with_seed(u64::MAX);
    questions.resize_with(100_000, || skewed(&mut rng, 46).join(" "));
    let many = bench.file("many.jsonl", records(&questions).as_bytes());
    let time = |references: &Path| {
        let (before, mut matched) = (cpu_seconds(), Vec::new());
        let note = |_: &_, _: &_, own: &Passage| {
            matched.push(own.text);
            Ok(())
        };
        let seconds =
            timed(|| cleaner(&path).against(references).overlap(&Overlap::new(), note).unwrap()).0;
        matched.dedup();
        assert!(matched.into_iter().eq((0..200_000).step_by(200)));
        (seconds, cpu_seconds() - before)
    };
    let mut peer = Peer::start("minhash", "ngram_script", &[&path, &few]);
    let rounds = Vec::from_iter((0..3).map(|_| (time(&few).1, peer.run())));
    row(
        "`overlap`, 200,000 documents against GSM8K's 1,319 questions, CPU time",
        &peer.name,
        Target::Faster(5.0),
        &rounds,
    );
    assert!(peer.answers[0].iter().copied().eq((0..200_000).step_by(200)));
    race(
        "`overlap`, the same against 100,000 references",
        "Against those 1,319",
        Target::AtMost(3.0),
        || time(&many).0,
        || time(&few).0,
    );
}

/// A tenth of the input must take about a tenth of the time, for the inputs that could make it quadratic.
pub fn overlap_beside_itself(_: &Bench) {
    let words = |seed: usize, count| skewed(&mut Rng::with_seed(seed as u64), count).join(" ");
    let long = |size: usize| {
        (vec![format!("{} {}", words(0, 2200 * size), words(1, 40))], vec![words(1, 40)])
    };
    let repeated = |size: usize| {
        (
            vec!["a b c d e f g h i ".repeat(100 * size)],
            Vec::from_iter((0..3).map(|at| format!("a b c d e f g h i a b c d x{at}"))),
        )
    };
    let alike = |size: usize| {
        let texts = Vec::from_iter(
            (1..=10 * size).map(|seed| format!("{} {}", words(0, 100), words(seed, 20))),
        );
        (texts.clone(), texts)
    };
    let kinds: [(_, &dyn Fn(usize) -> _); 3] = [
        ("one document of 100 MiB", &long),
        ("an n-gram repeated a million times", &repeated),
        ("100,000 references that begin alike", &alike),
    ];
    for (name, make) in kinds {
        let time = |size| {
            let (texts, references): (Vec<String>, Vec<String>) = make(size);
            move || {
                let (seconds, found) =
                    timed(|| Overlap::new().against(&references).unwrap().search(&texts).unwrap());
                assert_eq!(
                    (found.counts.matched, found.counts.found),
                    (texts.len(), references.len())
                );
                seconds
            }
        };
        let (large, small) = (time(10_000), time(1000));
        row(
            &format!("`overlap`, {name}"),
            "A tenth of that",
            Target::AtMost(15.0),
            &Vec::from_iter((0..3).map(|_| (large(), small()))),
        );
    }
}
