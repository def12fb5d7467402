//! What the groups of one run share: a scratch folder, a kernel, and an index of ten million.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice};
use hamdex::{Fingerprint, Index, Kernel, Options, Snapshot};
use tempfile::TempDir;

use crate::data::{MILLION, uniform};
use crate::job::read_through;

pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

pub struct Bench {
    pub kernel: Kernel,
    folder: TempDir,
    ten_million: OnceCell<Stored>,
}

/// Fingerprints, and the files that hold them.
pub struct Stored {
    pub fingerprints: Vec<u64>,
    pub index: PathBuf,
    pub raw: PathBuf,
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

    /// Writes the bytes of `values` to a file in the scratch folder.
    pub fn file<T: Pod>(&self, name: &str, values: &[T]) -> PathBuf {
        let path = self.fresh(name);
        std::fs::write(&path, cast_slice::<T, u8>(values)).unwrap();
        path
    }

    /// Uniform fingerprints. No row may change their files.
    pub fn ten_million(&self) -> &Stored {
        self.ten_million.get_or_init(|| {
            let fingerprints = uniform(10 * MILLION, 1);
            let index = self.fresh("10m.hdx");
            load(&index, &fingerprints);
            let raw = self.file("10m.u64", &fingerprints);
            Stored { fingerprints, index, raw }
        })
    }

    /// Opens an index for one thread and the chosen kernel, with its file in the system's memory.
    pub fn open<F: Fingerprint>(&self, path: &Path) -> Snapshot<F> {
        self.open_in(path, GIB)
    }

    pub fn open_in<F: Fingerprint>(&self, path: &Path, memory: usize) -> Snapshot<F> {
        read_through(path);
        let options = Options::new().memory(memory).threads(1);
        let index = Index::open_read_only_with(path, &options).unwrap();
        index.snapshot().unwrap().with_kernel(self.kernel)
    }

    pub fn index_of<F: Fingerprint>(&self, fingerprints: &[F]) -> Snapshot<F> {
        let path = self.fresh("scratch.hdx");
        load(&path, fingerprints);
        self.open(&path)
    }
}

pub fn preloaded<F: Fingerprint>(snapshot: Snapshot<F>) -> Snapshot<F> {
    snapshot.with_threads(0).preload().unwrap();
    snapshot
}

/// Creates an index whose ids are the row numbers.
pub fn load<F: Fingerprint>(path: &Path, fingerprints: &[F]) -> Index<F> {
    let index = Index::create(path).unwrap();
    index.bulk_load((0..).zip(fingerprints.iter().copied())).unwrap();
    index
}
