//! The query builder.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeBounds};

use super::filter::Filter;
use super::read::batch::Hits;
use super::read::entries::ItemCursor;
use super::read::graph::Graph;
use super::read::pairs::Pairs;
use super::read::reader::Reader;
use super::read::runner::Runner;
use super::read::together::Match;
use crate::fingerprint::bits::{Argument, Bits, Element};
use crate::{AnyId, Error, Hit, Id, Item, Progress, Result, Stats};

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
/// let snapshot = index.snapshot()?;
///
/// let recent = snapshot.query().k(1).range(3..);
/// assert_eq!(recent.near(0)?[0].id, 3);
/// assert_eq!(recent.near_id(3)?.expect("3 is there")[0].id, 4);
///
/// let hits = snapshot.query().radius(1).except([2]).near_each(&[0b0001, 0b1000_1000, 0b1110])?;
/// assert_eq!((hits.offsets, hits.ids), (vec![0, 2, 2, 3], vec![1, 3, 4]));
///
/// for entry in snapshot.query().k(2).graph() {
///     let (id, neighbours) = entry?;
///     assert!(neighbours.len() == 2 && neighbours.iter().all(|hit| hit.id != id));
/// }
/// # Ok::<(), hamdex::Error>(())
/// ```
#[must_use]
pub struct Query<'a, F: Bits, I: Id = u64> {
    pub(super) runner: Runner<'a>,
    types: PhantomData<fn() -> (F, I)>,
}

/// What counts as a hit.
impl<'a, F: Bits, I: Id> Query<'a, F, I> {
    pub(super) fn new(reader: Reader) -> Self {
        Self { runner: Runner::new(reader), types: PhantomData }
    }

    /// Finds only the `k` nearest.
    pub fn k(mut self, k: usize) -> Self {
        self.runner.k = k;
        self
    }

    /// Finds only what lies within `radius`.
    pub fn radius(mut self, radius: u32) -> Self {
        self.runner.radius = radius;
        self
    }

    /// For pairs and clusters: two ids count only if each has at least `count` different fingerprints within
    /// the radius of one of the other's. So one shared black frame does not join two videos. The default is 1,
    /// and any other is an error for other runs.
    ///
    /// ```
    /// # use hamdex::{Index, Options};
    /// let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new().multi(true))?;
    /// index.bulk_load([(1, 0), (1, 0xff00), (2, 0), (2, 0xff01), (3, 0), (3, 0x00ff)])?;
    /// let query = index.snapshot()?.query().radius(1);
    /// assert_eq!(query.clusters()?, [[1, 2, 3]]);
    /// assert_eq!(query.matched(2).clusters()?, [[1, 2]]);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn matched(mut self, count: u32) -> Self {
        self.runner.matched = count as usize;
        self
    }

    /// Considers only these ids, of which any may be absent. A short list is searched directly.
    pub fn only<'i>(self, ids: impl IntoIterator<Item = I::Ref<'i>>) -> Self {
        self.matching(&Filter::new().only(ids))
    }

    /// Considers all but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item = I::Ref<'i>>) -> Self {
        self.matching(&Filter::new().except(ids))
    }

    /// Considers only the ids in a range. A scan reads only that range.
    pub fn range<'i>(self, ids: impl RangeBounds<I::Ref<'i>>) -> Self {
        self.matching(&Filter::new().range(ids))
    }

    /// Considers only the ids that `predicate` accepts. It may be asked about any id, more than
    /// once and from any thread, and must always answer the same.
    pub fn filter(self, predicate: impl Fn(&I) -> bool + Send + Sync + 'a) -> Self {
        self.matching(&Filter::new().predicate(move |id| predicate(&I::from_any_id(id.into()))))
    }

    /// Considers only the items that pass `filter`. Where that is the only condition, what the filter
    /// has worked out for earlier queries is used again.
    pub fn matching(mut self, filter: &Filter<'a>) -> Self {
        self.runner.add_filter(filter);
        self
    }

    /// Calls `observer`, from any thread, as a run advances, and many times a second in a long one.
    /// `ControlFlow::Break` ends the run with [`Error::Cancelled`](crate::Error::Cancelled).
    ///
    /// For pairs and clusters it takes the place of [the index's](crate::Options::on_progress).
    pub fn on_progress(
        mut self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'a,
    ) -> Self {
        self.runner.observer = Some(Box::new(observer));
        self
    }
}

/// Runs that return their hits.
impl<'a, F: Bits, I: Id> Query<'a, F, I> {
    /// The hits of one fingerprint.
    pub fn near(&self, fingerprint: F::Ref<'_>) -> Result<Vec<Hit<I>>> {
        let (hits, _) = self.explain(fingerprint)?;
        Ok(hits)
    }

    /// [`near`](Self::near), with a report of what the search did.
    pub fn explain(&self, fingerprint: F::Ref<'_>) -> Result<(Vec<Hit<I>>, Stats)> {
        let answer =
            fingerprint.as_words(self.runner.reader.width(), |words| self.runner.answer(words))?;
        Ok((answer.hits, answer.stats))
    }

    /// The hits of a stored entry, which is left out of them and need not meet the conditions
    /// itself. It asks with all its fingerprints. `None` if the id is absent.
    pub fn near_id(&self, id: I::Ref<'_>) -> Result<Option<Vec<Hit<I>>>> {
        self.runner.near_id(id.into())
    }

