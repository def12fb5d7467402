//! A segment as a part of one commit.

use std::sync::Arc;

use crate::search::{Planner, Planners, Sieve, TargetSegment, Workload};
use crate::segment::{Buffers, Builder, Removed, Segment, Tally};
use crate::store::{Listing, Part};
use crate::{IdRef, Kernel, Plan, Result};

/// Clones are cheap.
#[derive(Clone)]
pub struct LiveSegment {
    pub segment: Arc<Segment>,
    pub removed: Removed,
    /// For single queries without conditions.
    planners: Arc<Planners>,
}

impl LiveSegment {
    pub fn new(segment: Arc<Segment>, removed: Removed, kernel: Kernel, plan: Plan) -> Self {
        let planners = Arc::new(Planners::new(kernel, plan, Workload::unfiltered(&segment, 1)));
        Self { segment, removed, planners }
    }

    pub fn of(segment: Segment) -> Self {
        Self::new(Arc::new(segment), Removed::default(), Kernel::default(), Plan::Auto)
    }

    pub fn built_by(builder: Builder) -> Result<Vec<Self>> {
        Ok(builder.finish()?.into_iter().map(Self::of).collect())
    }

    /// The entries that are not removed.
    #[inline]
    pub fn live(&self) -> u64 {
        (self.segment.entries() - self.removed.count.entries).into()
    }

    pub fn live_rows(&self) -> u64 {
        (self.segment.rows() - self.removed.count.rows).into()
    }

    /// Whether so many can have been removed from it.
    pub fn can_lose(&self, Tally { entries, rows }: Tally) -> bool {
        entries <= self.segment.entries() && rows <= self.segment.rows() && entries <= rows
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment)
    }

    /// The segment's numbers and parts, then the counts and the bitmap of what is removed.
    pub fn listing(&self) -> Listing<&Part> {
        let mut listing = self.segment.listing();
        listing
            .numbers
            .extend([self.removed.count.entries, self.removed.count.rows].map(u64::from));
        listing.parts.push(&self.removed.bitmap.part);
        listing
    }

    pub fn bytes(&self) -> u64 {
        self.listing().parts.iter().map(|part| 8 * part.len() as u64).sum()
    }

    #[inline]
    pub fn target(&self, number: usize) -> TargetSegment<'_> {
        let filter = (self.removed.count.entries > 0).then_some(&self.removed as &dyn Sieve);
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
        let (entry, is_there) = self.segment.ids.seek(id, *near, buffers)?;
        *near = Some(entry);
        Ok((is_there && !self.removed.contains(entry, buffers)?).then_some(entry))
    }
}

pub fn live_in(members: &[LiveSegment]) -> u64 {
    members.iter().map(LiveSegment::live).sum()
}

pub fn live_rows_in(members: &[LiveSegment]) -> u64 {
    members.iter().map(LiveSegment::live_rows).sum()
}
