use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::engine::Own;
use crate::fingerprint::typed::{with_words, words_of};
use crate::item::{Body, BodyBuf};
use crate::{AnyWriter, Filter, Fingerprint, Hit, Id, Item, Result};

/// A write transaction. Its queries see its own changes; nobody else does until
/// [`commit`](Self::commit), and dropping it discards them.
///
/// A commit waits for the disk, so gather many changes in one. For more than about a million,
/// [`Index::bulk_load`](crate::Index::bulk_load) is faster.
#[must_use = "changes are discarded unless the writer is committed"]
pub struct Writer<'a, F: Fingerprint, I: Id = u64> {
    inner: AnyWriter,
    types: PhantomData<&'a (F, I)>,
}

impl<F: Fingerprint, I: Id> Writer<'_, F, I> {
    pub(super) fn new(inner: AnyWriter) -> Self {
        Self { inner, types: PhantomData }
    }

    /// Adds an entry with this fingerprint alone, or replaces the whole item of an id that is present.
    pub fn insert(&mut self, id: I::Ref<'_>, fingerprint: F) -> Result<()> {
        with_words(fingerprint, |words| self.inner.put(id.into(), Body::bare(words)))
    }

    /// Adds an item, or replaces the whole item of an id that is present. One that the index cannot take
    /// is an error, and changes nothing.
    pub fn insert_item(&mut self, id: I::Ref<'_>, item: &Item<F>) -> Result<()> {
        self.inner.put(id.into(), self.body_of(item)?.get())
    }

    /// [`insert_unless_near`](Self::insert_unless_near) for an item, any of whose fingerprints can be near.
    pub fn insert_item_unless_near(
        &mut self,
        id: I::Ref<'_>,
        item: &Item<F>,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        self.inner.admit(id.into(), self.body_of(item)?.get(), radius, Own::Counts)
    }

    fn body_of(&self, item: &Item<F>) -> Result<BodyBuf> {
        self.inner.header()?.shape.body_of(item, words_of(&item.fingerprints))
    }

    /// Inserts unless an entry lies within `radius`, and then returns the nearest one instead.
    /// No other write can come between the search and the insertion.
    ///
    /// If `id` is present, its own entry counts too. To update an entry, use
    /// [`insert_unless_near_another`](Self::insert_unless_near_another).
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
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        with_words(fingerprint, |words| {
            self.inner.admit(id.into(), Body::bare(words), radius, Own::Counts)
        })
    }

    /// [`insert_unless_near`](Self::insert_unless_near), but the entry that `id` has already is no
    /// obstacle and is replaced. If another is near, that entry stays as it was.
    pub fn insert_unless_near_another(
        &mut self,
        id: I::Ref<'_>,
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        with_words(fingerprint, |words| {
            self.inner.admit(id.into(), Body::bare(words), radius, Own::Yields)
        })
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: I::Ref<'_>) -> Result<bool> {
        self.inner.remove(id)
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
        self.inner.remove_range(ids)
    }

    /// Removes the items that pass `filter`, and returns how many there were. With an attribute for the
    /// time, that is expiry for any kind of id; [`Filter`] has an example.
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        self.inner.remove_matching(filter)
    }

    /// As [`Snapshot::get`](crate::Snapshot::get).
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        Ok(self.inner.first_fingerprint(id.into())?.map(|words| F::from_words(&words)))
    }

    /// As [`Snapshot::within`](crate::Snapshot::within).
    pub fn within(&self, query: F, radius: u32) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, usize::MAX, radius)
    }

    /// As [`Snapshot::nearest`](crate::Snapshot::nearest).
    pub fn nearest(&self, query: F, k: usize) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, k, F::BITS)
    }

    /// As [`Snapshot::nearest_within`](crate::Snapshot::nearest_within).
    pub fn nearest_within(&self, query: F, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        with_words(query, |words| self.inner.search(words, k, radius))
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// other threads may write.
    pub fn commit(self) -> Result<()> {
        self.inner.commit()
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Writer<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
