//! The handle of an index file.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::check::check;
use super::loader::Loader;
use super::read::reader::Reader;
use super::read::recent::Recent;
use super::snapshot::Snapshot;
use super::state::gate::Mobility;
use super::state::open_file::OpenFile;
use super::state::options::Options;
use super::state::pinned::PinnedRevision;
use super::write::backup::backup;
use super::write::compact::compact;
use super::write::load::{Load, LoadSummary};
use super::write::queue::Queue;
use super::write::transaction::Transaction;
use super::writer::{OwnedWriter, Writer};
use crate::fingerprint::bits::{Argument, Bits};
use crate::patch::{Patch, PatchBuf};
use crate::store::{MergeFailure, Settings, Store, StoredCommit};
use crate::support::progress::HandleObserver;
use crate::{AnyId, Error, Filter, Hit, Id, IdKind, IdRef, Item, Progress, Result, Width};

/// An index file, with fingerprints of type `F` and ids of type `I`.
///
/// Threads may share it, and its clones are the same handle. Any number of handles, in any processes,
/// can read and write one file; their writes take turns. The file closes when the
/// index, its clones, snapshots and writers are dropped.
#[derive(Clone)]
pub struct Index<F: Bits, I: Id = u64> {
    file: Arc<OpenFile>,
    queue: Arc<Queue>,
    /// Present with [`Options::reuse_snapshots`].
    recent: Option<Arc<Recent>>,
    observer: HandleObserver,
    types: PhantomData<fn() -> (F, I)>,
}

/// An [`Index`] that opens any file, since it learns the width and the kind of id at run time. A
/// fingerprint of another length, or an id of the other kind, is an error.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("photos.hdx");
/// use hamdex::{AnyId, AnyIndex, IdKind, Options, Width};
///
/// let options = Options::new().width(Width::new(144)?).ids(IdKind::Text);
/// AnyIndex::create_with(&path, &options)?.insert("a.jpg".into(), &[0x0f; 18])?;
///
/// let index = AnyIndex::open_read_only(&path)?;
/// assert_eq!((index.width().bytes(), index.ids()), (18, IdKind::Text));
/// let hits = index.snapshot()?.nearest(&[0x1f; 18], 1)?;
/// assert_eq!((&hits[0].id, hits[0].distance), (&AnyId::Text("a.jpg".into()), 18));
///
/// let typed = index.cast::<[u8; 18], String>()?;
/// assert_eq!(typed.snapshot()?.get("a.jpg")?, Some([0x0f; 18]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type AnyIndex = Index<Vec<u8>, AnyId>;

