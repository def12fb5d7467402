use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::engine::Own;
use crate::fingerprint::typed::{width_of, with_words};
use crate::fingerprint::width::MAX_WORDS;
use crate::{AnyWriter, Fingerprint, Hit, Id, Result};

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

    /// Adds an entry, or replaces the fingerprint of an id that is present.
    pub fn insert(&mut self, id: I::Ref<'_>, fingerprint: F) -> Result<()> {
        with_words(fingerprint, |words| self.inner.change(id.into(), Some(words)))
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
        with_words(fingerprint, |words| self.inner.admit(id.into(), words, radius, Own::Counts))
    }

    /// [`insert_unless_near`](Self::insert_unless_near), but the entry that `id` has already is no
    /// obstacle and is replaced. If another is near, that entry stays as it was.
    pub fn insert_unless_near_another(
        &mut self,
        id: I::Ref<'_>,
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        with_words(fingerprint, |words| self.inner.admit(id.into(), words, radius, Own::Yields))
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: I::Ref<'_>) -> Result<bool> {
        self.inner.remove(id)
    }

    /// Removes the entries whose ids lie in a range, and returns how many there were. It only marks
    /// their rows, so where ids grow with time it expires any number of them cheaply.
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

    /// The fingerprint of an id.
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        let words = &mut [0; MAX_WORDS][..width_of::<F>().words()];
        Ok(self.inner.read(id.into(), words)?.then(|| F::from_words(words)))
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
