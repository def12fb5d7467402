//! The handle of a write transaction.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};
use std::sync::MutexGuard;

use super::filter::{Filter, IdRange};
use super::write::transaction::Transaction;
use crate::fingerprint::bits::{Argument, Bits};
use crate::item::Detail;
use crate::patch::{Patch, PatchBuf};
use crate::{Error, Hit, Id, Item, Result};

/// A write transaction. Its queries see its own changes; nobody else does until
/// [`commit`](Self::commit), and dropping it discards them.
///
/// A commit waits for the disk, so gather many changes in one. For more than about a million,
/// [`Index::bulk_load`](crate::Index::bulk_load) is faster.
///
/// All other writes wait for it, so it stays on its thread, and a task that may move cannot hold it across
/// an `.await`:
///
/// ```compile_fail
/// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new()).unwrap();
/// tokio::spawn(async move {
///     let tx = index.write().unwrap();
///     tokio::task::yield_now().await;
///     tx.commit()
/// });
/// ```
#[must_use = "changes are discarded unless the writer is committed"]
pub struct Writer<'a, F: Bits, I: Id = u64> {
    pub(crate) transaction: HeldTransaction<'a>,
    /// For converting an item.
    room: PatchBuf,
    types: PhantomData<fn() -> (F, I)>,
    stays_on_its_thread: PhantomData<MutexGuard<'static, ()>>,
}

/// A write transaction that can be stored, and sent to another thread.
///
/// All other writes wait for it, those of the thread that has it too. So never hold it across an `.await`.
///
/// ```
/// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
/// let mut owned = index.write_owned()?;
/// owned.with(|tx| tx.insert(1, 0xff00))?;
/// std::thread::spawn(move || owned.commit()).join().unwrap()?;
/// assert_eq!(index.snapshot()?.len(), 1);
/// # Ok::<(), hamdex::Error>(())
/// ```
#[must_use = "changes are discarded unless the writer is committed"]
pub struct OwnedWriter<F: Bits, I: Id = u64> {
    transaction: Box<Transaction>,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Bits, I: Id> OwnedWriter<F, I> {
    pub(super) fn new(transaction: Transaction) -> Self {
        Self { transaction: Box::new(transaction), types: PhantomData }
    }

    /// Lends it to `work` as a [`Writer`].
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Writer<F, I>) -> T) -> T {
        work(&mut Writer::lent(&mut self.transaction))
    }

    /// As [`Writer::commit`].
    pub fn commit(self) -> Result<()> {
        self.transaction.commit()
    }
}

pub(crate) enum HeldTransaction<'a> {
    Owned(Box<Transaction>),
    /// That of a shared commit, for one call of [`Index::apply`](crate::Index::apply), or of an [`OwnedWriter`].
    Lent(&'a mut Transaction),
}

impl<'a, F: Bits, I: Id> Writer<'a, F, I> {
    pub(super) fn new(transaction: Transaction) -> Self {
        Self::holding(HeldTransaction::Owned(Box::new(transaction)))
    }

    pub(super) fn lent(transaction: &'a mut Transaction) -> Self {
        Self::holding(HeldTransaction::Lent(transaction))
    }

    fn holding(transaction: HeldTransaction<'a>) -> Self {
        Self {
            transaction,
            room: PatchBuf::default(),
            types: PhantomData,
            stays_on_its_thread: PhantomData,
        }
    }

    /// [`insert_item`](Self::insert_item) for a fingerprint alone.
    pub fn insert(&mut self, id: I::Ref<'_>, fingerprint: F::Ref<'_>) -> Result<()> {
        let width = self.transaction.file().width;
        fingerprint.as_words(width, |words| self.transaction.put(id.into(), Patch::bare(words)))
    }

    /// Adds an item. An id that is present keeps the attributes and the data that are not given, and its
    /// fingerprints are replaced. In a [multi](crate::Options::multi) index it gets all that this
    /// transaction gives it.
    ///
    /// An item that the index cannot take is an error, and changes nothing.
    pub fn insert_item(&mut self, id: I::Ref<'_>, item: &Item<F>) -> Result<()> {
        let patch = self.transaction.file().patch_of(item, &mut self.room)?;
        self.transaction.put(id.into(), patch)
    }