/// Creating and opening.
impl<F: Bits, I: Id> Index<F, I> {
    /// Creates an empty index. It is an error if the file exists.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, &Options::new())
    }

    /// [`create`](Self::create) with options.
    pub fn create_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let header = options.new_header(F::WIDTH, I::KIND)?;
        Self::on(Store::create(path.as_ref(), header, &options.settings())?, options)
    }

    /// Creates an empty index in a nameless file in `folder`, which vanishes when it is closed or
    /// the process ends. Its commits do not wait for the disk.
    pub fn temporary(folder: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let header = options.new_header(F::WIDTH, I::KIND)?;
        Self::on(Store::temporary(folder.as_ref(), header, &options.settings())?, options)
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

    /// Opens an index for reading and writing, after creating it if it is absent. One that exists must
    /// have the [width](Options::width), [ids](Options::ids), [tables](Options::tables) and
    /// [attributes](Options::attributes) that `options` name, if they name any, and be
    /// [multi](Options::multi) if they say so. Other ways to open ignore those.
    ///
    /// If processes race, one creates it and the others open that file.
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let index = match Self::open_with(path, options) {
            Err(Error::NotFound { .. }) => match Self::create_with(path, options) {
                Err(Error::AlreadyExists { .. }) => Self::open_with(path, options)?,
                created => created?,
            },
            opened => opened?,
        };
        index.file.check_types(options.width, options.ids)?;
        options.check_shape(path, &index.file.first_header)?;
        Ok(index)
    }

    fn open_by(
        open: fn(&Path, &Settings) -> Result<Arc<Store>>,
        path: &Path,
        options: &Options,
    ) -> Result<Self> {
        options.check_recipe()?;
        if options.verify {
            check(path, options)?;
        }
        Self::on(open(path, &options.settings())?, options)
    }

    pub(crate) fn on(store: Arc<Store>, options: &Options) -> Result<Self> {
        let file = OpenFile::new(store, options)?;
        file.check_types(F::WIDTH, I::KIND)?;
        Ok(Self {
            file,
            queue: Arc::default(),
            recent: options.reuses_snapshots.then(|| Arc::new(Recent::new())),
            observer: options.observer.clone(),
            types: PhantomData,
        })
    }

    /// The same handle with other types. It fails if the file has another width or kind of id.
    pub fn cast<G: Bits, J: Id>(self) -> Result<Index<G, J>> {
        self.file.check_types(G::WIDTH, J::KIND)?;
        let Self { file, queue, recent, observer, .. } = self;
        Ok(Index { file, queue, recent, observer, types: PhantomData })
    }

    /// The same handle, but its calls, snapshots and writers report to `observer` in place of the
    /// [options' callback](Options::on_progress). That lets each job have a progress bar and be
    /// cancelled by itself. Waits for another process still go to the options' callback.
    ///
    /// ```
    /// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
    /// let cancelling = index.on_progress(|_| std::ops::ControlFlow::Break(()));
    /// assert!(matches!(cancelling.bulk_load([(1, 0xff)]), Err(hamdex::Error::Cancelled)));
    /// assert_eq!(index.bulk_load([(1, 0xff)])?.added, 1);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    #[must_use]
    pub fn on_progress(
        &self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self.clone() }
    }

    /// Whether its path now leads to another index, or to none. A handle goes on reading the file that
    /// it has opened, and its writes fail with [`Error::Replaced`].
    ///
    /// ```
    /// # use hamdex::Index;
    /// # let folder = tempfile::tempdir()?;
    /// # let (live, next) = (folder.path().join("live.hdx"), folder.path().join("next.hdx"));
    /// # drop(Index::<u64>::create(&live)?);
    /// let mut index = Index::<u64>::open_read_only(&live)?;
    /// Index::<u64>::create(&next)?.insert(1, 0xff)?;
    /// std::fs::rename(&next, &live)?;
    ///
    /// if index.is_replaced() {
    ///     index = index.reopen()?;
    /// }
    /// assert_eq!(index.snapshot()?.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn is_replaced(&self) -> bool {
        self.file.store.is_replaced()
    }

    /// Opens the file that is now at its path, as this handle was opened. This one stays as it is.
    pub fn reopen(&self) -> Result<Self> {
        let OpenFile { store, options, .. } = &*self.file;
        let Some(path) = store.name() else {
            return Err(Error::invalid("a temporary index cannot be reopened"));
        };
        if store.is_writable() {
            Self::open_with(path, options)
        } else {
            Self::open_read_only_with(path, options)
        }
    }
}

/// Reading.
impl<F: Bits, I: Id> Index<F, I> {
    /// The width of its fingerprints.
    pub fn width(&self) -> Width {
        self.file.width
    }

    /// The kind of its ids.
    pub fn ids(&self) -> IdKind {
        self.file.ids
    }

    /// The latest commit, to query.
    ///
    /// Space that later commits free cannot be reused while the snapshot lives, so take a new one
    /// from time to time beside a busy writer.
    pub fn snapshot(&self) -> Result<Snapshot<F, I>> {
        let pinned = match &self.recent {
            Some(recent) => recent.latest(&self.file)?,
            None => Arc::new(PinnedRevision::latest(self.file.clone())?),
        };
        Ok(Snapshot::new(Reader::new(pinned, self.observer.clone())))
    }

    /// Why segments are not being merged, such as a lack of room; `None` if all is well. The file
    /// records it, so a reader can ask too.
    ///
    /// A merge that fails does not fail the commit before it, but queries slow down as segments pile up.
    /// After one that has met damage, writes are refused.
    pub fn merge_failure(&self) -> Result<Option<String>> {
        let failure = if self.file.store.has_failed() {
            self.file.merge_health.failure()
        } else {
            StoredCommit::latest(&self.file.store)?.merge_failure()
        };
        Ok(failure.map(
            |MergeFailure { is_damage, cause }| {
                if is_damage { format!("the index is damaged ({cause})") } else { cause }
            },
        ))
    }
}

