//! A caller's conditions, as they were given.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::id_range::IdRange;
use crate::index::state::open_file::OpenFile;
use crate::item::Shape;
use crate::{IdKind, IdRef, Result};

pub type Predicate<'a> = Arc<dyn Fn(IdRef) -> bool + Send + Sync + 'a>;

/// In order, so that finding them takes one pass over a segment.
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
            IdRef::Text(text) => self.texts.binary_search_by(|own| own.as_str().cmp(text)).is_ok(),
        }
    }
}

/// The values that an attribute may have.
#[derive(Clone)]
pub struct Values {
    pub name: String,
    /// The least and the greatest of each stretch. They ascend, and do not overlap.
    stretches: Vec<(i64, i64)>,
}

impl Values {
    pub fn new(name: &str, ranges: impl IntoIterator<Item: RangeBounds<i64>>) -> Self {
        let end = |bound: Bound<&i64>, inward: i64, open: i64| match bound {
            Bound::Included(&value) => Some(value),
            Bound::Excluded(value) => value.checked_add(inward),
            Bound::Unbounded => Some(open),
        };
        let ends = ranges.into_iter().filter_map(|range| {
            end(range.start_bound(), 1, i64::MIN).zip(end(range.end_bound(), -1, i64::MAX))
        });
        let mut stretches = Vec::from_iter(ends.filter(|(least, most)| least <= most));
        stretches.sort_unstable();
        stretches.dedup_by(|later, earlier| {
            (later.0 <= earlier.1).then(|| earlier.1 = earlier.1.max(later.1)).is_some()
        });
        Self { name: name.into(), stretches }
    }

    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        match self.stretches[..] {
            [(least, most)] => (least <= value) & (value <= most),
            ref all => {
                all.get(all.partition_point(|own| own.1 < value)).is_some_and(|own| own.0 <= value)
            }
        }
    }
}

/// An entry counts if it meets them all.
#[derive(Clone, Default)]
pub struct Conditions<'a> {
    pub only: Vec<Arc<IdList>>,
    pub except: Vec<Arc<IdList>>,
    pub ranges: Vec<IdRange>,
    pub except_ranges: Vec<IdRange>,
    pub values: Vec<Values>,
    pub predicates: Vec<Predicate<'a>>,
}

impl Conditions<'_> {
    pub fn extend(&mut self, other: Self) {
        self.only.extend(other.only);
        self.except.extend(other.except);
        self.ranges.extend(other.ranges);
        self.except_ranges.extend(other.except_ranges);
        self.values.extend(other.values);
        self.predicates.extend(other.predicates);
    }

    /// Whether the index has the kind of id and the attributes that they name.
    pub fn check(&self, shared: &OpenFile) -> Result<()> {
        let of_lists = self.only.iter().chain(&self.except).flat_map(|list| list.kinds());
        let of_ranges = self.ranges.iter().chain(&self.except_ranges).flat_map(IdRange::kinds);
        of_lists.chain(of_ranges).try_for_each(|kind| shared.check_kind(kind))?;
        self.values.iter().try_for_each(|values| shared.shape.column(&values.name).map(drop))
    }

    /// For an entry that is in no segment.
    pub fn hold_for(&self, id: IdRef, attributes: &[i64], shape: &Shape) -> bool {
        let has =
            |own: &Values| shape.column(&own.name).is_ok_and(|at| own.contains(attributes[at]));
        self.only.iter().all(|list| list.contains(id))
            && !self.except.iter().any(|list| list.contains(id))
            && self.ranges.iter().all(|range| range.contains(id))
            && !self.except_ranges.iter().any(|range| range.contains(id))
            && self.values.iter().all(has)
            && self.predicates.iter().all(|test| test(id))
    }
}
