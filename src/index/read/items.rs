//! The whole items that meet a query's conditions.

use super::entries::EntryCursor;
use super::runner::Runner;
use crate::Result;
use crate::index::state::cursor::Entry;
use crate::item::Detail;
use crate::search::Sieve;
use crate::segment::Buffers;
use crate::store::Access;

/// Goes through them in the order of their ids.
pub struct ItemCursor<'a> {
    query: Runner<'a>,
    entries: EntryCursor,
    buffers: Buffers,
}

impl<'a> ItemCursor<'a> {
    pub fn new(query: Runner<'a>) -> Self {
        let needs_positions = !query.filter.is_empty();
        let entries = EntryCursor::new(query.snapshot.state.clone(), Detail::All, needs_positions);
        Self { query, entries, buffers: Buffers::new(Access::Pass) }
    }

    /// Ends after an error.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        let Self { query, entries, buffers } = self;
        entries.next_where(|position| {
            let Some(sifter) = query.sifters()?.get(position.segment()) else { return Ok(true) };
            query.vouched(|| sifter.allows(position.entry(), buffers))
        })
    }
}