/// Writing.
impl<F: Bits, I: Id> Index<F, I> {
    /// Adds an entry. An id that is present gets this fingerprint in place of its former ones, and keeps
    /// its attributes and data. It is durable when this returns.
    ///
    /// Threads that call this, [`remove`](Self::remove), [`apply`](Self::apply) or
    /// their like at once share a commit, and its failure.
    /// Their changes apply one after another. A single thread with many changes is far faster with
    /// [`write`](Self::write).
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let index = hamdex::Index::<u64>::create(folder.path().join("seen.hdx"))?;
    /// index.insert(1, 0xff00)?;
    /// assert_eq!(index.insert_unless_near(2, 0xff01, 3)?.map(|hit| hit.id), Some(1));
    /// assert!(index.remove(1)?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert(&self, id: I::Ref<'_>, fingerprint: F::Ref<'_>) -> Result<()> {
        let patch = fingerprint.as_words(self.width(), |words| Ok(Patch::bare(words).into()))?;
        self.put(id.into(), patch)
    }

    /// [`Writer::insert_item`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn insert_item(&self, id: I::Ref<'_>, item: &Item<F>) -> Result<()> {
        self.put(id.into(), self.patch_of(item)?)
    }

    /// [`Writer::append`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn append(&self, id: I::Ref<'_>, item: impl Into<Item<F>>) -> Result<()> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        let patch = self.patch_of(&item.into())?;
        self.queued(move |transaction| transaction.append(id.to_ref(), patch.get()))
    }

    /// [`Writer::update`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn update(&self, id: I::Ref<'_>, change: &Item<F>) -> Result<bool> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        let patch = self.patch_of(change)?;
        self.queued(move |transaction| transaction.update(id.to_ref(), patch.get()))
    }

    /// [`Writer::insert_unless_near`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn insert_unless_near(
        &self,
        id: I::Ref<'_>,
        item: impl Into<Item<F>>,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        let patch = self.patch_of(&item.into())?;
        self.queued(move |transaction| {
            transaction.put_unless_near(id.to_ref(), patch.get(), radius, &Filter::new())
        })
    }

    /// Removes an entry durably, like [`insert`](Self::insert), and returns whether it was present.
    pub fn remove(&self, id: I::Ref<'_>) -> Result<bool> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        self.queued(move |transaction| transaction.remove(id.to_ref()))
    }

    /// Makes a few changes as one durable write, in a commit that other threads may share, like
    /// [`insert`](Self::insert). If `change` fails, none of it takes effect.
    ///
    /// It may run on another caller's thread, and again if a change after it fails. So it should be
    /// brief, and do nothing but use the writer.
    ///
    /// ```
    /// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
    /// index.insert(7, 0xff00)?;
    /// let new_id = index.apply(|tx| {
    ///     let id = tx.highest_id()?.map_or(0, |highest| highest + 1);
    ///     tx.insert(id, 0xff01)?;
    ///     Ok(id)
    /// })?;
    /// assert_eq!(new_id, 8);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn apply<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Writer<F, I>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.queued(move |transaction| change(&mut Writer::lent(transaction)))
    }

    fn patch_of(&self, item: &Item<F>) -> Result<PatchBuf> {
        Ok(self.file.patch_of(item, &mut PatchBuf::default())?.into())
    }

    fn put(&self, id: IdRef, patch: PatchBuf) -> Result<()> {
        let id = AnyId::from(id);
        self.queued(move |transaction| transaction.put(id.to_ref(), patch.get()))
    }

    fn queued<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.queue.run(&self.file, &self.observer, change)
    }

    /// Starts a write transaction, after [waiting](Options::wait) for those of other threads and
    /// processes. If this thread has one open, the result is [`Error::NestedWrite`].
    pub fn write(&self) -> Result<Writer<'_, F, I>> {
        self.transaction(Mobility::stays_here()).map(Writer::new)
    }

    /// [`write`](Self::write) for a writer that is to be stored, or sent to another thread. It
    /// keeps the file open.
    pub fn write_owned(&self) -> Result<OwnedWriter<F, I>> {
        self.transaction(Mobility::MayMove).map(OwnedWriter::new)
    }

    fn transaction(&self, mobility: Mobility) -> Result<Transaction> {
        let patience = self.file.options.patience(self.observer.as_deref());
        Transaction::new(self.file.clone(), self.observer.clone(), mobility, &patience)
    }
}

