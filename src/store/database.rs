//! An open redb database: its transactions, and what it remembers of their failures.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use redb::{
    Builder, CompactionMode, ConcurrencyMode, Database, ReadOnlyDatabase, ReadTransaction,
    ReadableDatabase, WriteTransaction,
};

use super::boundary::{Guarded, guard};
use super::medium::Medium;
use super::pages::{Depth, FileHeader};
use super::slab::{Extent, SlabId};
use crate::error::EarlierFailure;
use crate::support::progress::Meter;
use crate::{Error, Result};

/// An index's file, open for reading or for writing.
pub(crate) struct Store {
    pub(super) medium: Arc<Medium>,
    pub(super) cache_bytes: usize,
    met_damage: AtomicBool,
    /// Whether the unfinished parts of earlier writers have been deleted.
    pub(super) is_swept: AtomicBool,
    commits: AtomicU64,
    /// The seeds of the parts that must stay, once for each hold on them.
    pub(super) held: Mutex<Vec<u64>>,
    is_writable: bool,
    handle: RwLock<Guarded<Handle>>,
}

pub(super) enum Handle {
    Writable(Database),
    ReadOnly(ReadOnlyDatabase),
}

/// Tells with one read whether there has been a commit: two stamps are equal only if there was none.
#[derive(PartialEq)]
pub(crate) struct Stamp {
    /// This handle's commits. The count may rise a moment after the file has changed.
    commits: u64,
    /// Another process learns of a commit from this alone.
    header: FileHeader,
}

/// redb's settings for an index.
pub(super) fn builder(cache_bytes: usize) -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(cache_bytes);
    builder
}

