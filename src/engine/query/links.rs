//! Pairs among several segments: a join of each with itself, and of each two.

use std::sync::{Mutex, PoisonError};

use super::builder::AnyQuery;
use crate::engine::member::{Member, live_rows_in};
use crate::engine::snapshot::AnySnapshot;
use crate::item::{Body, Shape};
use crate::search::{Join, Link, Pairing, Planner, Side, Workload};
use crate::segment::{Buffers, Builder, Segment};
use crate::spill::Sorter;
use crate::store::{Access, Header};
use crate::work::parallel::lock;
use crate::work::progress::{Meter, Pulse, Stage};
use crate::{IdKind, Result};

/// Below this, a file would take more memory than it spares.
const LEAST_MEMORY: usize = 4 << 20;

/// Those that are passed on at once.
const SORTED_LINKS: usize = 4096;

type Deliver<'a> = &'a (dyn Fn(Vec<Link>) -> Result<()> + Sync);

fn rows(side: &Side) -> u64 {
    side.target.segment.rows().into()
}

impl AnyQuery<'_> {
    /// [`Self::join`] that gives each pair once.
    pub(super) fn distinct_pairs(
        &self,
        other: Option<&AnySnapshot>,
        deliver: Deliver,
    ) -> Result<()> {
        let mut members =
            self.snapshot.members()?.iter().chain(other.unwrap_or(&self.snapshot).members()?);
        if !members.any(|member| member.segment.is_multi()) {
            return self.join(other, false, deliver);
        }
        let memory = self.snapshot.options().memory_for_results();
        let sorter = Mutex::new(Sorter::new(std::env::temp_dir().into(), memory, 1));
        self.join(other, false, &|links| {
            let sorter = &mut *lock(&sorter);
            links.into_iter().try_for_each(|Link { a, b, distance }| {
                let (a, b) = if other.is_none() { (a.min(b), a.max(b)) } else { (a, b) };
                sorter.push(u128::from(a) << 72 | u128::from(b) << 16 | u128::from(distance))
            })
        })?;
        let (mut links, mut last) = (Vec::new(), None);
        sorter.into_inner().unwrap_or_else(PoisonError::into_inner).drain(usize::MAX, |&own| {
            if last.replace(own >> 16) != Some(own >> 16) {
                let b = (own >> 8) as u64 >> 8;
                links.push(Link { a: (own >> 72) as u64, b, distance: (own as u16).into() });
            }
            if links.len() < SORTED_LINKS { Ok(()) } else { deliver(std::mem::take(&mut links)) }
        })?;
        deliver(links)
    }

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
        let (mut count, few) = (0, live_rows_in(chosen.members) / 2);
        for side in own.iter().filter(|_| !chosen.filters.is_empty()) {
            let mut pulse = Pulse::new(pulse);
            side.target.for_each_entry(|_, words| {
                count += (words.len() / side.target.segment.column.words) as u64;
                pulse.add(Pulse::LOOKUP)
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
        let is_multi = sides.iter().any(|side| side.target.segment.is_multi());
        let shape = Shape { is_multi, attributes: Vec::new() }.into();
        let header = &Header {
            fingerprints: count,
            shape,
            ..Header::new(own.width, tables, IdKind::Number, None)
        };
        let memory = LEAST_MEMORY.max(shared.free_memory() / 2);
        let mut builder =
            shared.aside(header, Builder::bytes(header, count) + 8 * count, memory)?;
        (builder.model, builder.meter) = (model, meter.frozen());
        let buffers = &mut Buffers::new(Access::Pass);
        for side in sides {
            side.target.for_each_entry(|entry, words| {
                builder.push(side.name(entry, buffers)?.into(), Body::bare(words))
            })?;
        }
        builder.finish()
    }
}
