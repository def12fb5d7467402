//! What snapshots and writers both do: search without conditions, find an id, and turn positions into ids.

use super::live_segment::{LiveSegment, live_entries_in};
use super::vouch::vouched;
use crate::id::FromAnyId;
use crate::item::{BodyBuf, Detail};
use crate::search::{self, Goal, PlannedSegment, Position, RawHit};
use crate::segment::{Buffers, Segment};
use crate::support::progress::{Meter, Stage};
use crate::{AnyId, Hit, IdRef, Result, Stats};

/// What one search looks for, and on how many threads.
#[derive(Clone, Copy)]
pub struct Limits {
    pub k: usize,
    pub radius: u32,
    pub threads: usize,
}

impl Limits {
    /// The goal of a search in `segments`, without any limit that they cannot reach.
    #[inline]
    pub fn goal(self, segments: &[LiveSegment]) -> Goal {
        let bits = segments.first().map_or(0, |live| live.segment.ring.width().bits());
        let is_limited = (self.k as u64) < live_entries_in(segments);
        Goal {
            radius: self.radius.min(bits),
            k: if is_limited { self.k } else { usize::MAX },
            is_multi: segments.iter().any(|live| live.segment.is_multi()),
            most_held: usize::MAX,
            threads: self.threads,
        }
    }
}

/// The hits of one query, with a report of what the search did.
pub struct Answer<I> {
    pub hits: Vec<Hit<I>>,
    pub stats: Stats,
}

/// Answers a query that has no conditions.
#[inline]
pub fn search<I: FromAnyId>(
    segments: &[LiveSegment],
    query: &[u64],
    limits: Limits,
) -> Result<Answer<I>> {
    let targets = segments.iter().enumerate().map(|(number, live)| PlannedSegment {
        target: live.target(number),
        planner: live.planner(),
    });
    let meter = Meter::new(None, Stage::Searching, None);
    vouched(segments, || {
        let (hits, stats) = search::answer(targets, query, &limits.goal(segments), &meter)?;
        let hits = IdResolver::new(segments).resolve_first(hits, limits.k)?;
        Ok(Answer { hits, stats })
    })
}

/// The position of an id, if it is present. The caller vouches for it.
pub fn find(
    segments: &[LiveSegment],
    id: IdRef,
    buffers: &mut Buffers,
) -> Result<Option<Position>> {
    for (number, live) in segments.iter().enumerate() {
        if let Some(entry) = live.find(id, &mut None, buffers)? {
            return Ok(Some(Position::new(number, entry)));
        }
    }
    Ok(None)
}

/// Copies so much of an id's item and returns its position, if it is present.
pub fn read(
    segments: &[LiveSegment],
    id: IdRef,
    detail: Detail,
    body: &mut BodyBuf,
) -> Result<Option<Position>> {
    with_entry(segments, id, |segment, position, buffers| {
        segment.read(position.entry(), detail, body, buffers)?;
        Ok(position)
    })
}

/// One attribute of an id, if it is present.
pub fn attribute(segments: &[LiveSegment], id: IdRef, column: usize) -> Result<Option<i64>> {
    with_entry(segments, id, |segment, position, buffers| {
        segment.attribute(column, position.entry(), buffers)
    })
}

/// The data of an id, if it is present.
pub fn data(segments: &[LiveSegment], id: IdRef) -> Result<Option<Vec<u8>>> {
    with_entry(segments, id, |segment, position, buffers| {
        Ok(segment.data(position.entry(), buffers)?.to_vec())
    })
}

/// Calls `read` with the segment and the position of an id, if it is present.
fn with_entry<T>(
    segments: &[LiveSegment],
    id: IdRef,
    read: impl FnOnce(&Segment, Position, &mut Buffers) -> Result<T>,
) -> Result<Option<T>> {
    let mut buffers = Buffers::default();
    vouched(segments, || {
        let Some(position) = find(segments, id, &mut buffers)? else { return Ok(None) };
        read(&segments[position.segment()].segment, position, &mut buffers).map(Some)
    })
}

/// Turns the positions that a search finds into ids.
pub struct IdResolver<'a> {
    segments: &'a [LiveSegment],
    buffers: Buffers,
}

impl<'a> IdResolver<'a> {
    #[inline]
    pub fn new(segments: &'a [LiveSegment]) -> Self {
        Self { segments, buffers: Buffers::default() }
    }

    #[inline(always)]
    pub fn id_at(&mut self, position: Position) -> Result<IdRef<'_>> {
        self.segments[position.segment()].segment.ids.get(position.entry(), &mut self.buffers)
    }

    #[inline(always)]
    pub fn resolve<I: FromAnyId>(&mut self, hit: RawHit) -> Result<Hit<I>> {
        Ok(Hit { distance: hit.distance, id: I::from_any_id(self.id_at(hit.position)?.into()) })
    }

    /// The first id, if each is that plus its position; see [`consecutive_id`].
    #[inline]
    pub fn first_of_consecutive(&self) -> Option<u64> {
        let [only] = self.segments else { return None };
        only.segment.ids.first_of_consecutive()
    }

    /// Turns a search's hits into the first `k` hits on ids.
    #[inline]
    pub fn resolve_first<I: FromAnyId>(
        &mut self,
        mut hits: Vec<RawHit>,
        k: usize,
    ) -> Result<Vec<Hit<I>>> {
        if let Some(first_id) = self.first_of_consecutive() {
            hits.truncate(k);
            let resolve = |RawHit { distance, position }| Hit {
                distance,
                id: consecutive_id(first_id, position),
            };
            return Ok(hits.into_iter().map(resolve).collect());
        }
        let mut resolved = hits.into_iter().map(|hit| self.resolve(hit)).collect::<Result<_>>()?;
        self.keep_first(&mut resolved, k);
        Ok(resolved)
    }

    /// Keeps the first `k` by distance and id, of hits that were resolved in the search's order.
    #[inline]
    pub fn keep_first<I: Ord>(&self, hits: &mut Vec<Hit<I>>, k: usize) {
        // Within one segment, positions sort as ids do.
        if self.segments.len() > 1 {
            hits.sort();
        }
        hits.truncate(k);
    }
}

/// The id at a position, where the only segment's ids count up from `first_id`.
#[inline]
pub fn consecutive_id<I: FromAnyId>(first_id: u64, position: Position) -> I {
    I::from_any_id(AnyId::Number(first_id.wrapping_add(position.to_bits())))
}