    /// [`near`](Self::near) for each fingerprint, in parallel. Queries share the memory that they
    /// read, so a large batch is several times faster than a loop even on one thread. With number
    /// ids, nothing is allocated for each query.
    pub fn near_each(&self, fingerprints: &[F::Element]) -> Result<Hits<I>> {
        self.runner.flat_hits(&self.words_of(fingerprints)?)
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
    /// assert_eq!(Vec::from_iter(found.iter().map(|hit| (hit.id, hit.matched))), [(1, 2), (2, 1)]);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn together(&self, fingerprints: &[F::Element]) -> Result<Vec<Match<I>>> {
        self.runner.together(self.words_of(fingerprints)?.into_owned())
    }

    /// Every item that meets the conditions, whole and in the order of the ids. It ends after an error.
    pub fn items(self) -> impl Iterator<Item = Result<(I, Item<F>)>> + Send + use<'a, F, I> {
        let header = self.runner.reader.header().clone();
        let mut cursor = ItemCursor::new(self.runner);
        std::iter::from_fn(move || {
            let entry = cursor.next().transpose()?;
            Some(entry.map(|entry| {
                (I::from_any_id(entry.id.into()), header.shape.item_of(entry.body, header.width))
            }))
        })
    }

    fn words_of<'b>(&self, fingerprints: &'b [F::Element]) -> Result<Cow<'b, [u64]>> {
        Element::batch_words(fingerprints, self.runner.reader.width())
    }

    pub(super) fn nested_hits(&self, fingerprints: &[F::Element]) -> Result<Vec<Vec<Hit<I>>>> {
        self.runner.nested_hits(&self.words_of(fingerprints)?)
    }

    /// The neighbour graph: [`near_id`](Self::near_id) for every entry, in the order of the ids.
    /// It is found in batches as the iterator is read, so memory does not grow with the index.
    /// It ends after an error.
    pub fn graph(self) -> impl Iterator<Item = Result<(I, Vec<Hit<I>>)>> + Send + use<'a, F, I> {
        Graph::new(self.runner)
    }

    /// The groups of two or more entries that pairs within the radius connect. Members are in the
    /// order of their ids, and groups in the order of their first members. It is an error to have
    /// set `k`.
    ///
    /// A chain of near entries is one group, however far apart its ends are. Memory grows with the
    /// entries that are in a group.
    pub fn clusters(&self) -> Result<Vec<Vec<I>>> {
        self.runner.clusters()
    }
}

/// Runs that show their hits to a callback, and so stay within the [memory budget](crate::Options::memory)
/// however many there are. The callback's first error ends the run.
impl<F: Bits, I: Id> Query<'_, F, I> {
    /// The hits of [`near_each`](Self::near_each) in turn, each with the number of its query. Returns what
    /// the searches did between them.
    ///
    /// ```
    /// # let index = hamdex::Index::<u64>::temporary(std::env::temp_dir(), &hamdex::Options::new())?;
    /// index.bulk_load([(7, 0b0001), (8, 0b0011)])?;
    /// let query = index.snapshot()?.query().radius(1);
    ///
    /// let mut lines = Vec::new();
    /// query.stream(&[0b0000, 0b0111], |number, hit| {
    ///     lines.push(format!("query {number} finds {}", hit.id));
    ///     Ok::<(), hamdex::Error>(())
    /// })?;
    /// assert_eq!(lines, ["query 0 finds 7", "query 1 finds 8"]);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn stream<E: From<Error>>(
        &self,
        fingerprints: &[F::Element],
        mut visit: impl FnMut(usize, Hit<I>) -> Result<(), E>,
    ) -> Result<Stats, E> {
        let queries = self.words_of(fingerprints)?.into_owned();
        self.runner.stream(queries, |number, hit| visit(number, typed(hit)))
    }

    /// The hits of [`near_id`](Self::near_id) in turn; `None` if the id is absent.
    pub(crate) fn stream_id<E: From<Error>>(
        &self,
        id: I::Ref<'_>,
        mut visit: impl FnMut(Hit<I>) -> Result<(), E>,
    ) -> Result<Option<Stats>, E> {
        self.runner.stream_id(id.into(), |hit| visit(typed(hit)))
    }

    /// The hits of [`graph`](Self::graph) in turn, each with the id of the entry that asks.
    pub fn stream_graph<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&I, Hit<I>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.runner.stream_graph(|asker, hit| visit(asker, typed(hit)))
    }

    /// The members of [`clusters`](Self::clusters) in turn, each with its group's number from 0.
    pub fn stream_clusters<E: From<Error>>(
        &self,
        mut visit: impl FnMut(u64, I) -> Result<(), E>,
    ) -> Result<(), E> {
        self.runner.stream_clusters(|group, id| visit(group, I::from_any_id(id)))
    }
}

/// These search on other threads while the caller goes on, so the query's callbacks cannot borrow.
impl<F: Bits, I: Id> Query<'static, F, I> {
    /// Every pair of entries within the radius, once, in no promised order. It is an error to have
    /// set `k`.
    ///
    /// Pairs are found as the iterator is read, so memory does not grow with their number. `n`
    /// equal fingerprints make `n(n − 1)/2` pairs; [`clusters`](Self::clusters) takes them in
    /// linear time. Where ids have several fingerprints, all pairs are first sorted within the budget.
    pub fn pairs(self) -> Result<Pairs<I>> {
        self.runner.pairs()
    }
}

impl<F: Bits, I: Id> fmt::Debug for Query<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Runner { k, radius, .. } = &self.runner;
        f.debug_struct("Query").field("k", k).field("radius", radius).finish_non_exhaustive()
    }
}

fn typed<I: Id>(Hit { distance, id }: Hit<AnyId>) -> Hit<I> {
    Hit { distance, id: I::from_any_id(id) }
}
