use std::ops::{Bound, Range, RangeBounds};

use crate::segment::{Buffers, Segment};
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

    pub fn rows_in(&self, segment: &Segment) -> Result<Range<u32>> {
        let rows_of = |id| segment.rows_of(id, None, &mut Buffers::default());
        let start = match self.bounds().0 {
            Bound::Included(id) => rows_of(id)?.start,
            Bound::Excluded(id) => rows_of(id)?.end,
            Bound::Unbounded => 0,
        };
        let end = match self.bounds().1 {
            Bound::Included(id) => rows_of(id)?.end,
            Bound::Excluded(id) => rows_of(id)?.start,
            Bound::Unbounded => segment.rows(),
        };
        Ok(start..end.max(start))
    }
}