/// What an index of remembered documents and the command need of the file.
#[cfg(feature = "dedup")]
impl<F: Bits, I: Id> Index<F, I> {
    /// Waits for the right to add a batch or to forget one.
    pub(crate) fn right_to_batches(&self) -> Result<crate::store::HeldByte> {
        let patience = self.file.options.patience(self.observer.as_deref());
        self.file.store.wait_for_right(crate::store::Right::Batch, &patience)
    }

    /// Removes a file that a failed job has created, unless anyone else uses it for writing or has done so.
    pub(crate) fn remove_if_unused(&self) {
        // An empty index that stays behind does no harm.
        let _ = self.file.store.remove_if_unused();
    }
}

/// Loading, and work on the whole file.
impl<F: Bits, I: Id> Index<F, I> {
    /// Adds `(id, fingerprint)` entries, in any order, as one commit. An id that is present or
    /// repeated gets its last fingerprint, or in a [multi](Options::multi) index all that it has here.
    ///
    /// It sorts within the [memory budget](crate::Options::memory) and writes a new segment. Unless
    /// that is small beside the index, the two are then merged, which needs room on disk for both again.
    pub fn bulk_load(&self, entries: impl IntoIterator<Item = (I, F)>) -> Result<LoadSummary> {
        self.try_bulk_load(entries.into_iter().map(Ok::<_, Infallible>))
    }

    /// [`bulk_load`](Self::bulk_load) from an iterator that can fail. Its first error aborts the
    /// load, and comes back as [`Error::Source`] unless it is an [`Error`] itself.
    pub fn try_bulk_load<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &self,
        entries: impl IntoIterator<Item = Result<(I, F), E>>,
    ) -> Result<LoadSummary> {
        let entries = entries.into_iter();
        let (least, most) = entries.size_hint();
        let expected = (most == Some(least)).then_some(least as u64);
        let mut loader = self.loader(expected)?;
        for entry in entries {
            let (id, fingerprint) = entry.map_err(|error| error_of_source(error.into()))?;
            loader.push(id.to_ref(), fingerprint.to_argument())?;
        }
        loader.commit()
    }

    /// [`bulk_load`](Self::bulk_load) of items.
    pub fn load_items(&self, items: impl IntoIterator<Item = (I, Item<F>)>) -> Result<LoadSummary> {
        let mut loader = self.load()?;
        for (id, item) in items {
            loader.push_item(id.to_ref(), &item)?;
        }
        loader.commit()
    }

    /// Starts a [bulk load](Self::bulk_load) that takes its entries one call at a time. Others may write until
    /// its commit.
    pub fn load(&self) -> Result<Loader<F, I>> {
        self.loader(None)
    }

    fn loader(&self, expected: Option<u64>) -> Result<Loader<F, I>> {
        Load::new(self.file.clone(), self.observer.clone(), expected).map(Loader::new)
    }

    /// Writes the latest commit to a new file, while writers in any process go on. The copy has
    /// the newest format and this file's permissions, and appears synced and whole, or not at all. It
    /// is an error if `path` exists.
    ///
    /// It is built anew from verified entries, as by a load. Meanwhile it holds a [snapshot](Self::snapshot).
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        let pinned = PinnedRevision::latest(self.file.clone())?;
        backup(&pinned, path.as_ref(), self.observer.as_deref())
    }

    /// Merges all segments into one and gives free space back, so that the file is near the size of a
    /// fresh load. It needs room for a second copy meanwhile, and upgrades an older format. Others
    /// may write while it merges; they and new readers wait while it moves pages.
    ///
    /// Fails with [`Error::SnapshotOpen`] while any process has a snapshot of the file.
    pub fn compact(&self) -> Result<()> {
        compact(&self.file, self.observer.as_deref())
    }
}

fn error_of_source(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error.downcast().map_or_else(Error::Source, |error| *error)
}

impl<F: Bits, I: Id> fmt::Debug for Index<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").field("path", &self.file.store.path()).finish_non_exhaustive()
    }
}
