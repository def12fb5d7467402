//! Between ids and positions: what snapshots and writers both do around a search.

use std::path::Path;

use super::member::Member;
use crate::id::{FromAnyId, check_length};
use crate::search::{self, Goal, position, split_position};
use crate::segment::Buffers;
use crate::store::Header;
use crate::work::progress::{Meter, Stage};
use crate::{AnyId, Error, Hit, IdKind, IdRef, Result, Stats};

#[inline]
pub fn check_kind(header: &Header, path: &Path, expected: IdKind) -> Result<()> {
    match header.ids {
        found if found == expected => Ok(()),
        found => Err(Error::WrongIdKind { path: path.into(), found, expected }),
    }
}

/// Whether the index can store `id`.
#[inline]
pub fn check_storable(header: &Header, path: &Path, id: IdRef) -> Result<()> {
    check_kind(header, path, id.kind())?;
    match id {
        IdRef::Number(_) => Ok(()),
        IdRef::Text(text) => check_length(text).map_err(Error::InvalidArgument),
    }
}

#[inline]
pub fn goal(header: &Header, members: &[Member], limit: usize, radius: u32) -> Goal {
    let is_limited = (limit as u64) < members.iter().map(Member::live).sum();
    let limit = if is_limited { limit } else { usize::MAX };
    Goal { radius: radius.min(header.width.bits()), limit, most_held: usize::MAX }
}

/// The first `k` entries within `radius` of `query`.
#[inline]
pub fn search<I: FromAnyId>(
    header: &Header,
    members: &[Member],
    query: &[u64],
    (k, radius): (usize, u32),
) -> Result<(Vec<Hit<I>>, Stats)> {
    let targets =
        members.iter().enumerate().map(|(number, own)| (own.target(number), own.planner()));
    let meter = &Meter::new(None, Stage::Searching, None);
    let (hits, stats) = search::answer(targets, query, &goal(header, members, k, radius), meter)?;
    Ok((Namer::new(members).name_hits(hits, k)?, stats))
}

/// Copies the id's fingerprint and returns its position, if it is present.
pub fn find(members: &[Member], id: IdRef, fingerprint: &mut [u64]) -> Result<Option<u64>> {
    let buffers = &mut Buffers::default();
    for (number, member) in members.iter().enumerate() {
        if let Some(row) = member.find(id, &mut None, buffers)? {
            member.segment.read(row, fingerprint, buffers)?;
            return Ok(Some(position(number, row)));
        }
    }
    Ok(None)
}

/// Gives the ids of positions.
pub struct Namer<'a> {
    members: &'a [Member],
    buffers: Buffers,
}

impl<'a> Namer<'a> {
    #[inline]
    pub fn new(members: &'a [Member]) -> Self {
        Self { members, buffers: Buffers::default() }
    }

    #[inline(always)]
    pub fn id_at(&mut self, position: u64) -> Result<IdRef<'_>> {
        let (member, row) = split_position(position);
        self.members[member].segment.id(row, &mut self.buffers)
    }

    #[inline(always)]
    pub fn name<I: FromAnyId>(&mut self, hit: Hit) -> Result<Hit<I>> {
        Ok(Hit { distance: hit.distance, id: I::from_any_id(self.id_at(hit.id)?.into()) })
    }

    /// Turns a search's hits into the first `limit` hits on ids.
    #[inline]
    pub fn name_hits<I: FromAnyId>(
        &mut self,
        mut hits: Vec<Hit>,
        limit: usize,
    ) -> Result<Vec<Hit<I>>> {
        if let [only] = self.members
            && let Some(first) = only.segment.first_of_consecutive()
        {
            hits.truncate(limit);
            let id = |row| I::from_any_id(AnyId::Number(first.wrapping_add(row)));
            return Ok(hits
                .into_iter()
                .map(|hit| Hit { distance: hit.distance, id: id(hit.id) })
                .collect());
        }
        let mut named = hits.into_iter().map(|hit| self.name(hit)).collect::<Result<_>>()?;
        self.keep_first(&mut named, limit);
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
