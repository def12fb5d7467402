use std::ops::{Bound, RangeBounds, RangeInclusive};

use crate::store::{Chain, Names, View};
use crate::{AnyId, IdKind, IdRef, Result};

/// A caller's range of ids.
pub struct IdRange(Bound<AnyId>, Bound<AnyId>);

impl IdRange {
    pub fn new<'i, T: Copy + Into<IdRef<'i>>>(range: impl RangeBounds<T>) -> Self {
        let owned = |id: &T| AnyId::from((*id).into());
        Self(range.start_bound().map(owned), range.end_bound().map(owned))
    }

    fn bounds(&self) -> (Bound<IdRef<'_>>, Bound<IdRef<'_>>) {
        (self.0.as_ref().map(IdRef::from), self.1.as_ref().map(IdRef::from))
    }

    /// The kinds of its ends.
    pub fn kinds(&self) -> impl Iterator<Item = IdKind> {
        <[_; 2]>::from(self.bounds()).into_iter().filter_map(|bound| match bound {
            Bound::Included(id) | Bound::Excluded(id) => Some(id.kind()),
            Bound::Unbounded => None,
        })
    }

    pub fn contains(&self, id: IdRef) -> bool {
        self.bounds().contains(&id)
    }

    /// Whether `id` and every later one lie beyond it.
    fn ends_before(&self, id: IdRef) -> bool {
        !(Bound::Unbounded, self.bounds().1).contains(&id)
    }

    /// For text ids: nothing in it sorts before this.
    fn least_text(&self) -> &str {
        match &self.0 {
            Bound::Included(AnyId::Text(text)) | Bound::Excluded(AnyId::Text(text)) => text,
            _ => "",
        }
    }

    /// For number ids; `None` if it is empty.
    pub fn numbers(&self) -> Option<RangeInclusive<u64>> {
        let first = match self.0 {
            Bound::Included(AnyId::Number(number)) => number,
            Bound::Excluded(AnyId::Number(number)) => number.checked_add(1)?,
            _ => 0,
        };
        let last = match self.1 {
            Bound::Included(AnyId::Number(number)) => number,
            Bound::Excluded(AnyId::Number(number)) => number.checked_sub(1)?,
            _ => u64::MAX,
        };
        (first <= last).then_some(first..=last)
    }

    /// Shows `visit` the ids in it that are present, by one pass over their runs.
    pub fn for_each_present(
        &self,
        view: &View,
        mut visit: impl FnMut(IdRef) -> Result<()>,
    ) -> Result<()> {
        if view.header.ids == IdKind::Number {
            let stride = 1 + view.header.width.words();
            let visit_run =
                |cells: &[u64]| cells.iter().step_by(stride).try_for_each(|&id| visit(id.into()));
            return self.numbers().map_or(Ok(()), |numbers| view.scan_entries(numbers, visit_run));
        }
        let mut place = Some(self.least_text().as_bytes().to_vec());
        while let Some(names) =
            view.next_records(Chain::SerialsByName, Names::<true>, &mut place)?
        {
            for id in names.iter().map(|name| IdRef::Text(&name.text)) {
                if self.ends_before(id) {
                    return Ok(());
                }
                if self.contains(id) {
                    visit(id)?;
                }
            }
        }
        Ok(())
    }
}
