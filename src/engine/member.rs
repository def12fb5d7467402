//! A segment as a part of one commit.

use std::ops::Range;
use std::sync::Arc;

use crate::search::{Filter, Planner, Planners, Target, Workload};
use crate::segment::{Buffers, Builder, Removed, Segment};
use crate::store::{Listing, Part};
use crate::{IdRef, Kernel, Plan, Result};

/// Clones are cheap.
#[derive(Clone)]
pub struct Member {
    pub segment: Arc<Segment>,
    pub removed: Removed,
    /// For single queries without conditions.
    planners: Arc<Planners>,
}

impl Member {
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

    /// The rows that are not removed.
    #[inline]
    pub fn live(&self) -> u64 {
        (self.segment.rows() - self.removed.count).into()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment)
    }

    /// The segment's numbers and parts, then the count and the bitmap of the removed rows.
    pub fn listing(&self) -> Listing<&Part> {
        let mut listing = self.segment.listing();
        listing.numbers.push(self.removed.count.into());
        listing.parts.push(&self.removed.bitmap);
        listing
    }

    pub fn bytes(&self) -> u64 {
        self.listing().parts.iter().map(|part| 8 * part.len() as u64).sum()
    }

    #[inline]
    pub fn target(&self, number: usize) -> Target<'_> {
        let filter = (self.removed.count > 0).then_some(&self.removed as &dyn Filter);
        Target { number, segment: &self.segment, filter }
    }

    #[inline]
    pub fn planner(&self) -> &Planner {
        self.planners.current(&self.segment)
    }

    /// The row of an id that is present. `near` helps with the next id, if they come in order.
    #[inline]
    pub fn find(
        &self,
        id: IdRef,
        near: &mut Option<u32>,
        buffers: &mut Buffers,
    ) -> Result<Option<u32>> {
        let Range { start, end } = self.segment.rows_of(id, *near, buffers)?;
        *near = Some(start);
        Ok((start < end && !self.removed.contains(start, buffers)?).then_some(start))
    }
}

pub fn live_in(members: &[Member]) -> u64 {
    members.iter().map(Member::live).sum()
}
