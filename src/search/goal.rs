//! What a search is for.

use std::ops::Range;

use crate::Result;
use crate::tables::{Chunk, Reader};

/// The `limit` nearest entries within `radius`.
#[derive(Clone, Copy)]
pub(crate) struct Goal<'a> {
    pub radius: u32,
    pub limit: usize,
    /// A batch that would hold more hits at once fails as [overfull](crate::Error::overfull).
    pub most_held: usize,
    /// For text ids, which do not sort as serials do. The hits then include any that tie with the
    /// last and may come before it by name.
    pub names: Option<Reader<'a>>,
    pub filter: Option<&'a dyn Filter>,
}

impl Goal<'_> {
    #[inline]
    pub fn allows(&self, serial: u64) -> Result<bool> {
        self.filter.map_or(Ok(true), |filter| filter.allows(serial))
    }
}

/// Says which entries count. The others are as if absent, so they never tighten a bound.
pub(crate) trait Filter: Sync {
    fn allows(&self, serial: u64) -> Result<bool>;

    /// Where a scan finds all the entries that count.
    fn scope(&self, reader: &Reader) -> Result<Scope<'_>> {
        reader.all_chunks().map(Scope::Chunks)
    }
}

pub(crate) enum Scope<'a> {
    Chunks(Range<usize>),
    /// Copies of a few entries.
    Shortlist(&'a [Chunk<'static>]),
}
