//! Pairs among several segments: a join of each with itself, and of each two.

use super::builder::AnyQuery;
use crate::engine::aside::place_for;
use crate::engine::member::{Member, live_in};
use crate::engine::snapshot::AnySnapshot;
use crate::search::{Join, Link, Planner, Side, Workload};
use crate::segment::{Buffers, Builder, Segment};
use crate::store::{Access, Header};
use crate::work::progress::{Meter, Stage};
use crate::{IdKind, Result};

/// Below this, a file would take more memory than it spares.
const LEAST_MEMORY: usize = 4 << 20;

type Deliver<'a> = &'a (dyn Fn(Vec<Link>) -> Result<()> + Sync);

fn rows(side: &Side) -> u64 {
    side.target.segment.rows().into()
}

impl AnyQuery<'_> {
    /// Finds the pairs within this query's snapshot, or between that and `other`.
    pub(super) fn join(
        &self,
        other: Option<&AnySnapshot>,
        connect_only: bool,
        deliver: Deliver,
    ) -> Result<()> {
        let observer = self.observer.as_deref().or(self.snapshot.options().observer.as_deref());
        let (chosen, pulse) =
            (self.chosen()?, &Meter::new(observer, Stage::Pairing, None).frozen());
        let mut own = Vec::from_iter(chosen.targets().map(Side::original));
        // Conditions that leave few entries make the join cheaper by more than a copy costs.
        let (mut count, few) = (0, live_in(chosen.members) / 2);
        for side in own.iter().filter(|_| !chosen.filters.is_empty()) {
            side.target.for_each_row(|_, _| {
                count += 1;
                pulse.pulse_at(count)
            })?;
        }
        let copies;
        if !chosen.filters.is_empty() && count <= few {
            copies = self.copy(&own, count, None, pulse)?;
            own = copies.iter().map(Side::copy).collect();
        }

        let side = |(number, member)| Side::original(Member::target(member, number));
        let others = other.map(AnySnapshot::members).transpose()?;
        let others = others.map(|members| Vec::from_iter(members.iter().enumerate().map(side)));
        let mut joins = Vec::new();
        for (position, &left) in own.iter().enumerate() {
            joins.extend(others.is_none().then_some((left, None)));
            let rights = others.as_deref().unwrap_or(&own[position + 1..]);
            joins.extend(rights.iter().map(|&right| (left, Some(right))));
        }
        let weight = |(left, right): &(Side, Option<Side>)| {
            rows(left).min(rows(right.as_ref().unwrap_or(left)))
        };
        let meter = &Meter::new(observer, Stage::Pairing, Some(joins.iter().map(weight).sum()));
        let swapped = &|mut links: Vec<Link>| {
            links.iter_mut().for_each(|link| std::mem::swap(&mut link.a, &mut link.b));
            deliver(links)
        };
        joins.into_iter().try_for_each(|join| match join {
            (left, None) => self.join_sides(None, left, connect_only, meter, deliver),
            (left, Some(right)) if rows(&left) <= rows(&right) => {
                self.join_sides(Some(left), right, connect_only, meter, deliver)
            }
            (left, Some(right)) => self.join_sides(Some(right), left, connect_only, meter, swapped),
        })
    }

    fn join_sides(
        &self,
        smaller: Option<Side>,
        right: Side,
        connect_only: bool,
        meter: &Meter,
        deliver: Deliver,
    ) -> Result<()> {
        let AnySnapshot { threads, kernel, plan, .. } = self.snapshot;
        let (segment, weight) = (right.target.segment, rows(&smaller.unwrap_or(right)));
        let planner =
            &Planner::new(segment, kernel, plan, Workload::unfiltered(segment, weight as usize));
        let radius = self.radius.min(self.snapshot.width().bits());
        let memory = self.snapshot.state.shared.free_memory();
        let join = |left: Option<Side<'_>>| {
            Join {
                left,
                right,
                planner,
                radius,
                connect_only,
                threads,
                memory,
                meter,
                weight,
                deliver,
            }
            .run()
        };
        let prefixes =
            |own: &Segment| Vec::from_iter(own.tables.iter().map(|table| table.layout.prefix_bits));
        match smaller {
            Some(left)
                if planner.reaches(radius)
                    && prefixes(left.target.segment) != prefixes(segment) =>
            {
                match self.copy(&[left], weight, Some(segment), &meter.frozen())?.first() {
                    Some(copy) => join(Some(Side::copy(copy))),
                    None => meter.advance(weight as usize),
                }
            }
            left => join(left),
        }
    }

    /// At most `count` rows that count in `sides`, as segments whose ids are their positions.
    fn copy(
        &self,
        sides: &[Side],
        count: u64,
        model: Option<&Segment>,
        meter: &Meter,
    ) -> Result<Vec<Segment>> {
        let (own, state) = (self.snapshot.state.header(), &self.snapshot.state);
        let tables = model.map_or(own.tables, |model| model.tables.len() as u32);
        let header = &Header::new(own.width, tables, IdKind::Number, None);
        let (bytes, memory) =
            (Builder::bytes(header, count) + 8 * count, state.shared.free_memory() / 2);
        let (store, resources) =
            place_for(header, bytes, memory.max(LEAST_MEMORY), self.snapshot.options())?;
        let (mut builder, buffers) = (
            Builder::new(header, store.as_ref(), count, &resources, meter),
            &mut Buffers::new(Access::Pass),
        );
        builder.model = model;
        for side in sides {
            side.target.for_each_row(|row, fingerprint| {
                builder.push(side.name(row, buffers)?.into(), fingerprint)
            })?;
        }
        builder.finish()
    }
}
