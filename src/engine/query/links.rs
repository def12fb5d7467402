//! Pairs among several segments: a join of each with itself, and of each two.

use super::builder::AnyQuery;
use crate::engine::member::{Member, live_in};
use crate::engine::snapshot::AnySnapshot;
use crate::search::{Join, Link, Pairing, Planner, Side, Workload};
use crate::segment::{Buffers, Builder, Segment};
use crate::store::{Access, Header};
use crate::work::progress::{Meter, Stage};
use crate::{IdKind, Result};

/// Below this, a file would take more memory than it spares.
const LEAST_MEMORY: usize = 4 << 20;

fn rows(side: &Side) -> u64 {
    side.target.segment.rows().into()
}

impl AnyQuery<'_> {
    /// Finds the pairs within this query's snapshot, or between that and `other`.
    pub(super) fn join(
        &self,
        other: Option<&AnySnapshot>,
        connect_only: bool,
        deliver: &(dyn Fn(Vec<Link>) -> Result<()> + Sync),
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
        let (threads, memory) = (self.snapshot.threads, self.snapshot.state.shared.free_memory());
        let radius = self.radius.min(self.snapshot.width().bits());
        let all = Pairing { radius, connect_only, threads, memory, meter, deliver };
        joins.into_iter().try_for_each(|join| match join {
            (left, None) => self.join_sides(all, None, left),
            (left, Some(right)) if rows(&left) <= rows(&right) => {
                self.join_sides(all, Some(left), right)
            }
            (left, Some(right)) => {
                self.join_sides(Pairing { deliver: swapped, ..all }, Some(right), left)
            }
        })
    }

    fn join_sides(&self, all: Pairing, smaller: Option<Side>, right: Side) -> Result<()> {
        let (segment, weight) = (right.target.segment, rows(&smaller.unwrap_or(right)));
        let workload = Workload::unfiltered(segment, weight as usize);
        let planner = &Planner::new(segment, self.snapshot.kernel, self.snapshot.plan, workload);
        let join = |left: Option<Side<'_>>| Join { all, left, right, planner, weight }.run();
        let prefixes =
            |own: &Segment| Vec::from_iter(own.tables.iter().map(|table| table.layout.prefix_bits));
        let is_unlike = |left: &Side| prefixes(left.target.segment) != prefixes(segment);
        let Some(left) = smaller.filter(|left| planner.reaches(all.radius) && is_unlike(left))
        else {
            return join(smaller);
        };
        match self.copy(&[left], weight, Some(segment), all.meter)?.first() {
            Some(copy) => join(Some(Side::copy(copy))),
            None => all.meter.advance(weight as usize),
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
        let (own, shared) = (self.snapshot.state.header(), &self.snapshot.state.shared);
        let tables = model.map_or(own.tables, |model| model.tables.len() as u32);
        let header =
            &Header { entries: count, ..Header::new(own.width, tables, IdKind::Number, None) };
        let memory = LEAST_MEMORY.max(shared.free_memory() / 2);
        let mut builder =
            shared.aside(header, Builder::bytes(header, count) + 8 * count, memory)?;
        (builder.model, builder.meter) = (model, meter.frozen());
        let buffers = &mut Buffers::new(Access::Pass);
        for side in sides {
            side.target.for_each_row(|row, fingerprint| {
                builder.push(side.name(row, buffers)?.into(), fingerprint)
            })?;
        }
        builder.finish()
    }
}
