//! Creating, opening and recovering the file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{Builder, ConcurrencyMode};

use super::backend::Lockless;
use super::boundary::guard;
use super::claim::Claim;
use super::database::{Handle, Store, builder};
use super::header::Header;
use super::transaction::Transaction;
use super::view::View;
use crate::io::draft::Draft;
use crate::{Error, Result};

/// How long a writer waits for the lock, which a reader holds briefly while it recovers the file.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);
/// How long a reader waits for another process to finish recovering the file.
const READER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn has_redb_signature(path: &Path) -> bool {
    let mut start = [0; 9];
    // Reading a pipe would take its bytes.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"redb\x1a\x0a\xa9\x0d\x0a"
}

impl Store {
    /// Builds an empty index under another name and renames it, so that `path` is never partial.
    pub fn create(path: &Path, header: Header, cache_bytes: usize) -> Result<Arc<Self>> {
        let (draft, file) = Draft::new(path)?;
        let claimed = file.try_clone().ok();
        let store = Self::on_backend(path, FileBackend::new(file), Some(header), cache_bytes)?;
        store.claim.get_or_init(|| Claim::new(claimed));
        draft.publish().map(|()| store)
    }

    /// An index in a file without a name, which vanishes with its last handle.
    pub fn temporary(folder: &Path, header: Header, cache_bytes: usize) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        let path = folder.join("(temporary index)");
        let mut builder = builder(cache_bytes);
        builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
        Self::start(&path, &builder, Lockless::new(file), Some(header), cache_bytes)
    }

    /// Opens `backend` for writing. Given a header, starts an empty index in it.
    pub fn on_backend(
        path: &Path,
        backend: impl redb::StorageBackend,
        header: Option<Header>,
        cache_bytes: usize,
    ) -> Result<Arc<Self>> {
        Self::start(path, &builder(cache_bytes), backend, header, cache_bytes)
    }

    fn start(
        path: &Path,
        builder: &Builder,
        backend: impl redb::StorageBackend,
        header: Option<Header>,
        cache_bytes: usize,
    ) -> Result<Arc<Self>> {
        let database = guard(path, || Ok(builder.create_with_backend(backend)?))?;
        let store = Self::new(path, Handle::Writable(database), cache_bytes);
        if let Some(header) = header {
            let transaction = Transaction::begin(&store)?;
            transaction.create_chains(&header)?;
            transaction.commit(&header)?;
        }
        Ok(store)
    }

    pub fn open(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        // Opening for writing marks the file, so first make sure that it is ours to mark.
        match Self::try_read_only(path, cache_bytes) {
            Ok(store) => drop(View::latest(&store)?),
            Err(Error::NeedsRecovery { .. } | Error::Locked { .. }) => {}
            Err(error) => return Err(error),
        }
        while_locked(WRITER_PATIENCE, || Self::try_writable(path, cache_bytes))
    }

    /// Recovers the file first if its last writer crashed.
    pub fn open_read_only(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        while_locked(READER_PATIENCE, || match Self::try_read_only(path, cache_bytes) {
            Err(unclean @ Error::NeedsRecovery { .. }) => {
                if File::options().write(true).open(path).is_err() {
                    return Err(unclean);
                }
                let _recovered = Self::try_writable(path, cache_bytes)?;
                Self::try_read_only(path, cache_bytes)
            }
            other => other,
        })
    }

    fn try_writable(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        let may_be_torn = Self::try_read_only(path, 0).is_err() && !Claim::stands_on(path);
        let mut builder = builder(cache_bytes);
        let database =
            guard(path, || Ok(builder.set_check_integrity_on_open(may_be_torn).open(path)?))?;
        let store = Self::new(path, Handle::Writable(database), cache_bytes);
        store.claim.get_or_init(|| Claim::new(File::open(path).ok()));
        Ok(store)
    }

    fn try_read_only(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        // Opening a named pipe would block.
        let metadata = fs::metadata(path).map_err(|cause| Error::io(path, cause))?;
        if !metadata.is_file() {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        // A reader wants only branch pages again, and more room would fill with runs that it has decoded.
        let useful = usize::try_from(metadata.len() / 64).unwrap_or(usize::MAX);
        let database =
            guard(
                path,
                || Ok(builder(cache_bytes.min(useful.max(4 << 20))).open_read_only(path)?),
            )?;
        Ok(Self::new(path, Handle::ReadOnly(database), cache_bytes))
    }
}

fn while_locked<T>(patience: Duration, attempt: impl Fn() -> Result<T>) -> Result<T> {
    retry(patience, |error| matches!(error, Error::Locked { .. }), attempt)
}

/// Tries again while the error is one that passes.
pub(crate) fn retry<T>(
    patience: Duration,
    passes: fn(&Error) -> bool,
    attempt: impl Fn() -> Result<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if passes(&error) && start.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}
