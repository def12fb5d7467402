use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use super::shared::Shared;
use super::{Info, Options, Snapshot, Writer};
use crate::store::Store;
use crate::{Error, Fingerprint, Id, Result};

/// An index file, with fingerprints of type `F` and ids of type `I`.
///
/// Threads may share it. One handle at a time, in any process, can have a file open for writing;
/// any number can read it meanwhile. The file closes when the index and its snapshots are dropped.
pub struct Index<F: Fingerprint, I: Id = u64> {
    pub(super) shared: Arc<Shared>,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Fingerprint, I: Id> Index<F, I> {
    /// Creates an empty index. It is an error if the file exists.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, &Options::new())
    }

    /// [`create`](Self::create) with options.
    pub fn create_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let header = options.new_header(F::BITS, I::KIND)?;
        Self::on(Store::create(path.as_ref(), header, options.page_cache())?, options)
    }

    /// Creates an empty index in a nameless file in `folder`, which vanishes when it is closed or
    /// the process ends. Its commits do not wait for the disk.
    pub fn temporary(folder: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let header = options.new_header(F::BITS, I::KIND)?;
        Self::on(Store::temporary(folder.as_ref(), header, options.page_cache())?, options)
    }

    /// Opens an index for reading and writing, recovering it if its last writer crashed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::new())
    }

    /// [`open`](Self::open) with options.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_by(Store::open, path.as_ref(), options)
    }

    /// Opens an index for reading, beside a writer if there is one. It writes to the file only to
    /// recover it after a crash.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_read_only_with(path, &Options::new())
    }

    /// [`open_read_only`](Self::open_read_only) with options.
    pub fn open_read_only_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_by(Store::open_read_only, path.as_ref(), options)
    }

    fn open_by(
        open: fn(&Path, usize) -> Result<Arc<Store>>,
        path: &Path,
        options: &Options,
    ) -> Result<Self> {
        options.check_recipe()?;
        if options.verify {
            super::check(path, options)?;
        }
        Self::on(open(path, options.page_cache())?, options)
    }

    pub(super) fn on(store: Arc<Store>, options: &Options) -> Result<Self> {
        let (info, path) = (Info::of(&store.read()?.header), store.path().to_owned());
        if info.bits != F::BITS {
            return Err(Error::WrongWidth { path, found: info.bits, expected: F::BITS });
        }
        if info.ids != I::KIND {
            return Err(Error::WrongIdKind { path, found: info.ids, expected: I::KIND });
        }
        if let (Some(found), Some(expected)) = (info.recipe, options.recipe.clone())
            && found != expected
        {
            return Err(Error::WrongRecipe { path, found, expected });
        }
        Ok(Self { shared: Shared::new(store, options), types: PhantomData })
    }

    /// The latest commit, to query. Snapshots of one commit share their cache.
    ///
    /// Space that later commits free cannot be reused while the snapshot lives, so take a new one
    /// from time to time beside a busy writer.
    pub fn snapshot(&self) -> Result<Snapshot<F, I>> {
        Snapshot::new(self.shared.clone())
    }

    /// Starts a write transaction, after waiting for one on another thread to end. If this thread
    /// has one open, the result is [`Error::NestedWrite`].
    pub fn write(&self) -> Result<Writer<'_, F, I>> {
        Writer::new(&self.shared)
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Index<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").field("path", &self.shared.store.path()).finish_non_exhaustive()
    }
}
