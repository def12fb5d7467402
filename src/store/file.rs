//! Creating, opening, recovering and shrinking the file.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{
    Builder, CompactionMode, ConcurrencyMode, Database, ReadOnlyDatabase, ReadableDatabase,
};

use super::backend::Lockless;
use super::boundary::{Guarded, guard};
use super::header::Header;
use super::transaction::Transaction;
use super::view::View;
use crate::{Error, Result};

/// How long a writer waits for the lock, which a reader holds briefly while it recovers the file.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);
/// How long a reader waits for another process to finish recovering the file.
const READER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Store {
    path: PathBuf,
    handle: RwLock<Guarded<Handle>>,
}

enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

pub(super) fn builder(cache_bytes: usize) -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter).set_cache_size(cache_bytes);
    builder
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

impl Store {
    fn new(path: &Path, handle: Handle) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), handle: RwLock::new(Guarded::new(handle)) })
    }

    /// Builds an empty index under another name and renames it, so that `path` is never partial.
    pub fn create(path: &Path, header: Header, cache_bytes: usize) -> Result<Arc<Self>> {
        if path.symlink_metadata().is_ok() {
            return Err(Error::AlreadyExists { path: path.to_owned() });
        }
        let folder = folder_of(path);
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let prefix = format!(".hamdex-{:016x}-", xxhash_rust::xxh3::xxh3_64(name));
        remove_abandoned_drafts(folder, &prefix);

        let create_new = |draft: &Path| File::create_new(draft);
        let draft = tempfile::Builder::new().prefix(&prefix).make_in(folder, create_new);
        let (file, draft) = draft.map_err(|cause| Error::io(folder, cause))?.into_parts();
        let store = Self::on_backend(path, FileBackend::new(file), Some(header), cache_bytes)?;
        draft.persist_noclobber(path).map_err(|failure| Error::io(path, failure.error))?;
        #[cfg(unix)]
        File::open(folder).and_then(|f| f.sync_all()).map_err(|cause| Error::io(folder, cause))?;
        Ok(store)
    }

    /// An index in a file without a name, which vanishes with its last handle.
    pub fn temporary(folder: &Path, header: Header, cache_bytes: usize) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        let path = folder.join("(temporary index)");
        let mut builder = builder(cache_bytes);
        builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
        Self::start(&path, &builder, Lockless::new(file), Some(header))
    }

    /// Opens `backend` for writing. Given a header, starts an empty index in it.
    pub fn on_backend(
        path: &Path,
        backend: impl redb::StorageBackend,
        header: Option<Header>,
        cache_bytes: usize,
    ) -> Result<Arc<Self>> {
        Self::start(path, &builder(cache_bytes), backend, header)
    }

    fn start(
        path: &Path,
        builder: &Builder,
        backend: impl redb::StorageBackend,
        header: Option<Header>,
    ) -> Result<Arc<Self>> {
        let database = guard(path, || Ok(builder.create_with_backend(backend)?))?;
        let store = Self::new(path, Handle::Writable(database));
        if let Some(header) = header {
            let transaction = store.write()?;
            transaction.create_tables(&header)?;
            transaction.commit(&header)?;
        }
        Ok(store)
    }

    pub fn open(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        // Opening for writing marks the file, so first make sure that it is ours to mark.
        match Self::try_read_only(path, cache_bytes) {
            Ok(store) => drop(store.read()?),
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
        let database = guard(path, || Ok(builder(cache_bytes).open(path)?))?;
        Ok(Self::new(path, Handle::Writable(database)))
    }

    fn try_read_only(path: &Path, cache_bytes: usize) -> Result<Arc<Self>> {
        // Opening a named pipe would block.
        if !fs::metadata(path).map_err(|cause| Error::io(path, cause))?.is_file() {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        let database = guard(path, || Ok(builder(cache_bytes).open_read_only(path)?))?;
        Ok(Self::new(path, Handle::ReadOnly(database)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(self: &Arc<Self>) -> Result<View> {
        let handle = self.handle.read().unwrap_or_else(PoisonError::into_inner);
        let transaction = guard(&self.path, || match &**handle {
            Handle::Writable(database) => Ok(database.begin_read()?),
            Handle::ReadOnly(database) => Ok(database.begin_read()?),
        })?;
        View::committed(self.clone(), Guarded::new(transaction))
    }

    /// Blocks while another transaction is open, so the caller must rule that out.
    pub fn write(self: &Arc<Self>) -> Result<Transaction> {
        let handle = self.handle.read().unwrap_or_else(PoisonError::into_inner);
        let Handle::Writable(database) = &**handle else {
            return Err(Error::ReadOnly { path: self.path.clone() });
        };
        let mut transaction = guard(&self.path, || Ok(database.begin_write()?))?;
        // Without this, the open after a crash reads the whole file.
        transaction.set_quick_repair(true);
        Ok(Transaction::new(self.clone(), transaction))
    }

    /// Moves pages to the front and cuts off the free space. Fails while any view is open.
    pub fn shrink(&self) -> Result<()> {
        let mut handle = self.handle.write().unwrap_or_else(PoisonError::into_inner);
        let Handle::Writable(database) = &mut **handle else {
            return Err(Error::ReadOnly { path: self.path.clone() });
        };
        guard(&self.path, || Ok(database.compact(CompactionMode::Balanced).map(drop)?))
    }
}

fn while_locked<T>(patience: Duration, attempt: impl Fn() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(Error::Locked { .. }) if start.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// A creator that was killed leaves its draft; the next attempt at the same name clears it.
fn remove_abandoned_drafts(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