impl Store {
    pub(super) fn new(medium: Arc<Medium>, handle: Handle, cache_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            medium,
            cache_bytes,
            met_damage: AtomicBool::new(false),
            is_swept: AtomicBool::new(false),
            commits: AtomicU64::new(0),
            held: Mutex::default(),
            is_writable: matches!(handle, Handle::Writable(_)),
            handle: RwLock::new(Guarded::new(handle)),
        })
    }

    pub fn path(&self) -> &Path {
        &self.medium.path
    }

    /// Rises with each commit that is tried through this handle, and when [`Self::check_writable`] or a
    /// transaction finds another's.
    pub fn known_changes(&self) -> u64 {
        self.commits.load(Ordering::Acquire) + self.medium.changes_by_others.load(Ordering::Acquire)
    }

    /// Changes with every commit. `None` if it cannot tell.
    pub fn stamp(&self) -> Option<Stamp> {
        Some(Stamp {
            commits: self.commits.load(Ordering::Acquire),
            header: self.medium.header().ok()?,
        })
    }

    /// Address space that the system would not give for the map.
    pub fn refused_bytes(&self) -> usize {
        self.medium.refused.load(Ordering::Relaxed)
    }

    /// Calls into redb.
    pub(super) fn call<T>(&self, call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
        guard(self.path(), call).map_err(|error| self.with_cause(error))
    }

    /// Replaces an error that only echoes an earlier one by its cause.
    ///
    /// After one failure redb refuses everything, without saying why. The cause may have been in a
    /// merge that nobody waited for, or a damaged pointer that led past the file's end.
    #[cold]
    pub(super) fn with_cause(&self, error: Error) -> Error {
        let is_damage = matches!(error, Error::Damaged { .. });
        let met_damage = self.met_damage.fetch_or(is_damage, Ordering::Relaxed);
        if !error.echoes_another() {
            return error;
        }
        match self.medium.failure.get() {
            Some(Error::Io { cause, .. }) => {
                let advised = io::Error::new(cause.kind(), format!("{cause}; reopen the index"));
                Error::io(self.path(), advised)
            }
            Some(failure @ (Error::Damaged { .. } | Error::Locked { .. })) => {
                failure.for_another_caller()
            }
            _ if met_damage => Error::damaged(self.path(), "an earlier read found that"),
            _ => error,
        }
    }

    /// Whether redb refuses to go on, so that the index must be reopened.
    pub fn has_failed(&self) -> bool {
        self.medium.failure.get().is_some()
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Fails unless a commit would be there for whoever opens the path next.
    pub fn check_writable(&self) -> Result<()> {
        if !self.is_writable {
            return Err(Error::ReadOnly { path: self.path().into() });
        }
        if self.has_lost_its_name() {
            return Err(Error::Replaced { path: self.path().into() });
        }
        self.medium.last_writer().map(drop)
    }

    /// The absolute path that it was opened by, unless the file never had one.
    pub fn name(&self) -> Option<&Path> {
        self.medium.name.get().map(|name| &*name.path)
    }

    fn has_lost_its_name(&self) -> bool {
        self.medium.name.get().is_some_and(|name| name.is_lost())
    }

    /// Whether its path now leads to another index than the one that it has opened, or to none.
    pub fn is_replaced(&self) -> bool {
        self.has_lost_its_name() || !self.medium.keeps_its_history()
    }

    /// Notes that a reader has found another index in its file, and returns the error for that.
    pub fn found_overwritten(&self) -> Error {
        self.medium.found_overwritten()
    }

    /// Verifies the slabs too, while other writes wait.
    pub fn verify_every_page(&self, meter: &Meter) -> Result<()> {
        let _no_commits = self.begin_write()?;
        self.medium.verify(&self.medium.header()?, Depth::Everything, |_, _| meter.advance(0))
    }

    fn with_database<T>(
        &self,
        call: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T> {
        match &**self.handle.read().unwrap_or_else(PoisonError::into_inner) {
            Handle::Writable(database) => self.call(|| call(database)),
            Handle::ReadOnly(_) => Err(Error::ReadOnly { path: self.path().into() }),
        }
    }

    pub(super) fn begin_read(&self) -> Result<Guarded<ReadTransaction>> {
        let handle = self.handle.read().unwrap_or_else(PoisonError::into_inner);
        let transaction = self.call(|| match &**handle {
            Handle::Writable(database) => Ok(database.begin_read()?),
            Handle::ReadOnly(database) => Ok(database.begin_read()?),
        })?;
        Ok(Guarded::new(transaction))
    }

    /// Waits for the transaction of another thread or process, all of which are brief.
    pub(super) fn begin_write(&self) -> Result<Guarded<WriteTransaction>> {
        // After a commit that gave up waiting, redb refuses too, but would call it damage.
        match self.medium.failure.get() {
            Some(stalled @ Error::Locked { .. }) => return Err(stalled.for_another_caller()),
            Some(Error::WriteAborted) => {
                return Err(Error::io(self.path(), io::Error::other(EarlierFailure)));
            }
            _ => {}
        }
        let mut transaction = self.with_database(|database| Ok(database.begin_write()?))?;
        // Without this, the open after a crash reads the whole file.
        transaction.set_quick_repair(true);
        Ok(Guarded::new(transaction))
    }

    pub(super) fn commit(&self, transaction: Guarded<WriteTransaction>) -> Result<()> {
        let outcome = self.call(|| Ok(transaction.into_inner().commit()?));
        self.commits.fetch_add(1, Ordering::Release);
        outcome.and_then(|()| self.check_writable())
    }

    /// Fills in the places of slabs that redb has just written or read.
    pub(super) fn fill_in_places(&self, extent: &mut Extent) -> Result<()> {
        let places = (0..extent.slabs() as u64)
            .map(|number| self.medium.place_of(SlabId { seed: extent.seed, number }));
        let places = places.collect::<Option<_>>();
        extent.places = places.ok_or_else(|| Error::damaged(self.path(), "a slab is missing"))?;
        Ok(())
    }

    /// Moves pages to the front and cuts off the free space. Fails while any commit is being read.
    pub(super) fn move_pages(&self) -> Result<()> {
        let mut handle = self.handle.write().unwrap_or_else(PoisonError::into_inner);
        let Handle::Writable(database) = &mut **handle else {
            return Err(Error::ReadOnly { path: self.path().into() });
        };
        self.call(|| Ok(database.compact(CompactionMode::Balanced).map(drop)?))
    }
}
