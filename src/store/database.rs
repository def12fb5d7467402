//! An open redb database.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use redb::{
    Builder, CompactionMode, ConcurrencyMode, Database, ReadOnlyDatabase, ReadTransaction,
    ReadableDatabase, WriteTransaction,
};

use super::boundary::{Guarded, guard};
use super::claim::Claim;
use crate::{Error, Result};

pub(crate) struct Store {
    path: PathBuf,
    /// What a view may spend on copies of its fences.
    pub(super) directory_bytes: usize,
    has_met_damage: AtomicBool,
    /// Those made through this handle.
    pub(super) commits: AtomicU64,
    /// Declared first, so that it is withdrawn before the next writer can open the file.
    pub(super) claim: OnceLock<Claim>,
    handle: RwLock<Guarded<Handle>>,
}

pub(super) enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

pub(super) fn builder(cache_bytes: usize) -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter).set_cache_size(cache_bytes);
    builder
}

impl Store {
    pub(super) fn new(path: &Path, handle: Handle, cache_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            path: path.to_owned(),
            directory_bytes: cache_bytes,
            has_met_damage: AtomicBool::new(false),
            commits: AtomicU64::new(0),
            claim: OnceLock::new(),
            handle: RwLock::new(Guarded::new(handle)),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A damaged pointer that leads past the file's end fails every later read, which redb then
    /// reports as an earlier failure of the disk.
    #[cold]
    pub(super) fn with_cause(&self, error: Error) -> Error {
        let is_damage = matches!(error, Error::Damaged { .. });
        match self.has_met_damage.fetch_or(is_damage, Ordering::Relaxed) && error.echoes_another() {
            true => Error::damaged(&self.path, "an earlier read found that"),
            false => error,
        }
    }

    pub(super) fn begin_read(&self) -> Result<Guarded<ReadTransaction>> {
        let handle = self.handle.read().unwrap_or_else(PoisonError::into_inner);
        let transaction = guard(&self.path, || match &**handle {
            Handle::Writable(database) => Ok(database.begin_read()?),
            Handle::ReadOnly(database) => Ok(database.begin_read()?),
        })?;
        Ok(Guarded::new(transaction))
    }

    pub(super) fn begin_write(&self) -> Result<Guarded<WriteTransaction>> {
        let handle = self.handle.read().unwrap_or_else(PoisonError::into_inner);
        let Handle::Writable(database) = &**handle else {
            return Err(Error::ReadOnly { path: self.path.clone() });
        };
        let mut transaction = guard(&self.path, || Ok(database.begin_write()?))?;
        // Without this, the open after a crash reads the whole file.
        transaction.set_quick_repair(true);
        Ok(Guarded::new(transaction))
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
