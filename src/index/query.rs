use std::fmt;
use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeBounds};

use crate::fingerprint::typed::{with_words, words_of};
use crate::{
    AnyQuery, Filter, Fingerprint, Graph, Hit, Hits, Id, Items, Match, Pairs, Progress, Result,
    Stats,
};

/// A query on one snapshot, from [`Snapshot::query`](crate::Snapshot::query). Say what counts as
/// a hit, then run it as often as you like, from any thread.
///
/// An id must meet all the conditions. The others are as if absent, so `k` gives exactly the
/// nearest of those that do. The conditions are prepared at the first run; keep the query to spare
/// later runs that work.
///
/// ```
/// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
/// index.bulk_load([(1, 0b0000), (2, 0b0001), (3, 0b0011), (4, 0b1111)])?;
/// let view = index.snapshot()?;
///
/// let recent = view.query().k(1).range(3..);
/// assert_eq!(recent.near(0)?[0].id, 3);
/// assert_eq!(recent.near_id(3)?.expect("3 is there")[0].id, 4);
///
/// let hits = view.query().radius(1).except([2]).near_each(&[0b0001, 0b1000_1000, 0b1110])?;
/// assert_eq!((hits.offsets, hits.ids), (vec![0, 2, 2, 3], vec![1, 3, 4]));
///
/// for entry in view.query().k(2).graph() {
///     let (id, neighbours) = entry?;
///     assert!(neighbours.len() == 2 && neighbours.iter().all(|hit| hit.id != id));
/// }
/// # Ok::<(), hamdex::Error>(())
/// ```
#[must_use]
pub struct Query<'a, F: Fingerprint, I: Id = u64> {
    pub(crate) inner: AnyQuery<'a>,
    types: PhantomData<fn() -> (F, I)>,
}

impl<'a, F: Fingerprint, I: Id> Query<'a, F, I> {
    pub(super) fn new(inner: AnyQuery<'a>) -> Self {
        Self { inner, types: PhantomData }
    }

    /// Finds only the `k` nearest.
    pub fn k(self, k: usize) -> Self {
        Self::new(self.inner.k(k))
    }

    /// Finds only what lies within `radius`.
    pub fn radius(self, radius: u32) -> Self {
        Self::new(self.inner.radius(radius))
    }

    /// Considers only these ids, of which any may be absent. A short list is searched directly.
    pub fn only<'i>(self, ids: impl IntoIterator<Item = I::Ref<'i>>) -> Self {
        Self::new(self.inner.only(ids))
    }

    /// Considers all but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item = I::Ref<'i>>) -> Self {
        Self::new(self.inner.except(ids))
    }

    /// Considers only the ids in a range. A scan reads only that range.
    pub fn range<'i>(self, ids: impl RangeBounds<I::Ref<'i>>) -> Self {
        Self::new(self.inner.range(ids))
    }

    /// Considers only the ids that `predicate` accepts. It may be asked about any id, more than
    /// once and from any thread, and must always answer the same.
    pub fn filter(self, predicate: impl Fn(&I) -> bool + Send + Sync + 'a) -> Self {
        Self::new(self.inner.filter(move |id| predicate(&I::from_any_id(id.into()))))
    }

    /// Considers only the items that pass `filter`. Where that is the only condition, what the filter
    /// has worked out for earlier queries is used again.
    pub fn matching(self, filter: &Filter<'a>) -> Self {
        Self::new(self.inner.matching(filter))
    }

    /// Calls `observer`, from any thread, as a run advances, and many times a second in a long one.
    /// `ControlFlow::Break` ends the run with [`Error::Cancelled`](crate::Error::Cancelled).
    ///
    /// For pairs and clusters it takes the place of [the index's](crate::Options::on_progress).
    pub fn on_progress(
        self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Self {
        Self::new(self.inner.on_progress(observer))
    }

    /// The hits of one fingerprint.
    pub fn near(&self, fingerprint: F) -> Result<Vec<Hit<I>>> {
        Ok(self.explain(fingerprint)?.0)
    }

    /// [`near`](Self::near), with a report of what the search did.
    pub fn explain(&self, fingerprint: F) -> Result<(Vec<Hit<I>>, Stats)> {
        with_words(fingerprint, |words| self.inner.explain_words(words))
    }

    /// The hits of a stored entry, which is left out of them and need not meet the conditions
    /// itself. It asks with all its fingerprints. `None` if the id is absent.
    pub fn near_id(&self, id: I::Ref<'_>) -> Result<Option<Vec<Hit<I>>>> {
        Ok(self.inner.explain_entry(id.into())?.map(|(hits, _)| hits))
    }

    /// [`near`](Self::near) for each fingerprint, in parallel. Queries share the memory that they
    /// read, so a large batch is several times faster than a loop even on one thread. With number
    /// ids, nothing is allocated for each query.
    pub fn near_each(&self, fingerprints: &[F]) -> Result<Hits<I>> {
        self.inner.flat_hits(&words_of(fingerprints))
    }

    /// Takes several fingerprints as one item, such as the frames of a clip, and finds each id that has
    /// one within the radius of any of them. The ids that the most of them match come first, then the
    /// nearest, then the lowest; `k` limits the list. Set a radius, or every id matches them all.
    ///
    /// ```
    /// # use hamdex::{Index, Options};
    /// let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new().multi(true))?;
    /// index.bulk_load([(1, 0xff), (1, 0xff00), (2, 0xff01)])?;
    /// let found = index.snapshot()?.query().radius(1).together(&[0xfe, 0xff01])?;
    /// assert_eq!(Vec::from_iter(found.iter().map(|own| (own.id, own.matched))), [(1, 2), (2, 1)]);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn together(&self, fingerprints: &[F]) -> Result<Vec<Match<I>>> {
        self.inner.matches(words_of(fingerprints))
    }

    /// Every item that meets the conditions, whole and in the order of the ids.
    pub fn items(self) -> Items<'a, F, I> {
        self.inner.items_of(|_, words| F::from_words(words))
    }

    pub(super) fn nested_hits(&self, fingerprints: &[F]) -> Result<Vec<Vec<Hit<I>>>> {
        self.inner.nested_hits(&words_of(fingerprints))
    }

    /// The neighbour graph: [`near_id`](Self::near_id) for every entry, in the order of the ids.
    /// It is found in batches as the iterator is read, so memory does not grow with the index.
    pub fn graph(self) -> Graph<'a, I> {
        Graph::new(self.inner)
    }

    /// The groups of two or more entries that pairs within the radius connect. Members are in the
    /// order of their ids, and groups in the order of their first members. It is an error to have
    /// set `k`.
    ///
    /// A chain of near entries is one group, however far apart its ends are. Memory grows with the
    /// entries that are in a group.
    pub fn clusters(&self) -> Result<Vec<Vec<I>>> {
        self.inner.clusters_of()
    }
}

/// These search on other threads while the caller goes on, so the query's callbacks cannot borrow.
impl<F: Fingerprint, I: Id> Query<'static, F, I> {
    /// Every pair of entries within the radius, once, in no promised order. It is an error to have
    /// set `k`.
    ///
    /// Pairs are found as the iterator is read, so memory does not grow with their number. `n`
    /// equal fingerprints make `n(n − 1)/2` pairs; [`clusters`](Self::clusters) takes them in
    /// linear time. Where ids have several fingerprints, all pairs are first sorted within the budget.
    pub fn pairs(self) -> Result<Pairs<I>> {
        self.inner.pairs_of()
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Query<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
