//! The public [`Filter`]: how it is put together, and what it remembers of each segment.

use std::ops::RangeBounds;
use std::sync::{Arc, Mutex, Weak};

use super::conditions::{AllowedValues, Conditions, IdList};
use super::id_range::IdRange;
use super::selection::{FilterSieve, Selection};
use crate::index::state::live_segment::{LiveSegment, Strategy};
use crate::index::state::open_file::OpenFile;
use crate::item::Shape;
use crate::segment::Segment;
use crate::support::debug::debug_as;
use crate::support::parallel::lock;
use crate::{IdRef, Result};

/// Conditions on ids and attributes, for [queries](crate::Query::matching) and for
/// [removals](crate::Writer::remove_matching). An item must meet them all.
///
/// A filter remembers what it has worked out for each segment, so keep it: later queries, on later
/// snapshots too, are spared that work. It keeps no snapshot open, and its clones are cheap. An id of
/// the wrong kind or an unknown attribute is an error when it is used.
///
/// ```
/// use hamdex::{Filter, Index, Item, Options};
///
/// let index = Index::<u64>::temporary(std::env::temp_dir(), &Options::new().attributes(["day"]))?;
/// index.load_items((0..100).map(|id| (id, Item::new([id]).attribute("day", id as i64 / 10))))?;
///
/// let recent = Filter::new().attribute("day", 7..).except([70]);
/// assert_eq!(index.snapshot()?.query().k(1).matching(&recent).near(0)?[0].id, 72);
///
/// let mut tx = index.write()?;
/// assert_eq!(tx.remove_matching(&Filter::new().attribute("day", ..3))?, 30);
/// tx.commit()?;
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Filter<'a> {
    /// This is `None` while there are no conditions.
    inner: Option<Arc<FilterInner<'a>>>,
}

/// What the clones of a filter share.
struct FilterInner<'a> {
    conditions: Conditions<'a>,
    cache: Mutex<Vec<CachedSelection>>,
}

/// A selection, with what it was worked out for.
struct CachedSelection {
    segment: Weak<Segment>,
    strategy: Strategy,
    selection: Arc<Selection>,
}

impl<'a> Filter<'a> {
    /// A filter that every item passes.
    pub fn new() -> Self {
        Self { inner: None }
    }

    /// A filter with further conditions, which has worked out nothing yet.
    fn with(self, add: impl FnOnce(&mut Conditions<'a>)) -> Self {
        let mut conditions = self.inner.map(|inner| inner.conditions.clone()).unwrap_or_default();
        add(&mut conditions);
        Self { inner: Some(Arc::new(FilterInner { conditions, cache: Mutex::default() })) }
    }

    /// Only these ids, of which any may be absent.
    pub fn only<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.with(|conditions| conditions.only.push(IdList::new(ids)))
    }

    /// All but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.with(|conditions| conditions.except.push(IdList::new(ids)))
    }

    /// Only the ids in a range.
    pub fn range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.with(|conditions| conditions.ranges.push(IdRange::new(ids)))
    }

    /// All but the ids in a range.
    pub fn except_range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.with(|conditions| conditions.except_ranges.push(IdRange::new(ids)))
    }

    /// Only the ids that `predicate` accepts; see [`Query::filter`](crate::Query::filter).
    pub fn predicate(self, predicate: impl Fn(IdRef) -> bool + Send + Sync + 'a) -> Self {
        self.with(|conditions| conditions.predicates.push(Arc::new(predicate)))
    }

    /// Only the items whose attribute lies in a range, such as `7..=7` or `..cutoff`.
    pub fn attribute(self, name: &str, range: impl RangeBounds<i64>) -> Self {
        self.attribute_in_any(name, [range])
    }

    /// Only the items whose attribute lies in one of several ranges, such as `[1..=1, 5..=9]`.
    pub fn attribute_in_any(
        self,
        name: &str,
        ranges: impl IntoIterator<Item: RangeBounds<i64>>,
    ) -> Self {
        self.with(|conditions| conditions.attributes.push(AllowedValues::new(name, ranges)))
    }

    /// The conditions of both. If one has none, the other keeps what it has worked out.
    pub(in crate::index) fn and(self, other: &Self) -> Self {
        if self.is_empty() {
            return other.clone();
        }
        match &other.inner {
            Some(other) => self.with(|conditions| conditions.extend(other.conditions.clone())),
            None => self,
        }
    }

    /// Whether it has no conditions.
    pub(crate) fn is_empty(&self) -> bool {
        self.inner.is_none()
    }

    /// Fails unless the index has the kind of id and the attributes that it names.
    pub(in crate::index) fn check(&self, file: &OpenFile) -> Result<()> {
        match &self.inner {
            Some(inner) => inner.conditions.check(file),
            None => Ok(()),
        }
    }

    /// Whether an entry that is in no segment passes.
    pub(in crate::index) fn holds_for(&self, id: IdRef, attributes: &[i64], shape: &Shape) -> bool {
        self.inner.as_ref().is_none_or(|inner| inner.conditions.hold_for(id, attributes, shape))
    }

    /// A sieve for each segment, or none at all if there are no conditions.
    pub(in crate::index) fn sieves(
        &self,
        segments: &[LiveSegment],
        file: &OpenFile,
        strategy: Strategy,
    ) -> Result<Vec<FilterSieve<'a>>> {
        let Some(inner) = &self.inner else { return Ok(Vec::new()) };
        let conditions = &inner.conditions;
        conditions.check(file)?;

        // Threads that come meanwhile wait for this work rather than repeat it.
        let mut cache = lock(&inner.cache);
        cache.retain(|cached| cached.segment.strong_count() > 0);

        let mut sieves = Vec::new();
        for live in segments {
            let segment = Arc::downgrade(&live.segment);
            let fits = |cached: &&CachedSelection| {
                cached.segment.ptr_eq(&segment) && cached.strategy == strategy
            };
            let selection = match cache.iter().find(fits) {
                Some(cached) => cached.selection.clone(),
                None => {
                    let selection = Selection::new(conditions, &live.segment, file, strategy)?;
                    let selection = Arc::new(selection);
                    cache.push(CachedSelection { segment, strategy, selection: selection.clone() });
                    selection
                }
            };
            sieves.push(FilterSieve::new(live.clone(), selection, conditions.predicates.clone()));
        }
        Ok(sieves)
    }
}

debug_as!(<> Filter<'_>, "Filter", |_| {});
