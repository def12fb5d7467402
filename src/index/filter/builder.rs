use std::ops::RangeBounds;
use std::sync::{Arc, Mutex, Weak};

use super::conditions::{Conditions, IdList, Values};
use super::id_range::IdRange;
use super::selection::{Selection, Sifter};
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::open_file::OpenFile;
use crate::item::Shape;
use crate::segment::Segment;
use crate::support::debug::debug_as;
use crate::support::parallel::lock;
use crate::{IdRef, Kernel, Plan, Result};

type Prepared = (Weak<Segment>, (Kernel, Plan), Arc<Selection>);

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
pub struct Filter<'a>(Option<Arc<Inner<'a>>>);

struct Inner<'a> {
    conditions: Conditions<'a>,
    prepared: Mutex<Vec<Prepared>>,
}

impl<'a> Filter<'a> {
    /// A filter that every item passes.
    pub fn new() -> Self {
        Self(None)
    }

    fn with(self, add: impl FnOnce(&mut Conditions<'a>)) -> Self {
        let mut conditions = self.0.map(|own| own.conditions.clone()).unwrap_or_default();
        add(&mut conditions);
        Self(Some(Arc::new(Inner { conditions, prepared: Mutex::default() })))
    }

    /// Only these ids, of which any may be absent.
    pub fn only<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.with(|all| all.only.push(IdList::new(ids)))
    }

    /// All but these ids.
    pub fn except<'i>(self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Self {
        self.with(|all| all.except.push(IdList::new(ids)))
    }

    /// Only the ids in a range.
    pub fn range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.with(|all| all.ranges.push(IdRange::new(ids)))
    }

    /// All but the ids in a range.
    pub fn except_range<'i, T: Copy + Into<IdRef<'i>>>(self, ids: impl RangeBounds<T>) -> Self {
        self.with(|all| all.except_ranges.push(IdRange::new(ids)))
    }

    /// Only the ids that `predicate` accepts; see [`Query::filter`](crate::Query::filter).
    pub fn predicate(self, predicate: impl Fn(IdRef) -> bool + Send + Sync + 'a) -> Self {
        self.with(|all| all.predicates.push(Arc::new(predicate)))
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
        self.with(|all| all.values.push(Values::new(name, ranges)))
    }

    pub(crate) fn and(self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (None, _) => other.clone(),
            (_, None) => self,
            (_, Some(other)) => self.with(|all| all.extend(other.conditions.clone())),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(in crate::index) fn check(&self, shared: &OpenFile) -> Result<()> {
        self.0.iter().try_for_each(|own| own.conditions.check(shared))
    }

    /// For an entry that is in no segment.
    pub(crate) fn holds_for(&self, id: IdRef, attributes: &[i64], shape: &Shape) -> bool {
        self.0.as_ref().is_none_or(|own| own.conditions.hold_for(id, attributes, shape))
    }

    /// One for each member, or none if there are no conditions.
    pub(in crate::index) fn sifters(
        &self,
        members: &[LiveSegment],
        shared: &OpenFile,
        how: (Kernel, Plan),
    ) -> Result<Vec<Sifter<'a>>> {
        let Some(Inner { conditions, prepared }) = self.0.as_deref() else { return Ok(Vec::new()) };
        conditions.check(shared)?;
        // Threads that come meanwhile wait for this work rather than repeat it.
        let prepared = &mut *lock(prepared);
        prepared.retain(|own| own.0.strong_count() > 0);
        let sifter = |member: &LiveSegment| {
            let segment = Arc::downgrade(&member.segment);
            let selection = match prepared.iter().find(|own| own.0.ptr_eq(&segment) && own.1 == how)
            {
                Some(known) => known.2.clone(),
                None => {
                    let new = Arc::new(Selection::new(conditions, &member.segment, shared, how)?);
                    prepared.push((segment, how, new.clone()));
                    new
                }
            };
            Ok(Sifter {
                member: member.clone(),
                selection,
                predicates: conditions.predicates.clone(),
            })
        };
        members.iter().map(sifter).collect()
    }
}

debug_as!(<> Filter<'_>, "Filter", |_| {});
