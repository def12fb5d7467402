//! A segment as one commit has it: without the entries that are removed by then.

use std::sync::Arc;

use crate::search::{Planner, Planners, Sieve, TargetSegment, Workload};
use crate::segment::{Buffers, Builder, Removed, Segment, Sought, Tally};
use crate::store::{Listing, Part};
use crate::{IdRef, Kernel, Plan, Result};

/// How segments are searched. Callers leave the default, except in tests and measurements.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Strategy {
    pub kernel: Kernel,
    pub plan: Plan,
}

impl Strategy {
    pub fn planners(self, workload: Workload) -> Planners {
        Planners::new(self.kernel, self.plan, workload)
    }
}

/// A segment with its removed entries. Clones are cheap.
#[derive(Clone)]
pub struct LiveSegment {
    pub segment: Arc<Segment>,
    pub removed: Removed,
    /// These plan single queries without conditions.
    planners: Arc<Planners>,
}

impl LiveSegment {
    pub fn new(segment: Arc<Segment>, removed: Removed, strategy: Strategy) -> Self {
        let planners = Arc::new(strategy.planners(Workload::unfiltered(&segment, 1)));
        Self { segment, removed, planners }
    }

    /// A segment from which nothing is removed.
    pub fn of(segment: Segment) -> Self {
        Self::new(Arc::new(segment), Removed::default(), Strategy::default())
    }

    pub fn built_by(builder: Builder) -> Result<Vec<Self>> {
        Ok(builder.finish()?.into_iter().map(Self::of).collect())
    }

    #[inline]
    pub fn has_removed(&self) -> bool {
        self.removed.count.entries > 0
    }

    /// The number of entries that are not removed.
    #[inline]
    pub fn live_entries(&self) -> u64 {
        (self.segment.entries() - self.removed.count.entries).into()
    }

    pub fn live_rows(&self) -> u64 {
        (self.segment.rows() - self.removed.count.rows).into()
    }

    /// Whether so many can have been removed from it.
    pub fn can_lose(&self, Tally { entries, rows }: Tally) -> bool {
        entries <= self.segment.entries() && rows <= self.segment.rows() && entries <= rows
    }

    /// Whether both stand on one segment, whatever is removed from it.
    pub fn is_same_segment(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment)
    }

    /// The segment's numbers and parts, then the counts and the bitmap of what is removed.
    pub fn listing(&self) -> Listing<&Part> {
        let mut listing = self.segment.listing();
        listing.numbers.push(self.removed.count.entries.into());
        listing.numbers.push(self.removed.count.rows.into());
        listing.parts.push(&self.removed.bitmap.part);
        listing
    }

    /// About how much of the file it takes.
    pub fn bytes(&self) -> u64 {
        self.listing().parts.iter().map(|part| 8 * part.len() as u64).sum()
    }

    /// What a search needs of it, as the segment with this `number`.
    #[inline]
    pub fn target(&self, number: usize) -> TargetSegment<'_> {
        let filter = self.has_removed().then_some(&self.removed as &dyn Sieve);
        TargetSegment { number, segment: &self.segment, filter, asker: None }
    }

    #[inline]
    pub fn planner(&self) -> &Planner {
        self.planners.current(&self.segment)
    }

    /// The entry of an id that is present. `near` helps with the next id, if they come in order.
    #[inline]
    pub fn find(
        &self,
        id: IdRef,
        near: &mut Option<u32>,
        buffers: &mut Buffers,
    ) -> Result<Option<u32>> {
        let Sought { entry, is_there } = self.segment.ids.seek(id, *near, buffers)?;
        *near = Some(entry);
        Ok((is_there && !self.removed.contains(entry, buffers)?).then_some(entry))
    }
}

pub fn live_entries_in(segments: &[LiveSegment]) -> u64 {
    segments.iter().map(LiveSegment::live_entries).sum()
}

pub fn live_rows_in(segments: &[LiveSegment]) -> u64 {
    segments.iter().map(LiveSegment::live_rows).sum()
}