    /// Inserts a fingerprint or an [`Item`], and the id keeps the fingerprints that it has too. The index
    /// must be [multi](crate::Options::multi).
    pub fn append(&mut self, id: I::Ref<'_>, item: impl Into<Item<F>>) -> Result<()> {
        let item = item.into();
        let patch = self.transaction.file().patch_of(&item, &mut self.room)?;
        self.transaction.append(id.into(), patch)
    }

    /// Changes what `change` gives of an id's item, and returns whether the id is present. It needs no
    /// fingerprints; any that it has become the id's only ones.
    ///
    /// ```
    /// use hamdex::{Index, Item, Options};
    ///
    /// let options = Options::new().multi(true).attributes(["views"]);
    /// let index = Index::<u64>::temporary(std::env::temp_dir(), &options)?;
    /// index.insert_item(1, &Item::new([0xff00]).attribute("views", 7).data("A cat"))?;
    ///
    /// let mut tx = index.write()?;
    /// let views = tx.attribute(1, "views")?.expect("1 is there");
    /// tx.update(1, &Item::new([]).attribute("views", views + 1))?;
    /// tx.append(1, 0xff01)?;
    /// assert_eq!(tx.item(1)?, Some(Item::new([0xff00, 0xff01]).attribute("views", 8).data("A cat")));
    /// tx.commit()?;
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn update(&mut self, id: I::Ref<'_>, change: &Item<F>) -> Result<bool> {
        let patch = self.transaction.file().patch_of(change, &mut self.room)?;
        self.transaction.update(id.into(), patch)
    }

    /// [`update`](Self::update) for each item that passes `filter`. Returns how many there were.
    pub fn update_matching(&mut self, filter: &Filter, change: &Item<F>) -> Result<u64> {
        let patch = self.transaction.file().patch_of(change, &mut self.room)?;
        self.transaction.update_matching(filter, patch)
    }

