//! `overlap` beside brute force.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use crate::support::proof::{records, units};
use crate::support::sandbox::{Sandbox, prose};

/// Spellings of one word, of which normalisation makes some longer and some shorter.
const SPELLINGS: [[&str; 3]; 3] =
    [["fine", "ﬁne", "FINE"], ["strasse", "Straße", "stra\u{ad}sse"], ["é", "e\u{301}", "É"]];

/// Each n-gram with its first character and the one after its last.
fn ngrams(text: &str, by: &str, ngram: usize) -> Vec<(String, usize, usize)> {
    // Stand-ins of the same length, which are letters to the plain splitter.
    let words = units(&text.replace('\u{ad}', "Q").replace('\u{301}', "X"), by);
    let normal = |word: &str| {
        let word = word.replace(['Q', 'q'], "").replace("eX", "é").replace("ex", "é");
        if by == "words" { word.replace('ﬁ', "fi").replace('ß', "ss") } else { word }
    };
    let join = |gram: &[(String, usize, usize)]| {
        (
            Vec::from_iter(gram.iter().map(|own| normal(&own.0))).join(" "),
            gram[0].1,
            gram[ngram - 1].2,
        )
    };
    words.windows(ngram).map(join).collect()
}

/// The lines that the command must print, and how many references are too short and too common.
fn brute_force(
    texts: &[String],
    references: &[String],
    by: &str,
    ngram: usize,
    least: f64,
) -> (String, [usize; 2]) {
    let set =
        |text: &String| BTreeSet::from_iter(ngrams(text, by, ngram).into_iter().map(|own| own.0));
    let (sets, mut sharing) =
        (Vec::from_iter(references.iter().map(set)), HashMap::<&String, usize>::new());
    BTreeSet::from_iter(&sets)
        .into_iter()
        .flatten()
        .for_each(|gram| *sharing.entry(gram).or_default() += 1);
    let counted = Vec::from_iter(
        sets.iter().map(|set| BTreeSet::from_iter(set.iter().filter(|own| sharing[own] <= 32))),
    );
    let mut lines = String::new();
    for (id, text) in texts.iter().enumerate() {
        let own = ngrams(text, by, ngram);
        for (reference, wanted) in counted.iter().enumerate().filter(|own| own.1.len() >= 4) {
            let hits = Vec::from_iter(own.iter().filter(|gram| wanted.contains(&gram.0)));
            let shared = BTreeSet::from_iter(hits.iter().map(|own| &own.0)).len();
            let coverage = shared as f64 / wanted.len() as f64;
            if coverage >= least && shared >= wanted.len().min(9) {
                let stretch = |first: usize| {
                    let mut inside = BTreeSet::new();
                    let last = hits[first..]
                        .iter()
                        .find(|own| inside.insert(&own.0) && inside.len() == shared)?;
                    Some((last.2 - hits[first].1, hits[first].1))
                };
                let (length, start) = (0..hits.len()).filter_map(stretch).min().unwrap();
                lines +=
                    &format!("{id}\t{reference}\t{coverage:.4}\t{start}\t{}\n", start + length);
            }
        }
    }
    let short = sets.iter().filter(|own| own.len() < 4).count();
    (lines, [short, counted.iter().filter(|own| own.len() < 4).count() - short])
}

fn random_text(rng: &mut Rng, vocabulary: usize, most: usize) -> String {
    let word = |rng: &mut Rng| match rng.usize(..vocabulary) {
        own @ 0..3 => SPELLINGS[own][rng.usize(..9).saturating_sub(6)].to_owned(),
        own => format!("w{own}"),
    };
    (0..rng.usize(..most))
        .map(|_| word(rng) + [" ", " ", " ", " ", ", ", "\n\n", "—", " 😀 "][rng.usize(..8)])
        .collect()
}

