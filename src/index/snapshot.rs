use std::fmt;
use std::marker::PhantomData;

use super::query::Query;
use crate::engine::FingerprintCursor;
use crate::fingerprint::typed::with_words;
use crate::item::{BodyBuf, Detail};
use crate::{AnySnapshot, Fingerprint, Hit, Id, Info, Item, Kernel, Pairs, Plan, Result, Stats};

/// One commit of an index, which never changes. Threads may share it, and clones are cheap.
///
/// Every query is exact. A radius includes its bound, and one above the width means the width.
/// Hits come by distance, then by id.
#[derive(Clone)]
pub struct Snapshot<F: Fingerprint, I: Id = u64> {
    pub(crate) inner: AnySnapshot,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Fingerprint, I: Id> Snapshot<F, I> {
    pub(super) fn new(inner: AnySnapshot) -> Self {
        Self { inner, types: PhantomData }
    }

    /// The number of entries, which is that of ids.
    pub fn len(&self) -> u64 {
        self.inner.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What the index holds at this commit.
    pub fn info(&self) -> Info {
        self.inner.info()
    }

    /// Copies the index to the process's own memory, as far as the budget allows. Queries then never
    /// wait for the disk, and huge pages make them up to twice as fast. The copy serves later snapshots
    /// too, until its segment is merged.
    pub fn preload(&self) -> Result<()> {
        self.inner.preload()
    }

    /// How many bytes of address space the system has refused, as under `ulimit -v`, for the map or for
    /// [`preload`](Self::preload). Answers are the same, but slower. Usually 0.
    pub fn cache_shortfall(&self) -> usize {
        self.inner.cache_shortfall()
    }

    /// The fingerprint of an id; of [several](crate::Options::multi), the first.
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        let body = &mut BodyBuf::default();
        Ok(self
            .inner
            .read(id.into(), Detail::FirstFingerprint, body)?
            .map(|_| F::from_words(&body.words)))
    }

    /// The whole item of an id.
    pub fn item(&self, id: I::Ref<'_>) -> Result<Option<Item<F>>> {
        self.inner.item_of(id.into(), F::from_words)
    }

    /// One attribute of an id, without reading the rest of its item. An unknown name is an error.
    pub fn attribute(&self, id: I::Ref<'_>, name: &str) -> Result<Option<i64>> {
        self.inner.attribute(id, name)
    }

    /// The data of an id, without reading the rest of its item. It is empty if there is none.
    pub fn data(&self, id: I::Ref<'_>) -> Result<Option<Vec<u8>>> {
        self.inner.data(id)
    }

    /// Every fingerprint with its id, in the order of the ids.
    pub fn iter(&self) -> Entries<'_, F, I> {
        Entries { cursor: self.inner.fingerprints(), types: PhantomData }
    }

    /// Starts a query with any options. The methods below are shorthands for the common ones.
    pub fn query<'a>(&self) -> Query<'a, F, I> {
        Query::new(self.inner.query())
    }

    /// Every entry within `radius` of `query`.
    pub fn within(&self, query: F, radius: u32) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, usize::MAX, radius)
    }

    /// The `k` entries nearest to `query`, or all if there are fewer.
    pub fn nearest(&self, query: F, k: usize) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, k, F::BITS)
    }

    /// The `k` nearest of the entries within `radius` of `query`.
    pub fn nearest_within(&self, query: F, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        Ok(self.explain(query, k, radius)?.0)
    }

    /// [`nearest_within`](Self::nearest_within), with a report of what the query did. Pass
    /// `usize::MAX` or `u32::MAX` to leave `k` or `radius` open.
    pub fn explain(&self, query: F, k: usize, radius: u32) -> Result<(Vec<Hit<I>>, Stats)> {
        with_words(query, |words| self.inner.explain(words, k, radius))
    }

    /// [`within`](Self::within) for each query, in parallel.
    pub fn within_batch(&self, queries: &[F], radius: u32) -> Result<Vec<Vec<Hit<I>>>> {
        self.nearest_within_batch(queries, usize::MAX, radius)
    }

    /// [`nearest`](Self::nearest) for each query, in parallel. Queries share the memory that they
    /// read, so a large batch is several times faster than a loop even on one thread.
    pub fn nearest_batch(&self, queries: &[F], k: usize) -> Result<Vec<Vec<Hit<I>>>> {
        self.nearest_within_batch(queries, k, F::BITS)
    }

    /// [`nearest_within`](Self::nearest_within) for each query, in parallel.
    pub fn nearest_within_batch(
        &self,
        queries: &[F],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Vec<Hit<I>>>> {
        self.query().k(k).radius(radius).nested_hits(queries)
    }

    /// Every pair of entries within `radius`; see [`Query::pairs`].
    pub fn pairs(&self, radius: u32) -> Result<Pairs<I>> {
        self.query().radius(radius).pairs()
    }

    /// Every pair within `radius` of an entry of this snapshot and one of `other`; see
    /// [`Query::pairs_against`].
    pub fn pairs_against<J: Id>(&self, other: &Snapshot<F, J>, radius: u32) -> Result<Pairs<I, J>> {
        self.query().radius(radius).pairs_against(other)
    }

    /// The groups of two or more entries that pairs within `radius` connect; see
    /// [`Query::clusters`].
    pub fn clusters(&self, radius: u32) -> Result<Vec<Vec<I>>> {
        self.query().radius(radius).clusters()
    }

    /// The same commit, searched by `plan`. For tests and measurements.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self::new(self.inner.with_plan(plan))
    }

    /// The same commit, searched with `kernel`. For tests and measurements.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self::new(self.inner.with_kernel(kernel))
    }

    /// The same commit, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self::new(self.inner.with_threads(threads))
    }
}

impl<F: Fingerprint, I: Id> Query<'static, F, I> {
    /// Every pair within the radius of an entry of this snapshot and one of `other`. Conditions on
    /// ids apply to this snapshot alone.
    ///
    /// If both record a recipe it must be the same. The smaller side may first be copied, in memory or
    /// past the budget in the system's temporary folder.
    pub fn pairs_against<J: Id>(self, other: &Snapshot<F, J>) -> Result<Pairs<I, J>> {
        self.inner.pairs_between(&other.inner)
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Snapshot<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl<'a, F: Fingerprint, I: Id> IntoIterator for &'a Snapshot<F, I> {
    type Item = Result<(I, F)>;
    type IntoIter = Entries<'a, F, I>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The `(id, fingerprint)` entries of a snapshot, from [`Snapshot::iter`]. Ends after an error.
#[must_use]
pub struct Entries<'a, F: Fingerprint, I: Id = u64> {
    cursor: FingerprintCursor,
    types: PhantomData<&'a Snapshot<F, I>>,
}

impl<F: Fingerprint, I: Id> Iterator for Entries<'_, F, I> {
    type Item = Result<(I, F)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.cursor.next(|id, fingerprint| (I::from_any_id(id.into()), F::from_words(fingerprint)))
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Entries<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entries").finish_non_exhaustive()
    }
}