    /// Inserts a fingerprint or an [`Item`], unless an entry lies within `radius` of it, and then returns
    /// the nearest one instead. No other write can come between the search and the insertion.
    ///
    /// If `id` is present, its entry counts too. To update an entry, use
    /// [`insert_unless_near_among`](Self::insert_unless_near_among).
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let index = hamdex::Index::<u64>::create(folder.path().join("seen.hdx"))?;
    /// let mut tx = index.write()?;
    /// assert!(tx.insert_unless_near(1, 0xff00, 3)?.is_none());
    /// let earlier = tx.insert_unless_near(2, 0xff01, 3)?.unwrap();
    /// assert_eq!((earlier.id, earlier.distance), (1, 1));
    /// tx.commit()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert_unless_near(
        &mut self,
        id: I::Ref<'_>,
        item: impl Into<Item<F>>,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        self.insert_unless_near_among(id, item, radius, &Filter::new())
    }

    /// [`insert_unless_near`](Self::insert_unless_near), where only the entries that pass `filter` can
    /// stand in the way.
    ///
    /// ```
    /// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
    /// let mut tx = index.write()?;
    /// tx.insert(1, 0xff00)?;
    /// let others = hamdex::Filter::new().except([1]);
    /// assert!(tx.insert_unless_near_among(1, 0xff01, 3, &others)?.is_none());
    /// assert_eq!(tx.get(1)?, Some(0xff01));
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn insert_unless_near_among(
        &mut self,
        id: I::Ref<'_>,
        item: impl Into<Item<F>>,
        radius: u32,
        filter: &Filter,
    ) -> Result<Option<Hit<I>>> {
        let item = item.into();
        let patch = self.transaction.file().patch_of(&item, &mut self.room)?;
        self.transaction.put_unless_near(id.into(), patch, radius, filter)
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: I::Ref<'_>) -> Result<bool> {
        self.transaction.remove(id.into())
    }

    /// Removes the entries whose ids lie in a range, and returns how many there were. It only marks
    /// them, so where ids grow with time it expires any number of them cheaply.
    ///
    /// ```
    /// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
    /// index.bulk_load((0..100).map(|day| (day, !day)))?;
    /// let mut tx = index.write()?;
    /// assert_eq!(tx.remove_range(..93)?, 93);
    /// tx.commit()?;
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn remove_range<'i>(&mut self, ids: impl RangeBounds<I::Ref<'i>>) -> Result<u64> {
        self.transaction.remove_range(&IdRange::new(ids))
    }

    /// Removes the items that pass `filter`, and returns how many there were. With an attribute for the
    /// time, that is expiry for any kind of id; [`Filter`] has an example.
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        self.transaction.remove_matching(filter)
    }

    /// As [`Snapshot::get`](crate::Snapshot::get).
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        let body = self.transaction.read(id.into(), Detail::FirstFingerprint)?;
        Ok(body.map(|body| F::unpack(&body.words, self.transaction.file().width)))
    }

    /// As [`Snapshot::item`](crate::Snapshot::item).
    pub fn item(&self, id: I::Ref<'_>) -> Result<Option<Item<F>>> {
        let file = self.transaction.file();
        let body = self.transaction.read(id.into(), Detail::All)?;
        Ok(body.map(|body| file.shape.item_of(body.get(), file.width)))
    }

    /// As [`Snapshot::attribute`](crate::Snapshot::attribute).
    pub fn attribute(&self, id: I::Ref<'_>, name: &str) -> Result<Option<i64>> {
        self.transaction.attribute(id.into(), name)
    }

    /// As [`Snapshot::data`](crate::Snapshot::data).
    pub fn data(&self, id: I::Ref<'_>) -> Result<Option<Vec<u8>>> {
        self.transaction.data(id.into())
    }

    /// As [`Snapshot::within`](crate::Snapshot::within).
    pub fn within(&self, query: F::Ref<'_>, radius: u32) -> Result<Vec<Hit<I>>> {
        self.search(query, usize::MAX, radius)
    }

    /// As [`Snapshot::nearest`](crate::Snapshot::nearest).
    pub fn nearest(&self, query: F::Ref<'_>, k: usize) -> Result<Vec<Hit<I>>> {
        self.search(query, k, u32::MAX)
    }

    pub(crate) fn search(&self, query: F::Ref<'_>, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        let width = self.transaction.file().width;
        query.as_words(width, |words| self.transaction.search(words, k, radius, &Filter::new()))
    }

    /// The [highest id](crate::Info::highest_id) so far, after which new ones can be numbered.
    pub fn highest_id(&self) -> Result<Option<u64>> {
        Ok(self.transaction.header()?.highest_id)
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub(crate) fn prepare_commit(&mut self) -> Result<()> {
        self.transaction.prepare_commit()
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// others may write.
    pub fn commit(self) -> Result<()> {
        match self.transaction {
            HeldTransaction::Owned(transaction) => transaction.commit(),
            HeldTransaction::Lent(_) => {
                Err(Error::invalid("a writer that is only lent cannot commit"))
            }
        }
    }
}

impl Deref for HeldTransaction<'_> {
    type Target = Transaction;

    #[inline]
    fn deref(&self) -> &Transaction {
        match self {
            Self::Owned(transaction) => transaction,
            Self::Lent(transaction) => transaction,
        }
    }
}

impl DerefMut for HeldTransaction<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Transaction {
        match self {
            Self::Owned(transaction) => transaction,
            Self::Lent(transaction) => transaction,
        }
    }
}

impl<F: Bits, I: Id> fmt::Debug for Writer<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.transaction.file().store.path();
        f.debug_struct("Writer").field("path", &path).finish_non_exhaustive()
    }
}

impl<F: Bits, I: Id> fmt::Debug for OwnedWriter<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.transaction.file().store.path();
        f.debug_struct("OwnedWriter").field("path", &path).finish_non_exhaustive()
    }
}