#[test]
fn equals_brute_force_in_every_field() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(61));
    let cases = [
        ("words", 5, 4, 0.5),
        ("words", 2, 30, 0.3),
        ("words", 1, 300, 0.5),
        ("symbols", 5, 5, 0.5),
        ("symbols", 3, 9, 1.0),
        ("words", 5, 1000, 0.7),
    ];
    for (by, ngram, vocabulary, coverage) in cases {
        let instructions = random_text(&mut rng, vocabulary, 6) + "w1 w2 w3 w4 w5 w6 w7 w8 ";
        let mut references = Vec::from_iter((0..150).map(|at| {
            let own = random_text(&mut rng, vocabulary, 3 + at / 3);
            if at % 3 == 0 { format!("{instructions}{own}") } else { own }
        }));
        // Copies count as one reference, and each of them is found.
        references.extend(vec![references[140].clone(); 35]);
        let piece = |rng: &mut Rng| match rng.u32(..3) {
            0 => random_text(rng, vocabulary, 40),
            cut => {
                let words =
                    Vec::from_iter(references[rng.usize(..references.len())].split_inclusive(' '));
                words[rng.usize(..=words.len()) * (cut as usize - 1) / 2..]
                    .concat()
                    .repeat(rng.usize(1..3))
            }
        };
        let texts = Vec::from_iter(
            (0..250).map(|_| String::from_iter((0..rng.usize(..5)).map(|_| piece(&mut rng)))),
        );
        sandbox.write("in.jsonl", records(&texts));
        sandbox.write("sought.jsonl", records(&references));
        let (expected, [short, common]) = brute_force(&texts, &references, by, ngram, coverage);
        assert!(
            expected.lines().count() > 100 && short > 0 && common > 0,
            "{by} {ngram}: {} {short} {common}",
            expected.lines().count()
        );
        for resources in ["", "--threads 1 --memory 1K", "--threads 5 -o out.jsonl"] {
            let command = format!(
                "overlap in.jsonl --against sought.jsonl --by {by} --ngram {ngram} --coverage {coverage} {resources}"
            );
            let outcome = sandbox
                .run(&command)
                .ok()
                .says(&format!("skipped {short} reference"))
                .says(&format!("skipped {common} reference"));
            assert_eq!(outcome.out, expected, "{command}");
        }
        let is_kept =
            |id: &usize| !expected.lines().any(|line| line.starts_with(&format!("{id}\t")));
        let all = records(&texts);
        assert!(
            sandbox.read("out.jsonl").lines().eq(all
                .lines()
                .enumerate()
                .filter(|own| is_kept(&own.0))
                .map(|own| own.1))
        );
    }
}

#[test]
fn the_summary_counts_and_an_unusable_reference_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("sought.txt", format!("{}\n{}\ntoo short\n", prose(1, 20), prose(2, 20)));
    let input = format!("{}\nsee {} here\n", prose(3, 50), prose(2, 20));
    let outcome =
        sandbox.feed("overlap --lines --against sought.txt --json --removed gone.txt", &input).ok();
    let outcome = outcome
        .says("1 of 2 documents matched; found 1 of 3 references")
        .says("skipped 1 reference as too short");
    assert_eq!(
        outcome.out,
        "{\"id\":1,\"reference\":1,\"coverage\":1.0000,\"start\":4,\"end\":143}\n"
    );
    assert_eq!(sandbox.read("gone.txt"), format!("see {} here\n", prose(2, 20)));
    assert_eq!(
        sandbox.feed("overlap --lines --against sought.txt -o -", &input).ok().out,
        prose(3, 50) + "\n"
    );
    sandbox.write("short.txt", "too short\n");
    sandbox
        .feed("overlap --lines --against short.txt -o clean.txt", &input)
        .fails(1, "short.txt: no reference can be looked for");
    sandbox.write("array.json", serde_json::json!([{"question": prose(2, 20)}]).to_string());
    sandbox
        .feed(
            "overlap --jsonl --against array.json --against-field question",
            records(&[prose(2, 20)]),
        )
        .fails(1, "array.json");
    assert!(!sandbox.path("clean.txt").exists());
    for flags in [
        "",
        "--against sought.txt --coverage 0",
        "--against sought.txt --by characters",
        "--against sought.txt --ngram 0",
    ] {
        sandbox.feed(&format!("overlap --lines {flags}"), &input).fails(2, "");
    }
}
