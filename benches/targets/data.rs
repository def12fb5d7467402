//! Generated fingerprints, the real data, and the forms in which hits are compared with a peer's.

use std::path::PathBuf;

use bytemuck::Pod;
use fastrand::Rng;
use hamdex::Hit;

pub const MILLION: usize = 1_000_000;

pub fn uniform<F: Pod>(count: usize, seed: u64) -> Vec<F> {
    let mut values = vec![F::zeroed(); count];
    Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// Stored values with 0 to `most_flips` bits flipped.
pub fn near<F: Pod>(stored: &[F], count: usize, most_flips: usize) -> Vec<F> {
    let mut rng = Rng::with_seed(2);
    let query = |_| {
        let mut value = stored[rng.usize(..stored.len())];
        let flips = rng.usize(..=most_flips);
        for bit in rng.choose_multiple(0..8 * size_of::<F>(), flips) {
            bytemuck::bytes_of_mut(&mut value)[bit / 8] ^= 1 << (bit % 8);
        }
        value
    };
    (0..count).map(query).collect()
}

/// A file of the real data, which is not part of the crate.
fn real_file(name: &str) -> Option<Vec<u8>> {
    let Some(folder) = std::env::var_os("HAMDEX_DATA") else {
        eprintln!("skipped: HAMDEX_DATA does not name a folder with {name}");
        return None;
    };
    Some(std::fs::read(PathBuf::from(folder).join(name)).unwrap())
}

pub fn real_fingerprints() -> Option<Vec<u64>> {
    Some(bytemuck::pod_collect_to_vec(&real_file("rust-docs-paragraphs.u64")?))
}

pub fn real_embeddings() -> Option<Vec<[u8; 48]>> {
    let file = real_file("rust-docs-embeddings.npy")?;
    let (_, rows) = file.as_rchunks();
    // NumPy's header comes before them.
    Some(rows[rows.len() - 30_000..].to_vec())
}

/// The texts of 1,000 news articles.
pub fn articles() -> Option<Vec<String>> {
    let lines = String::from_utf8(real_file("articles/articles_1000.train")?).unwrap();
    Some(lines.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect())
}

/// The test set of GSM8K.
pub struct Gsm8k {
    pub json_lines: String,
    pub questions: Vec<String>,
}

pub fn gsm8k() -> Option<Gsm8k> {
    let packed = real_file("gsm8k/test.jsonl.gz")?;
    let json_lines = std::io::read_to_string(flate2::read::GzDecoder::new(&*packed)).unwrap();
    let question = |line| {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        record["question"].as_str().unwrap().to_owned()
    };
    let questions = json_lines.lines().map(question).collect();
    Some(Gsm8k { json_lines, questions })
}

pub fn sorted_ids(hits: &[Hit]) -> Vec<u64> {
    let mut ids = Vec::from_iter(hits.iter().map(|hit| hit.id));
    ids.sort_unstable();
    ids
}

/// Peers break ties in their own ways, so of the nearest only the distances compare.
pub fn distances(hits: &[Hit]) -> Vec<u64> {
    hits.iter().map(|hit| hit.distance.into()).collect()
}
