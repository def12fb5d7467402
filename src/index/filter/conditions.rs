//! A caller's conditions, as they were given.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::id_range::IdRange;
use crate::index::state::open_file::OpenFile;
use crate::item::Shape;
use crate::{IdKind, IdRef, Result};

pub type Predicate<'a> = Arc<dyn Fn(IdRef) -> bool + Send + Sync + 'a>;

/// A caller's ids in order, so that finding them takes one pass over a segment.
#[derive(Default)]
pub struct IdList {
    numbers: Vec<u64>,
    texts: Vec<String>,
}

impl IdList {
    pub fn new<'i>(ids: impl IntoIterator<Item: Into<IdRef<'i>>>) -> Arc<Self> {
        let mut list = Self::default();
        for id in ids {
            match id.into() {
                IdRef::Number(number) => list.numbers.push(number),
                IdRef::Text(text) => list.texts.push(text.to_owned()),
            }
        }
        list.numbers.sort();
        list.texts.sort();
        Arc::new(list)
    }

    pub fn iter(&self) -> impl Iterator<Item = IdRef<'_>> {
        let texts = self.texts.iter().map(|text| IdRef::Text(text));
        self.numbers.iter().copied().map(IdRef::Number).chain(texts)
    }

    fn kinds(&self) -> impl Iterator<Item = IdKind> {
        let number = self.numbers.first().map(|_| IdKind::Number);
        number.into_iter().chain(self.texts.first().map(|_| IdKind::Text))
    }

    fn contains(&self, id: IdRef) -> bool {
        match id {
            IdRef::Number(number) => self.numbers.binary_search(&number).is_ok(),
            IdRef::Text(text) => {
                self.texts.binary_search_by(|listed| listed.as_str().cmp(text)).is_ok()
            }
        }
    }
}

/// The values that an attribute may have.
#[derive(Clone)]
pub struct AllowedValues {
    /// The attribute's name.
    pub name: String,
    /// These ascend, and do not overlap.
    intervals: Vec<Interval>,
}

/// Some values, with both ends included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    least: i64,
    most: i64,
}

impl Interval {
    /// Returns `None` if the range is empty.
    fn of(range: impl RangeBounds<i64>) -> Option<Self> {
        let least = match range.start_bound() {
            Bound::Included(&value) => value,
            Bound::Excluded(value) => value.checked_add(1)?,
            Bound::Unbounded => i64::MIN,
        };
        let most = match range.end_bound() {
            Bound::Included(&value) => value,
            Bound::Excluded(value) => value.checked_sub(1)?,
            Bound::Unbounded => i64::MAX,
        };
        (least <= most).then_some(Self { least, most })
    }
}

impl AllowedValues {
    pub fn new(name: &str, ranges: impl IntoIterator<Item: RangeBounds<i64>>) -> Self {
        let mut intervals = Vec::from_iter(ranges.into_iter().filter_map(Interval::of));
        intervals.sort_unstable();
        intervals.dedup_by(|later, earlier| {
            let overlaps = later.least <= earlier.most;
            if overlaps {
                earlier.most = earlier.most.max(later.most);
            }
            overlaps
        });
        Self { name: name.into(), intervals }
    }

    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        if let [Interval { least, most }] = self.intervals[..] {
            // The commonest case has no branch, since a whole column is tested with it.
            return (least <= value) & (value <= most);
        }
        let below = self.intervals.partition_point(|interval| interval.most < value);
        self.intervals.get(below).is_some_and(|interval| interval.least <= value)
    }
}

/// A filter's conditions. An entry counts if it meets them all.
#[derive(Clone, Default)]
pub struct Conditions<'a> {
    pub only: Vec<Arc<IdList>>,
    pub except: Vec<Arc<IdList>>,
    pub ranges: Vec<IdRange>,
    pub except_ranges: Vec<IdRange>,
    pub attributes: Vec<AllowedValues>,
    pub predicates: Vec<Predicate<'a>>,
}

impl Conditions<'_> {
    pub fn extend(&mut self, other: Self) {
        self.only.extend(other.only);
        self.except.extend(other.except);
        self.ranges.extend(other.ranges);
        self.except_ranges.extend(other.except_ranges);
        self.attributes.extend(other.attributes);
        self.predicates.extend(other.predicates);
    }

    /// Fails unless the index has the kind of id and the attributes that they name.
    pub fn check(&self, file: &OpenFile) -> Result<()> {
        let of_lists = self.only.iter().chain(&self.except).flat_map(|list| list.kinds());
        let of_ranges = self.ranges.iter().chain(&self.except_ranges).flat_map(IdRange::kinds);
        for kind in of_lists.chain(of_ranges) {
            file.check_kind(kind)?;
        }
        for allowed in &self.attributes {
            file.shape.column(&allowed.name)?;
        }
        Ok(())
    }

    /// Whether an entry that is in no segment meets them.
    pub fn hold_for(&self, id: IdRef, attributes: &[i64], shape: &Shape) -> bool {
        let has_value = |allowed: &AllowedValues| {
            shape.column(&allowed.name).is_ok_and(|column| allowed.contains(attributes[column]))
        };
        self.only.iter().all(|list| list.contains(id))
            && !self.except.iter().any(|list| list.contains(id))
            && self.ranges.iter().all(|range| range.contains(id))
            && !self.except_ranges.iter().any(|range| range.contains(id))
            && self.attributes.iter().all(has_value)
            && self.predicates.iter().all(|predicate| predicate(id))
    }
}
