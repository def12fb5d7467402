use std::ops::{Bound, Range, RangeBounds};

use crate::segment::{Buffers, Segment};
use crate::{AnyId, IdKind, IdRef, Result};

/// A caller's range of ids.
#[derive(Clone)]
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

    pub fn entries_in(&self, segment: &Segment) -> Result<Range<u32>> {
        let at = |id| segment.ids.seek(id, None, &mut Buffers::default());
        let after = |id| at(id).map(|(entry, is_there)| entry + u32::from(is_there));
        let start = match self.bounds().0 {
            Bound::Included(id) => at(id)?.0,
            Bound::Excluded(id) => after(id)?,
            Bound::Unbounded => 0,
        };
        let end = match self.bounds().1 {
            Bound::Included(id) => after(id)?,
            Bound::Excluded(id) => at(id)?.0,
            Bound::Unbounded => segment.entries(),
        };
        Ok(start..end.max(start))
    }
}
