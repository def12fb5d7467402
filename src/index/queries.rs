//! Between ids and rows: what snapshots and writers both do around a search.

use crate::cache::Tables;
use crate::fingerprint::Words;
use crate::id::AnyId;
use crate::search::Goal;
use crate::store::{NameCursor, View};
use crate::{Hit, Id, IdKind, Result};

#[inline]
pub fn goal<I: Id>(tables: &Tables, limit: usize, radius: u32) -> Goal<'static> {
    let radius = radius.min(tables.ring().bits());
    Goal { radius, limit, keep_ties: I::KIND == IdKind::Text, skip: None }
}

#[inline]
pub fn row_of(view: &View, id: AnyId) -> Result<Option<u64>> {
    match id {
        AnyId::Number(row) => Ok(Some(row)),
        AnyId::Text(text) => NameCursor::new(view).row_of(text),
    }
}

pub fn get(tables: &Tables, id: AnyId) -> Result<Option<Words>> {
    row_of(&tables.view, id)?.map_or(Ok(None), |row| tables.get(row))
}

#[inline]
pub fn id_of<I: Id>(names: &mut NameCursor, row: u64) -> Result<I> {
    I::of_row(row, || names.text_of(row))
}

/// Turns hits on rows, which are in order, into the first `limit` hits on ids.
#[inline]
pub fn name_hits<I: Id>(view: &View, hits: Vec<Hit>, limit: usize) -> Result<Vec<Hit<I>>> {
    let mut names = NameCursor::new(view);
    let name = |hit: Hit| Ok(Hit { distance: hit.distance, id: id_of(&mut names, hit.id)? });
    let mut hits = hits.into_iter().map(name).collect::<Result<Vec<_>>>()?;
    if I::KIND == IdKind::Text {
        hits.sort();
        hits.truncate(limit);
    }
    Ok(hits)
}
