//! `overlap` beside brute force.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::json;

use crate::support::proof::{BETWEEN_VALUES, details, records, units};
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
            Vec::from_iter(gram.iter().map(|word| normal(&word.0))).join(" "),
            gram[0].1,
            gram[ngram - 1].2,
        )
    };
    words.windows(ngram).map(join).collect()
}

type Gram = (String, usize, usize);

/// A record of the reference as a whole, or one of its values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sought {
    words: Vec<String>,
    grams: BTreeSet<String>,
}

struct Rule<'a> {
    by: &'a str,
    ngram: usize,
    coverage: f64,
}

impl Rule<'_> {
    fn words(&self, text: &str) -> Vec<String> {
        ngrams(text, self.by, 1).into_iter().map(|word| word.0).collect()
    }

    /// The whole record, and the values that stand alone. The first value is the first field.
    fn texts_of(&self, record: &str) -> Vec<Sought> {
        let values = record.split(BETWEEN_VALUES).enumerate();
        let alone = values.filter(|&(field, value)| field == 0 || self.words(value).len() >= 20);
        let sought = |text: &str| Sought {
            words: self.words(text),
            grams: ngrams(text, self.by, self.ngram).into_iter().map(|gram| gram.0).collect(),
        };
        let mut texts = vec![sought(record)];
        for value in alone.map(|(_, value)| sought(value)) {
            if (value.words.len() >= 8 || value.grams.len() >= 4) && !texts.contains(&value) {
                texts.push(value);
            }
        }
        texts
    }

    /// The coverage, and the first shortest stretch.
    fn covered(
        &self,
        document: &[Gram],
        wanted: &BTreeSet<&String>,
    ) -> Option<(f64, usize, usize)> {
        let hits = Vec::from_iter(document.iter().filter(|gram| wanted.contains(&gram.0)));
        let shared = BTreeSet::from_iter(hits.iter().map(|gram| &gram.0)).len();
        let coverage = shared as f64 / wanted.len() as f64;
        if coverage < self.coverage || shared < wanted.len().min(9) {
            return None;
        }
        let stretch = |first: usize| {
            let mut inside = BTreeSet::new();
            let last = hits[first..]
                .iter()
                .find(|gram| inside.insert(&gram.0) && inside.len() == shared)?;
            Some((last.2 - hits[first].1, hits[first].1))
        };
        let (length, start) = (0..hits.len()).filter_map(stretch).min()?;
        Some((coverage, start, start + length))
    }

    /// The lines that the command must print, and how many come from each of the three ways to match.
    fn brute_force(&self, documents: &[String], references: &[String]) -> (String, [usize; 3]) {
        let short_details =
            |text: &str| if self.words(text).len() < 8 { details(text) } else { Vec::new() };
        let records = Vec::from_iter(
            references.iter().map(|record| (self.texts_of(record), short_details(record))),
        );
        let has_text =
            |(texts, details): &&(Vec<Sought>, Vec<_>)| texts[0].words.len() + details.len() > 0;
        let different = BTreeSet::from_iter(records.iter().filter(has_text));
        let most = 32.min(different.len() / 2);
        let mut sharing = HashMap::<&String, usize>::new();
        for (texts, _) in &different {
            texts[0].grams.iter().for_each(|gram| *sharing.entry(gram).or_default() += 1);
        }
        let is_common = |text: &Sought| {
            different.iter().filter(|(texts, _)| texts.contains(text)).count() > most
        };

        let mut lines = String::new();
        let mut ways = [0; 3];
        for (id, document) in documents.iter().enumerate() {
            let words = ngrams(document, self.by, 1);
            let grams = ngrams(document, self.by, self.ngram);
            let is_same =
                |found: &[Gram], text: &Sought| found.iter().map(|word| &word.0).eq(&text.words);
            for (reference, record @ (texts, signs)) in records.iter().enumerate() {
                let found = |(position, text): (usize, &Sought)| {
                    let counted =
                        BTreeSet::from_iter(text.grams.iter().filter(|gram| sharing[gram] <= most));
                    if counted.len() >= 4 {
                        return Some((self.covered(&grams, &counted)?, 0));
                    } else if text.words.len() >= 8 && !is_common(text) {
                        let whole =
                            words.windows(text.words.len()).find(|found| is_same(found, text))?;
                        return Some(((1.0, whole[0].1, whole[whole.len() - 1].2), 1));
                    }
                    let is_equal =
                        position == 0 && is_same(&words, text) && short_details(document) == *signs;
                    (is_equal && has_text(&record))
                        .then_some(((1.0, 0, document.chars().count()), 2))
                };
                let best = texts
                    .iter()
                    .enumerate()
                    .filter_map(found)
                    .min_by(|a, b| b.0.0.total_cmp(&a.0.0));
                if let Some(((coverage, start, end), way)) = best {
                    lines += &format!("{id}\t{reference}\t{coverage:.4}\t{start}\t{end}\n");
                    ways[way] += 1;
                }
            }
        }
        (lines, ways)
    }
}

