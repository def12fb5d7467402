//! A range of ids, and the entries of a segment that lie in it.

use std::ops::{Bound, Range, RangeBounds};

use crate::segment::{Buffers, Segment};
use crate::{AnyId, IdKind, IdRef, Result};

/// A caller's range of ids.
#[derive(Clone)]
pub struct IdRange {
    start: Bound<AnyId>,
    end: Bound<AnyId>,
}

impl IdRange {
    pub fn new<'i, T: Copy + Into<IdRef<'i>>>(range: impl RangeBounds<T>) -> Self {
        let owned = |id: &T| AnyId::from((*id).into());
        Self { start: range.start_bound().map(owned), end: range.end_bound().map(owned) }
    }

    fn start(&self) -> Bound<IdRef<'_>> {
        self.start.as_ref().map(IdRef::from)
    }

    fn end(&self) -> Bound<IdRef<'_>> {
        self.end.as_ref().map(IdRef::from)
    }

    /// The kinds of its ends.
    pub fn kinds(&self) -> impl Iterator<Item = IdKind> {
        [self.start(), self.end()].into_iter().filter_map(|bound| match bound {
            Bound::Included(id) | Bound::Excluded(id) => Some(id.kind()),
            Bound::Unbounded => None,
        })
    }

    pub fn contains(&self, id: IdRef) -> bool {
        (self.start(), self.end()).contains(&id)
    }

    /// The entries whose ids lie in it, removed ones too.
    pub fn entries_in(&self, segment: &Segment) -> Result<Range<u32>> {
        let seek = |id| segment.ids.seek(id, None, &mut Buffers::default());
        let first_from = |id| seek(id).map(|sought| sought.entry);
        let first_after = |id| seek(id).map(|sought| sought.entry + u32::from(sought.is_there));
        let start = match self.start() {
            Bound::Included(id) => first_from(id)?,
            Bound::Excluded(id) => first_after(id)?,
            Bound::Unbounded => 0,
        };
        let end = match self.end() {
            Bound::Included(id) => first_after(id)?,
            Bound::Excluded(id) => first_from(id)?,
            Bound::Unbounded => segment.entries(),
        };
        Ok(start..end.max(start))
    }
}
