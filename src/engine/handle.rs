use std::path::Path;
use std::sync::Arc;

use super::backup::backup;
use super::check::check;
use super::compact::compact;
use super::gate::Holder;
use super::loader::Loader;
use super::options::Options;
use super::queue::Queue;
use super::shared::Shared;
use super::snapshot::AnySnapshot;
use super::state::State;
use super::writer::{AnyWriter, Own};
use crate::item::Shape;
use crate::store::{MergeFailure, Settings, Store, StoredCommit};
use crate::support::debug::debug_as;
use crate::support::progress::Observer;
use crate::{AnyId, Error, Hit, IdKind, IdRef, Item, Result, Width};

/// An index whose width and kind of id are known only at run time. It opens any index file, and
/// [`Index`](crate::Index) is a typed shell around it, with the same promises.
///
/// A fingerprint is a slice of bytes, most significant first. One of another length, or an id of
/// the other kind, is an error.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("photos.hdx");
/// use hamdex::{AnyId, AnyIndex, IdKind, Options, Width};
///
/// let index = AnyIndex::create(&path, Width::new(144)?, IdKind::Text, &Options::new())?;
/// let mut loader = index.load()?;
/// loader.push("a.jpg", &[0x0f; 18])?;
/// loader.commit()?;
///
/// let view = AnyIndex::open_read_only(&path, &Options::new())?.snapshot()?;
/// let hits = view.query().k(1).near(&vec![0x1f; view.width().bytes()])?;
/// assert_eq!((&hits[0].id, hits[0].distance), (&AnyId::Text("a.jpg".into()), 18));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct AnyIndex {
    shared: Arc<Shared>,
    queue: Arc<Queue>,
}

impl AnyIndex {
    /// Creates an empty index. It is an error if the file exists.
    pub fn create(
        path: impl AsRef<Path>,
        width: Width,
        ids: IdKind,
        options: &Options,
    ) -> Result<Self> {
        let header = options.new_header(width, ids)?;
        Self::on(Store::create(path.as_ref(), header, &options.settings())?, options)
    }

    /// As [`Index::temporary`](crate::Index::temporary).
    pub fn temporary(
        folder: impl AsRef<Path>,
        width: Width,
        ids: IdKind,
        options: &Options,
    ) -> Result<Self> {
        let header = options.new_header(width, ids)?;
        Self::on(Store::temporary(folder.as_ref(), header, &options.settings())?, options)
    }

