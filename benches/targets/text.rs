//! Fingerprinting text.

use gaoya::simhash::{SimHash, SimSipHasher64};
use hamdex::text::Recipe;

use crate::data::{Bench, articles};
use crate::peer::Peer;
use crate::report::{Target, race, timed};

/// The seconds that `fingerprint` takes for a megabyte.
fn per_megabyte(texts: &[String], fingerprint: impl Fn(&str) -> u64) -> f64 {
    let seconds =
        timed(|| texts.iter().for_each(|text| _ = std::hint::black_box(fingerprint(text)))).0;
    seconds / megabytes(texts)
}

fn megabytes(texts: &[String]) -> f64 {
    texts.iter().map(String::len).sum::<usize>() as f64 / 1e6
}

pub fn word_pairs_beside_gaoya(_: &Bench) {
    let Some(articles) = articles() else { return };
    let texts: Vec<String> = articles.iter().cycle().take(10 * articles.len()).cloned().collect();
    let simhash = SimHash::<SimSipHasher64, u64, 64>::new(SimSipHasher64::new(1, 2));
    // The peer does less: it neither folds case nor pairs words.
    let theirs = |text: &str| simhash.create_signature(gaoya::text::whitespace_split(text));
    let ours = |text: &str| Recipe::WordPairs.fingerprint(text).unwrap().unwrap();
    // The hashes differ, so the answers compare by what they are for: a small edit stays near.
    for fingerprint in [&ours as &dyn Fn(&str) -> u64, &theirs] {
        let stays_near = |text: &&String| {
            (fingerprint(text) ^ fingerprint(&format!("{text} end"))).count_ones() < 10
        };
        assert!(articles.iter().filter(stays_near).count() > articles.len() * 99 / 100);
    }
    let work = "Fingerprinting 1 MB of English, `word-pairs`";
    race(
        work,
        "`gaoya`, words",
        Target::Faster(2.0),
        || per_megabyte(&texts, ours),
        || per_megabyte(&texts, theirs),
    );
}

pub fn pypi_recipe_beside_the_package(bench: &Bench) {
    let Some(texts) = articles() else { return };
    let mut peer = Peer::start(
        "simhash",
        "fingerprint_lines",
        &[&bench.file("texts.txt", texts.join("\n").as_bytes())],
    );
    let ours = |text: &str| Recipe::PypiSimhash.fingerprint(text).unwrap().unwrap();
    let (work, name) = ("Fingerprinting 1 MB of English, `pypi-simhash`", peer.name.clone());
    race(
        work,
        &name,
        Target::Faster(20.0),
        || per_megabyte(&texts, ours),
        || peer.run() / megabytes(&texts),
    );
    assert!(texts.iter().map(|text| vec![ours(text)]).eq(peer.answers.iter().cloned()));
}
