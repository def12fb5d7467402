use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use super::snapshot::Snapshot;
use super::writer::Writer;
use crate::engine::Holder;
use crate::engine::Own;
use crate::fingerprint::typed::{width_of, with_words, words_of};
use crate::item::{Body, BodyBuf};
use crate::{
    AnyId, AnyIndex, Error, Fingerprint, Hit, Id, IdRef, Item, LoadSummary, Options, Result,
};

/// An index file, with fingerprints of type `F` and ids of type `I`.
///
/// Threads may share it, and its clones are the same handle. One handle at a time, in any process,
/// can have a file open for writing; any number can read it meanwhile. The file closes when the
/// index, its clones, snapshots and writers are dropped.
#[derive(Clone)]
pub struct Index<F: Fingerprint, I: Id = u64> {
    inner: AnyIndex,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Fingerprint, I: Id> Index<F, I> {
    /// Creates an empty index. It is an error if the file exists.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, &Options::new())
    }

    /// [`create`](Self::create) with options.
    pub fn create_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        AnyIndex::create(path, width_of::<F>(), I::KIND, options)?.try_into()
    }

    /// Creates an empty index in a nameless file in `folder`, which vanishes when it is closed or
    /// the process ends. Its commits do not wait for the disk.
    pub fn temporary(folder: impl AsRef<Path>, options: &Options) -> Result<Self> {
        AnyIndex::temporary(folder, width_of::<F>(), I::KIND, options)?.try_into()
    }

    /// Opens an index for reading and writing, recovering it if its last writer crashed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::new())
    }

    /// [`open`](Self::open) with options.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        AnyIndex::open(path, options)?.try_into()
    }

    /// Opens an index for reading, beside a writer if there is one. It writes to the file only to
    /// recover it after a crash.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_read_only_with(path, &Options::new())
    }

    /// [`open_read_only`](Self::open_read_only) with options.
    pub fn open_read_only_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        AnyIndex::open_read_only(path, options)?.try_into()
    }

    /// Opens an index for reading and writing, after creating it if it is absent. One that exists
    /// must have the [tables](Options::tables) and [attributes](Options::attributes) that `options`
    /// name, if they name any, and be [multi](Options::multi) if they say so. Other ways to open ignore those.
    ///
    /// If processes race, one creates it and the others open that file. As with any open for
    /// writing, they get [`Error::Locked`] if it is still open elsewhere after a second.
    pub fn open_or_create(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        AnyIndex::open_or_create(path, width_of::<F>(), I::KIND, options)?.try_into()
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
        self.inner.is_replaced()
    }

    /// Opens the file that is now at its path, as this handle was opened. This one stays as it is, so
    /// a writer must be dropped instead if its file is still the same.
    pub fn reopen(&self) -> Result<Self> {
        self.inner.reopen()?.try_into()
    }

    /// Why segments are not being merged, such as a lack of room; `None` if all is well. The file
    /// records it, so a reader can ask too.
    ///
    /// A merge that fails does not fail the commit before it, but queries slow down as segments pile up.
    /// After one that has met damage, writes are refused.
    pub fn merge_failure(&self) -> Result<Option<String>> {
        self.inner.merge_failure()
    }

    /// The latest commit, to query.
    ///
    /// Space that later commits free cannot be reused while the snapshot lives, so take a new one
    /// from time to time beside a busy writer.
    pub fn snapshot(&self) -> Result<Snapshot<F, I>> {
        self.inner.snapshot().map(Snapshot::new)
    }

    /// Adds an entry, or replaces the whole item of an id that is present. It is durable when this
    /// returns.
    ///
    /// Threads that call this, [`remove`](Self::remove) or
    /// [`insert_unless_near`](Self::insert_unless_near) at once share a commit, and its failure.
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
    pub fn insert(&self, id: I::Ref<'_>, fingerprint: F) -> Result<()> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        self.inner.write_one(move |writer| {
            with_words(fingerprint, |words| writer.put((&id).into(), Body::bare(words)))
        })
    }

    /// [`Writer::insert_item`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn insert_item(&self, id: I::Ref<'_>, item: &Item<F>) -> Result<()> {
        let (id, body) = (AnyId::from(Into::<IdRef>::into(id)), self.body_of(item)?);
        self.inner.write_one(move |writer| writer.put((&id).into(), body.get()))
    }

    /// [`Writer::insert_item_unless_near`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn insert_item_unless_near(
        &self,
        id: I::Ref<'_>,
        item: &Item<F>,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let (id, body) = (AnyId::from(Into::<IdRef>::into(id)), self.body_of(item)?);
        self.inner
            .write_one(move |writer| writer.admit((&id).into(), body.get(), radius, Own::Counts))
    }

    fn body_of(&self, item: &Item<F>) -> Result<BodyBuf> {
        self.inner.shape().body_of(item, words_of(&item.fingerprints))
    }

    /// [`Writer::insert_unless_near`] as a durable write of its own, like [`insert`](Self::insert).
    pub fn insert_unless_near(
        &self,
        id: I::Ref<'_>,
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        self.inner.write_one(move |writer| {
            with_words(fingerprint, |words| {
                writer.admit((&id).into(), Body::bare(words), radius, Own::Counts)
            })
        })
    }

    /// [`Writer::insert_unless_near_another`] as a durable write of its own, like
    /// [`insert`](Self::insert).
    pub fn insert_unless_near_another(
        &self,
        id: I::Ref<'_>,
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let id = AnyId::from(Into::<IdRef>::into(id));
        self.inner.write_one(move |writer| {
            with_words(fingerprint, |words| {
                writer.admit((&id).into(), Body::bare(words), radius, Own::Yields)
            })
        })
    }

    /// Removes an entry durably, like [`insert`](Self::insert), and returns whether it was present.
    pub fn remove(&self, id: I::Ref<'_>) -> Result<bool> {
        self.inner.remove(id)
    }

    /// Starts a write transaction, after waiting for one on another thread to end. If this thread
    /// has one open, the result is [`Error::NestedWrite`].
    pub fn write(&self) -> Result<Writer<'_, F, I>> {
        self.inner.write_as(Holder::Stays).map(Writer::new)
    }

    /// [`write`](Self::write) for a writer that is to be stored, or sent to another thread. It
    /// keeps the file open.
    ///
    /// The thread that used it last may have sent it away. So another write on that thread waits
    /// five seconds for it to be used elsewhere or to end, before it is [`Error::NestedWrite`].
    pub fn write_owned(&self) -> Result<Writer<'static, F, I>> {
        self.inner.write().map(Writer::new)
    }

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
        let mut loader =
            self.inner.load_as(Holder::Stays, (most == Some(least)).then_some(least as u64))?;
        for entry in entries {
            let (id, fingerprint) = entry.map_err(|error| own_error(error.into()))?;
            with_words(fingerprint, |words| {
                loader.push_body(id.to_ref().into(), Body::bare(words), None)
            })?;
        }
        loader.commit()
    }

    /// [`bulk_load`](Self::bulk_load) of whole items.
    pub fn load_items(&self, items: impl IntoIterator<Item = (I, Item<F>)>) -> Result<LoadSummary> {
        let mut loader = self.inner.load_as(Holder::Stays, None)?;
        for (id, item) in items {
            loader.push_body(id.to_ref().into(), self.body_of(&item)?.get(), None)?;
        }
        loader.commit()
    }

    /// [`bulk_load`](Self::bulk_load) of another index's items, which must have the same attributes.
    ///
    /// If both record a recipe it must be the same. An empty index takes the other's, and any index
    /// takes its [highest id](crate::Info::highest_id) if that is higher.
    pub fn load_index(&self, other: &Snapshot<F, I>) -> Result<LoadSummary> {
        let mut loader = self.inner.load_as(Holder::Stays, Some(other.info().fingerprints))?;
        loader.push_index(&other.inner)?;
        loader.commit()
    }

    /// Writes the latest commit to a new file, while writers in any process go on. The copy has
    /// the newest format and this file's permissions, and appears synced and whole, or not at all. It
    /// is an error if `path` exists.
    ///
    /// It is built anew from verified entries, as by a load. Meanwhile it holds a [snapshot](Self::snapshot).
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        self.inner.backup(path)
    }

    /// Merges all segments into one and gives free space back, so that the file is near the size of a
    /// fresh load. It needs room for a second copy meanwhile, and upgrades an older format. Other threads
    /// may write while it merges; they and new readers wait while it moves pages.
    ///
    /// Fails with [`Error::SnapshotOpen`] while any process has a snapshot of the file.
    pub fn compact(&self) -> Result<()> {
        self.inner.compact()
    }
}

fn own_error(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error.downcast().map_or_else(Error::Source, |error| *error)
}

/// Fails if the index has another width or kind of id.
impl<F: Fingerprint, I: Id> TryFrom<AnyIndex> for Index<F, I> {
    type Error = Error;

    fn try_from(index: AnyIndex) -> Result<Self> {
        Ok(Self { inner: index.expecting(width_of::<F>(), I::KIND)?, types: PhantomData })
    }
}

impl<F: Fingerprint, I: Id> From<Index<F, I>> for AnyIndex {
    fn from(index: Index<F, I>) -> Self {
        index.inner
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Index<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
