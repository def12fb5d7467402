//! Between ids and positions: what snapshots and writers both do around a search.

use super::live_segment::{LiveSegment, live_in};
use super::vouch::vouched;
use crate::id::FromAnyId;
use crate::item::{BodyBuf, Detail};
use crate::search::{self, Goal, PlannedSegment, Position, RawHit};
use crate::segment::Buffers;
use crate::support::progress::{Meter, Stage};
use crate::{AnyId, Hit, IdRef, Result, Stats};

#[inline]
pub fn goal(members: &[LiveSegment], limit: usize, radius: u32, threads: usize) -> Goal {
    let bits = members.first().map_or(0, |own| own.segment.ring.width().bits());
    let is_multi = members.iter().any(|own| own.segment.is_multi());
    let is_limited = (limit as u64) < live_in(members);
    let limit = if is_limited { limit } else { usize::MAX };
    Goal { radius: radius.min(bits), limit, is_multi, most_held: usize::MAX, threads }
}

pub type Explained<I> = (Vec<Hit<I>>, Stats);

/// The first `k` entries within `radius` of `query`.
#[inline]
pub fn search<I: FromAnyId>(
    members: &[LiveSegment],
    query: &[u64],
    k: usize,
    radius: u32,
    threads: usize,
) -> Result<Explained<I>> {
    let targets = members
        .iter()
        .enumerate()
        .map(|(number, own)| PlannedSegment { target: own.target(number), planner: own.planner() });
    let meter = &Meter::new(None, Stage::Searching, None);
    vouched(members, || {
        let (hits, stats) =
            search::answer(targets, query, &goal(members, k, radius, threads), meter)?;
        Ok((Namer::new(members).name_hits(hits, k)?, stats))
    })
}

/// The position of an id, if it is present.
pub fn find(members: &[LiveSegment], id: IdRef, buffers: &mut Buffers) -> Result<Option<Position>> {
    for (number, member) in members.iter().enumerate() {
        if let Some(entry) = member.find(id, &mut None, buffers)? {
            return Ok(Some(Position::new(number, entry)));
        }
    }
    Ok(None)
}

/// [`find`], which also copies so much of its item.
pub fn read(
    members: &[LiveSegment],
    id: IdRef,
    detail: Detail,
    body: &mut BodyBuf,
) -> Result<Option<Position>> {
    let buffers = &mut Buffers::default();
    vouched(members, || {
        let Some(found) = find(members, id, buffers)? else { return Ok(None) };
        members[found.segment()]
            .segment
            .read(found.entry(), detail, body, buffers)
            .map(|()| Some(found))
    })
}

/// Gives the ids of positions.
pub struct Namer<'a> {
    members: &'a [LiveSegment],
    buffers: Buffers,
}

impl<'a> Namer<'a> {
    #[inline]
    pub fn new(members: &'a [LiveSegment]) -> Self {
        Self { members, buffers: Buffers::default() }
    }

    #[inline(always)]
    pub fn id_at(&mut self, position: Position) -> Result<IdRef<'_>> {
        self.members[position.segment()].segment.ids.get(position.entry(), &mut self.buffers)
    }

    #[inline(always)]
    pub fn name<I: FromAnyId>(&mut self, hit: RawHit) -> Result<Hit<I>> {
        Ok(Hit { distance: hit.distance, id: I::from_any_id(self.id_at(hit.position)?.into()) })
    }

    /// The first id, if each is that plus its position.
    #[inline]
    pub fn first_of_consecutive(&self) -> Option<u64> {
        let [only] = self.members else { return None };
        only.segment.ids.first_of_consecutive()
    }

    /// Turns a search's hits into the first `k` hits on ids.
    #[inline]
    pub fn name_hits<I: FromAnyId>(
        &mut self,
        mut hits: Vec<RawHit>,
        k: usize,
    ) -> Result<Vec<Hit<I>>> {
        if let Some(first) = self.first_of_consecutive() {
            hits.truncate(k);
            let id = |entry| I::from_any_id(AnyId::Number(first.wrapping_add(entry)));
            let name = |hit: RawHit| Hit { distance: hit.distance, id: id(hit.position.to_bits()) };
            return Ok(hits.into_iter().map(name).collect());
        }
        let mut named = hits.into_iter().map(|hit| self.name(hit)).collect::<Result<_>>()?;
        self.keep_first(&mut named, k);
        Ok(named)
    }

    /// For a search's hits that have been named in their order.
    #[inline]
    pub fn keep_first<I: Ord>(&self, hits: &mut Vec<Hit<I>>, limit: usize) {
        // Within one segment, positions sort as ids do.
        if self.members.len() > 1 {
            hits.sort();
        }
        hits.truncate(limit);
    }
}
