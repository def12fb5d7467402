//! The workloads.

use std::cell::OnceCell;
use std::path::PathBuf;

use hamdex::{Fingerprint, Index, Kernel, Options, Snapshot};
use tempfile::TempDir;

use crate::job::read_through;

pub const MILLION: usize = 1_000_000;

pub struct Bench {
    pub kernel: Kernel,
    folder: TempDir,
    ten_million: OnceCell<Vec<u64>>,
}

impl Bench {
    pub fn new(kernel: Kernel) -> Self {
        // Not the system's temporary folder, which may be memory.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { kernel, folder, ten_million: OnceCell::new() }
    }

    /// A path in the scratch folder, with no file at it.
    pub fn fresh(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        let _ = std::fs::remove_file(&path);
        path
    }

    pub fn file(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.fresh(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Uniform fingerprints, and their index file.
    pub fn ten_million(&self) -> (&[u64], PathBuf) {
        let path = self.folder.path().join("10m.hdx");
        let fingerprints = self.ten_million.get_or_init(|| {
            let fingerprints = uniform(10 * MILLION, 1);
            load(&path, &fingerprints);
            fingerprints
        });
        (fingerprints, path)
    }

    /// On one thread, with the chosen kernel.
    pub fn open<F: Fingerprint>(&self, path: &PathBuf, memory: usize) -> Snapshot<F> {
        let index =
            Index::open_read_only_with(path, &Options::new().memory(memory).threads(1)).unwrap();
        index.snapshot().unwrap().with_kernel(self.kernel)
    }

    pub fn warm<F: Fingerprint>(&self, path: &PathBuf, memory: usize) -> Snapshot<F> {
        let view = self.open(path, memory);
        view.with_threads(0).preload().unwrap();
        view
    }

    pub fn index_of<F: Fingerprint>(&self, fingerprints: &[F]) -> Snapshot<F> {
        let path = self.fresh("scratch.hdx");
        load(&path, fingerprints);
        read_through(&path);
        self.open(&path, 1 << 30)
    }

    pub fn warm_index_of<F: Fingerprint>(&self, fingerprints: &[F]) -> Snapshot<F> {
        let view = self.index_of(fingerprints);
        view.with_threads(0).preload().unwrap();
        view
    }
}

pub fn load<F: Fingerprint>(path: &PathBuf, fingerprints: &[F]) -> Index<F> {
    let index = Index::create(path).unwrap();
    index.bulk_load((0..).zip(fingerprints.iter().copied())).unwrap();
    index
}

pub fn uniform<F: bytemuck::Pod>(count: usize, seed: u64) -> Vec<F> {
    let mut values = vec![F::zeroed(); count];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// Stored values with 0 to `most_flips` bits flipped.
pub fn near<F: bytemuck::Pod>(stored: &[F], count: usize, most_flips: usize) -> Vec<F> {
    let mut rng = fastrand::Rng::with_seed(2);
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
pub fn shared(name: &str) -> Option<Vec<u8>> {
    let Some(folder) = std::env::var_os("HAMDEX_DATA") else {
        println!("skipped: HAMDEX_DATA does not name a folder with {name}");
        return None;
    };
    Some(std::fs::read(PathBuf::from(folder).join(name)).unwrap())
}

pub fn real_fingerprints() -> Option<Vec<u64>> {
    Some(bytemuck::pod_collect_to_vec(&shared("rust-docs-paragraphs.u64")?))
}

/// The texts of 1,000 news articles.
pub fn articles() -> Option<Vec<String>> {
    let lines = String::from_utf8(shared("articles/articles_1000.train")?).unwrap();
    Some(lines.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect())
}
