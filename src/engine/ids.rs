//! Between ids and serials: what snapshots and writers both do around a search.

use crate::id::{FromAnyId, check_length};
use crate::search::Goal;
use crate::store::{NameCursor, View};
use crate::tables::{NameReader, Reader, State};
use crate::{AnyId, Error, Hit, IdKind, IdRef, Result};

#[inline]
pub fn check_kind(view: &View, expected: IdKind) -> Result<()> {
    match view.header.ids {
        found if found == expected => Ok(()),
        found => Err(Error::WrongIdKind { path: view.path().into(), found, expected }),
    }
}

/// Whether the index can store `id`.
#[inline]
pub fn check_storable(view: &View, id: IdRef) -> Result<()> {
    check_kind(view, id.kind())?;
    match id {
        IdRef::Number(_) => Ok(()),
        IdRef::Text(text) => check_length(text).map_err(Error::InvalidArgument),
    }
}

#[inline]
pub fn goal(state: &State, limit: usize, radius: u32) -> Goal<'_> {
    let names = (state.view.header.ids == IdKind::Text).then(|| Reader::new(state));
    Goal {
        radius: radius.min(state.width().bits()),
        limit,
        most_held: usize::MAX,
        names,
        filter: None,
    }
}

/// A number is its own serial, whether it is present or not.
#[inline]
pub fn serial_of(view: &View, id: IdRef) -> Result<Option<u64>> {
    check_kind(view, id.kind())?;
    match id {
        IdRef::Number(serial) => Ok(Some(serial)),
        IdRef::Text(text) => NameCursor::new(view).serial_of(text),
    }
}

/// Copies the id's fingerprint and returns its serial, if it is present.
pub fn find(state: &State, id: IdRef, fingerprint: &mut [u64]) -> Result<Option<u64>> {
    let Some(serial) = serial_of(&state.view, id)? else { return Ok(None) };
    Ok(state.read(serial, fingerprint)?.then_some(serial))
}

/// Gives the ids of serials. Keep it briefly, since it holds up eviction.
pub struct Namer<'a>(Option<NameReader<'a>>);

impl<'a> Namer<'a> {
    #[inline]
    pub fn new(state: &'a State) -> Self {
        Self((state.view.header.ids == IdKind::Text).then(|| NameReader::new(state)))
    }

    #[inline]
    pub fn id_of<I: FromAnyId>(&mut self, serial: u64) -> Result<I> {
        match &mut self.0 {
            None => Ok(I::from_any_id(AnyId::Number(serial))),
            Some(names) => Ok(I::from_any_id(AnyId::Text(names.text_of(serial)?.into()))),
        }
    }
}

/// Turns hits on serials, which are in order, into the first `limit` hits on ids.
#[inline]
pub fn name_hits<I: FromAnyId>(
    state: &State,
    mut hits: Vec<Hit>,
    limit: usize,
) -> Result<Vec<Hit<I>>> {
    if state.view.header.ids == IdKind::Number {
        hits.truncate(limit);
        let name = |Hit { distance, id }| Hit { distance, id: I::from_any_id(AnyId::Number(id)) };
        return Ok(hits.into_iter().map(name).collect());
    }
    let mut namer = Namer::new(state);
    let name = |hit: Hit| Ok(Hit { distance: hit.distance, id: namer.id_of(hit.id)? });
    let mut hits = hits.into_iter().map(name).collect::<Result<Vec<_>>>()?;
    hits.sort();
    hits.truncate(limit);
    Ok(hits)
}

/// [`name_hits`] for a search by the entry `own`, which has looked for one hit more than `limit`.
pub fn name_neighbours<I: FromAnyId>(
    state: &State,
    mut hits: Vec<Hit>,
    own: u64,
    limit: usize,
) -> Result<Vec<Hit<I>>> {
    hits.retain(|hit| hit.id != own);
    name_hits(state, hits, limit)
}
