//! Recall and false matches by recipe, width, radius and length, for `docs/thresholds.md`.

use hamdex::Fingerprint;
use hamdex::text::Recipe;

use crate::data::{Bench, articles};

type Words<'a> = Vec<&'a str>;

pub fn recall_and_false_matches(_: &Bench) {
    let Some(articles) = articles() else { return };
    // Without the later of each plagiarised pair, no two articles are copies.
    let mut distinct: Vec<(Words, [u8; 32])> = Vec::new();
    for article in &articles {
        let fingerprint: [u8; 32] = Recipe::WordPairs.fingerprint(article).unwrap().unwrap();
        if distinct.iter().all(|other| other.1.distance(fingerprint) > 40) {
            distinct.push((article.split_whitespace().collect(), fingerprint));
        }
    }
    let articles: Vec<Words> = distinct.into_iter().map(|article| article.0).collect();
    let cut = |length: usize| {
        articles.iter().map(|words| words[..length.min(words.len())].to_vec()).collect()
    };
    let sets: [Vec<Words>; 3] =
        [cut(40), articles.clone(), articles.chunks_exact(8).map(<[Words]>::concat).collect()];

    println!("\n| Recipe | Bits | Radius |{}", sets.each_ref().map(|set| heading(set)).concat());
    println!("|---|---|---|---|---|---|");
    for recipe in ["word-pairs", "words", "pypi-simhash"] {
        rows::<u64>(recipe, &sets, &[3, 8, 13]);
        rows::<u128>(recipe, &sets, &[12, 18, 23]);
        if recipe != "pypi-simhash" {
            rows::<[u8; 32]>(recipe, &sets, &[28, 40]);
        }
    }
    println!();
    crate::report::start();
}

fn heading(set: &[Words]) -> String {
    format!(
        " {} texts of {} words |",
        set.len(),
        set.iter().map(Vec::len).sum::<usize>() / set.len()
    )
}

fn rows<F: Fingerprint>(name: &str, sets: &[Vec<Words>; 3], radii: &[u32]) {
    let recipe: Recipe = name.parse().unwrap();
    let hash = |words: &Words| recipe.fingerprint::<F>(&words.join(" ")).unwrap().unwrap();
    let mut rng = fastrand::Rng::with_seed(9);
    let mut distances = |set: &Vec<Words>| {
        let originals: Vec<F> = set.iter().map(hash).collect();
        let mut edited = |position: usize| {
            let (mut copy, donor) = (set[position].clone(), &set[(position + 1) % set.len()]);
            let length = copy.len().div_ceil(20).min(donor.len());
            let start = rng.usize(..=copy.len() - length);
            copy.splice(start..start + length, donor[donor.len() - length..].iter().copied());
            hash(&copy).distance(originals[position])
        };
        let copies: Vec<u32> = (0..set.len()).map(&mut edited).collect();
        let earlier =
            |(position, &a): (usize, &F)| originals[..position].iter().map(move |&b| a.distance(b));
        (copies, originals.iter().enumerate().flat_map(earlier).collect::<Vec<u32>>())
    };
    let measured = sets.each_ref().map(&mut distances);
    for &radius in radii {
        let within =
            |distances: &[u32]| distances.iter().filter(|&&distance| distance <= radius).count();
        let cell = |(copies, unrelated): &(Vec<u32>, Vec<u32>)| {
            format!(
                " {:.1}%, {} |",
                100.0 * within(copies) as f64 / copies.len() as f64,
                within(unrelated)
            )
        };
        println!("| `{name}` | {} | {radius} |{}", F::BITS, measured.each_ref().map(cell).concat());
    }
}
