//! The two tables of `docs/thresholds.md`: how well SimHash and `dedup` tell copies from others.

use std::path::Path;

use fastrand::Rng;
use hamdex::Fingerprint;
use hamdex::dedup::Dedup;
use hamdex::text::Recipe;

use crate::bench::Bench;
use crate::command::{self, HAMDEX};
use crate::corpora::{cleaner, removed};
use crate::data::articles;
use crate::peer::{Need, Peer};
use crate::proof::{Sets, edited, records};
use crate::real_pages::pages;

type Words<'a> = Vec<&'a str>;

/// Prints the recall and the false matches of SimHash by recipe, width, radius and length.
pub fn recall_and_false_matches(_: &Bench) {
    let Some(articles) = articles() else { return };
    let whole = without_plagiarism(&articles);
    let short = whole.iter().map(|words| words[..words.len().min(40)].to_vec()).collect();
    let long = whole.chunks_exact(8).map(<[Words]>::concat).collect();
    let columns = [short, whole, long];

    print!("\n| Recipe | Bits | Radius |");
    for texts in &columns {
        let mean_words = texts.iter().map(Vec::len).sum::<usize>() / texts.len();
        print!(" {} texts of {mean_words} words |", texts.len());
    }
    println!("\n|---|---|---|---|---|---|");
    for recipe in ["word-pairs", "words", "pypi-simhash"] {
        print_rows::<u64>(recipe, &columns, &[3, 8, 13]);
        print_rows::<u128>(recipe, &columns, &[12, 18, 23]);
        if recipe != "pypi-simhash" {
            print_rows::<[u8; 32]>(recipe, &columns, &[28, 40]);
        }
    }
}

/// Without the later of each plagiarised pair, no two articles are copies.
fn without_plagiarism(articles: &[String]) -> Vec<Words<'_>> {
    let mut fingerprints: Vec<[u8; 32]> = Vec::new();
    let mut distinct = Vec::new();
    for article in articles {
        let fingerprint = Recipe::WordPairs.fingerprint(article).unwrap().unwrap();
        if fingerprints.iter().all(|other| other.distance(fingerprint) > 40) {
            fingerprints.push(fingerprint);
            distinct.push(article.split_whitespace().collect());
        }
    }
    distinct
}

#[derive(Default)]
struct Distances {
    /// From each text to a copy with a twentieth of it replaced by the end of the next text.
    to_copies: Vec<u32>,
    /// Between every two texts.
    unrelated: Vec<u32>,
}

impl Distances {
    fn measure<F: Fingerprint>(recipe: Recipe, texts: &[Words], rng: &mut Rng) -> Self {
        let hash = |words: &Words| recipe.fingerprint::<F>(&words.join(" ")).unwrap().unwrap();
        let originals = Vec::from_iter(texts.iter().map(hash));
        let mut distances = Self::default();
        for (position, &original) in originals.iter().enumerate() {
            let mut copy = texts[position].clone();
            let donor = &texts[(position + 1) % texts.len()];
            let length = copy.len().div_ceil(20).min(donor.len());
            let start = rng.usize(..=copy.len() - length);
            copy[start..start + length].copy_from_slice(&donor[donor.len() - length..]);
            distances.to_copies.push(hash(&copy).distance(original));

            let earlier = originals[..position].iter();
            distances.unrelated.extend(earlier.map(|&other| original.distance(other)));
        }
        distances
    }

    fn describe(&self, radius: u32) -> String {
        let within = |all: &[u32]| all.iter().filter(|&&distance| distance <= radius).count();
        let recall = 100.0 * within(&self.to_copies) as f64 / self.to_copies.len() as f64;
        format!("{recall:.1}%, {}", within(&self.unrelated))
    }
}

fn print_rows<F: Fingerprint>(name: &str, columns: &[Vec<Words>], radii: &[u32]) {
    let recipe: Recipe = name.parse().unwrap();
    let mut rng = Rng::with_seed(9);
    let measure = |texts: &Vec<Words>| Distances::measure::<F>(recipe, texts, &mut rng);
    let measured = Vec::from_iter(columns.iter().map(measure));
    for &radius in radii {
        let results = Vec::from_iter(measured.iter().map(|column| column.describe(radius)));
        println!("| `{name}` | {} | {radius} | {} |", F::BITS, results.join(" | "));
    }
}

/// Prints what `dedup` and the scripts remove wrongly and miss, by an exact comparison.
pub fn wrong_removals_and_recall(bench: &Bench) {
    println!("\n| Corpus | Method | Removed | No kept match at 0.7 | None at 0.5 | Recall |");
    println!("|---|---|---|---|---|---|");
    judge_methods(bench, "`core/arch`", &pages("core/arch"));
    judge_methods(bench, "The book", &pages("book"));
    if let Some(mut texts) = articles() {
        let mut rng = Rng::with_seed(35);
        for copy in 0..3000 {
            let share = rng.f64() * 0.4;
            texts.push(edited(&mut rng, &texts[copy % 1000], copy, share));
        }
        judge_methods(bench, "Articles", &texts);
    }
}

fn judge_methods(bench: &Bench, name: &str, texts: &[String]) {
    // So that the scripts' `split` finds the same words.
    let spaced = |text: &String| text.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    let texts = Vec::from_iter(texts.iter().map(spaced));
    let path = bench.file("accuracy.jsonl", records(&texts).as_bytes());

    let corpus = format!("{name}, {}", texts.len());
    judge(&corpus, "hamdex", Sets::new(&texts), &removed(&cleaner(&path), &Dedup::new()));

    let judge_loosely = |method: &str, removed: &[usize]| {
        judge("", method, Sets::new(&texts).loose(), removed);
    };
    judge_loosely("hamdex, `--loose`", &removed(&cleaner(&path), &Dedup::new().loose(true)));
    judge_loosely("hamdex, `--similarity 0.94`", &removed_by_simhash(&path));
    for job in ["rensa_script", "datasketch_script"] {
        let mut peer = Peer::start(Need::Minhash, job, &[&path, &texts.len().to_string()]);
        peer.run();
        judge_loosely(&peer.name, &peer.documents());
    }
}

/// The command prints the members of each group, the kept one first.
fn removed_by_simhash(path: &Path) -> Vec<usize> {
    let outcome = command::run(HAMDEX, "dedup {} --similarity 0.94", &[path]);
    let mut removed = Vec::new();
    let mut last_group = None;
    for line in outcome.printed.lines() {
        let (group, id) = line.split_once('\t').unwrap();
        if last_group == Some(group) {
            removed.push(id.parse().unwrap());
        }
        last_group = Some(group);
    }
    removed.sort_unstable();
    removed
}

/// Prints one row. `removed` must be sorted.
fn judge(corpus: &str, method: &str, mut sets: Sets, removed: &[usize]) {
    let mut missed = 0;
    for kept in (0..sets.len()).filter(|text| removed.binary_search(text).is_err()) {
        let [_, is_duplicate] = sets.has_match(kept, &sets.to_kept(kept), 0.7);
        missed += usize::from(is_duplicate);
        sets.keep(kept);
    }
    let recall = 100.0 * removed.len() as f64 / (removed.len() + missed) as f64;

    let best_match = |&text: &usize| sets.to_kept(text).into_iter().fold(0.0, f64::max);
    let best_matches = Vec::from_iter(removed.iter().map(best_match));
    let below = |least| best_matches.iter().filter(|&&best| best < least).count();
    let count = removed.len();
    println!("| {corpus} | {method} | {count} | {} | {} | {recall:.1}% |", below(0.7), below(0.5));
}