    /// As [`Index::open`](crate::Index::open).
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_by(Store::open, path.as_ref(), options)
    }

    /// As [`Index::open_read_only`](crate::Index::open_read_only).
    pub fn open_read_only(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::open_by(Store::open_read_only, path.as_ref(), options)
    }

    /// As [`Index::open_or_create`](crate::Index::open_or_create). An index that exists must have
    /// this width and kind of id.
    pub fn open_or_create(
        path: impl AsRef<Path>,
        width: Width,
        ids: IdKind,
        options: &Options,
    ) -> Result<Self> {
        let path = path.as_ref();
        let index = match Self::open(path, options) {
            Err(Error::NotFound { .. }) => match Self::create(path, width, ids, options) {
                Err(Error::AlreadyExists { .. }) => Self::open(path, options),
                created => created,
            },
            opened => opened,
        };
        let index = index?.expecting(width, ids)?;
        options.check_shape(path, &index.shared.first_header)?;
        Ok(index)
    }

    /// As [`Index::is_replaced`](crate::Index::is_replaced).
    pub fn is_replaced(&self) -> bool {
        self.shared.store.is_replaced()
    }

    /// As [`Index::reopen`](crate::Index::reopen), whatever width and kind of id the file now has.
    pub fn reopen(&self) -> Result<Self> {
        let Shared { store, options, .. } = &*self.shared;
        let nameless = || Error::invalid("a temporary index cannot be reopened");
        let open = if store.is_writable() { Self::open } else { Self::open_read_only };
        open(store.name().ok_or_else(nameless)?, options)
    }

    /// As [`Index::merge_failure`](crate::Index::merge_failure).
    pub fn merge_failure(&self) -> Result<Option<String>> {
        let failure = match self.shared.store.is_writable() {
            true => self.shared.merge_health.failure(),
            false => StoredCommit::latest(&self.shared.store)?.merge_failure(),
        };
        Ok(failure.map(|MergeFailure { is_damage, cause }| match is_damage {
            true => format!("the index is damaged ({cause})"),
            false => cause,
        }))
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
        Ok(Self { shared: Shared::new(store, options)?, queue: Arc::default() })
    }

    pub(crate) fn expecting(self, width: Width, ids: IdKind) -> Result<Self> {
        let store = &self.shared.store;
        StoredCommit::latest(store)?.header.check_comparable(store.path(), width, None)?;
        self.shared.check_kind(ids).map(|()| self)
    }

    #[cfg(feature = "dedup")]
    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.shared.store
    }

    /// The width of its fingerprints.
    pub fn width(&self) -> Width {
        self.shared.width
    }

    /// The kind of its ids.
    pub fn ids(&self) -> IdKind {
        self.shared.ids
    }

    /// As [`Index::snapshot`](crate::Index::snapshot).
    pub fn snapshot(&self) -> Result<AnySnapshot> {
        AnySnapshot::new(self.shared.clone())
    }

    /// As [`Index::insert`](crate::Index::insert).
    pub fn insert<'i>(&self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        let (id, fingerprint) = (AnyId::from(id.into()), fingerprint.to_vec());
        self.write_one(move |writer| writer.insert(&id, &fingerprint))
    }

    /// As [`Index::insert_item`](crate::Index::insert_item).
    pub fn insert_item<'i>(&self, id: impl Into<IdRef<'i>>, item: &Item) -> Result<()> {
        let (id, body) = (AnyId::from(id.into()), self.shared.body_of(item)?);
        self.write_one(move |writer| writer.put((&id).into(), body.get()))
    }

    /// As [`Index::insert_item_unless_near`](crate::Index::insert_item_unless_near).
    pub fn insert_item_unless_near<'i>(
        &self,
        id: impl Into<IdRef<'i>>,
        item: &Item,
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        let (id, body) = (AnyId::from(id.into()), self.shared.body_of(item)?);
        self.write_one(move |writer| writer.admit((&id).into(), body.get(), radius, Own::Counts))
    }

    /// As [`Index::insert_unless_near`](crate::Index::insert_unless_near).
    pub fn insert_unless_near<'i>(
        &self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        let (id, fingerprint) = (AnyId::from(id.into()), fingerprint.to_vec());
        self.write_one(move |writer| writer.insert_unless_near(&id, &fingerprint, radius))
    }

    /// As [`Index::insert_unless_near_another`](crate::Index::insert_unless_near_another).
    pub fn insert_unless_near_another<'i>(
        &self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        let (id, fingerprint) = (AnyId::from(id.into()), fingerprint.to_vec());
        self.write_one(move |writer| writer.insert_unless_near_another(&id, &fingerprint, radius))
    }

    /// As [`Index::remove`](crate::Index::remove).
    pub fn remove<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<bool> {
        let id = AnyId::from(id.into());
        self.write_one(move |writer| writer.remove(&id))
    }

    pub(crate) fn write_one<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut AnyWriter) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_one_observed(change, None)
    }

    /// `observer` can cancel the merge that may follow.
    pub(crate) fn write_one_observed<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut AnyWriter) -> Result<T> + Send + 'static,
        observer: Option<&Observer>,
    ) -> Result<T> {
        self.queue.run(&self.shared, change, observer)
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.shared.shape
    }

    /// As [`Index::write_owned`](crate::Index::write_owned).
    pub fn write(&self) -> Result<AnyWriter> {
        self.write_as(Holder::MayMove)
    }

    pub(crate) fn write_as(&self, holder: Holder) -> Result<AnyWriter> {
        AnyWriter::new(self.shared.clone(), holder)
    }

    /// Starts a [bulk load](crate::Index::bulk_load), which waits its turn as
    /// [`write`](Self::write) does.
    pub fn load(&self) -> Result<Loader> {
        self.load_as(Holder::MayMove, None)
    }

    pub(crate) fn load_as(&self, holder: Holder, expected: Option<u64>) -> Result<Loader> {
        Loader::new(self.shared.clone(), holder, expected)
    }

    /// As [`Index::backup`](crate::Index::backup).
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        backup(&State::latest(self.shared.clone())?, path.as_ref())
    }

    /// As [`Index::compact`](crate::Index::compact).
    pub fn compact(&self) -> Result<()> {
        self.compact_observed(self.shared.options.observer.as_deref())
    }

    pub(crate) fn compact_observed(&self, observer: Option<&Observer>) -> Result<()> {
        compact(&self.shared, observer)
    }
}

debug_as!(<> AnyIndex, "Index", |own| { path: own.shared.store.path() });