fn random_text(rng: &mut Rng, vocabulary: usize, most: usize) -> String {
    let word = |rng: &mut Rng| match rng.usize(..vocabulary) {
        number @ 0..3 => SPELLINGS[number][rng.usize(..9).saturating_sub(6)].to_owned(),
        number => format!("w{number}"),
    };
    (0..rng.usize(..most))
        .map(|_| word(rng) + [" ", " ", " ", " ", ", ", "\n\n", "—", " 😀 "][rng.usize(..8)])
        .collect()
}

#[test]
fn equals_brute_force_in_every_field() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(61);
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
        let mut references = Vec::from_iter((0..200).map(|at| {
            let question = random_text(&mut rng, vocabulary, 3 + at / 4);
            let answer = random_text(&mut rng, vocabulary, 35);
            match at % 5 {
                0 | 1 => format!("{instructions}{question}"),
                2 => format!("{instructions}{BETWEEN_VALUES}{answer}"),
                3 => format!("{question}{BETWEEN_VALUES}{answer}"),
                _ => question,
            }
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
        let mut texts = Vec::from_iter(
            (0..150).map(|_| String::from_iter((0..rng.usize(..5)).map(|_| piece(&mut rng)))),
        );
        texts.extend(
            references[..60]
                .iter()
                .flat_map(|record| record.split(BETWEEN_VALUES))
                .map(String::from),
        );
        texts.iter_mut().for_each(|text| *text = text.replace(BETWEEN_VALUES, " "));
        sandbox.write("in.jsonl", records(&texts));
        let fields = |record: &String| {
            let (question, answer) = record.split_once(BETWEEN_VALUES).unwrap_or((record, ""));
            format!("{}\n", json!({"q": question, "a": answer}))
        };
        sandbox.write("sought.jsonl", String::from_iter(references.iter().map(fields)));
        let (expected, ways) = Rule { by, ngram, coverage }.brute_force(&texts, &references);
        assert!(ways[0] > 50 && !ways.contains(&0), "{by} {ngram}: {ways:?}");
        for resources in ["", "--threads 1 --memory 1K", "--threads 5 -o out.jsonl"] {
            let command = format!(
                "overlap in.jsonl --against sought.jsonl --against-field q --against-field a --by {by} --ngram {ngram} --coverage {coverage} {resources}"
            );
            assert_eq!(sandbox.out(&command), expected, "{command}");
        }
        let is_kept =
            |id: &usize| !expected.lines().any(|line| line.starts_with(&format!("{id}\t")));
        let all = records(&texts);
        assert!(
            sandbox.read("out.jsonl").lines().eq(all
                .lines()
                .enumerate()
                .filter(|numbered| is_kept(&numbered.0))
                .map(|numbered| numbered.1))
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
        .says("1 reference of under 8 words");
    assert_eq!(
        outcome.out,
        "{\"id\":1,\"reference\":1,\"coverage\":1.0000,\"start\":4,\"end\":143}\n"
    );
    assert_eq!(sandbox.read("gone.txt"), format!("see {} here\n", prose(2, 20)));
    assert_eq!(
        sandbox.feed("overlap --lines --against sought.txt -o -", &input).ok().out,
        prose(3, 50) + "\n"
    );
    sandbox.write("none.txt", "...\n");
    sandbox
        .feed("overlap --lines --against none.txt -o clean.txt", &input)
        .fails(1, "none.txt: the reference has no document");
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
