//! Cursors over a commit's entries, fingerprints or items, in the order of the ids.

use std::sync::Arc;

use super::runner::Runner;
use crate::index::state::cursor::{Entry, SegmentCursor};
use crate::index::state::pinned::PinnedRevision;
use crate::item::{Body, Detail};
use crate::search::{Position, Sieve};
use crate::segment::Buffers;
use crate::store::{Access, LegacyCursor};
use crate::{AnyId, IdRef, Result};

enum EntrySource {
    /// A file of an older format as it is, whose entries have no positions.
    Legacy(Box<LegacyCursor>),
    Segments(SegmentCursor),
}

impl EntrySource {
    fn open(pinned: &PinnedRevision, detail: Detail, needs_positions: bool) -> Result<Self> {
        if pinned.header().is_legacy() && !needs_positions {
            return Ok(Self::Legacy(Box::new(LegacyCursor::new(&pinned.stored)?)));
        }
        Ok(Self::Segments(SegmentCursor::new(pinned.segments()?, detail)?))
    }
}

/// Goes through every entry. It ends after an error.
pub struct EntryCursor {
    /// This is opened for the first entry.
    source: Option<EntrySource>,
    has_failed: bool,
    detail: Detail,
    needs_positions: bool,
    pinned: Arc<PinnedRevision>,
}

impl EntryCursor {
    /// Its entries' positions may mean nothing, which spares converting a file of an older format.
    pub fn new(pinned: Arc<PinnedRevision>, detail: Detail) -> Self {
        Self { source: None, has_failed: false, detail, needs_positions: false, pinned }
    }

    /// Its entries have the positions that a search finds.
    pub(super) fn with_positions(pinned: Arc<PinnedRevision>, detail: Detail) -> Self {
        Self { needs_positions: true, ..Self::new(pinned, detail) }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        self.next_where(|_| Ok(true))
    }

    /// The next entry whose position `is_wanted` accepts, if it was made to have positions.
    #[inline]
    fn next_where(
        &mut self,
        is_wanted: impl FnMut(Position) -> Result<bool>,
    ) -> Result<Option<Entry<'_>>> {
        if self.has_failed {
            return Ok(None);
        }
        // This stays set if an error returns early.
        self.has_failed = true;

        let source = match &mut self.source {
            Some(source) => source,
            unopened => {
                unopened.insert(EntrySource::open(&self.pinned, self.detail, self.needs_positions)?)
            }
        };
        let entry = match source {
            EntrySource::Segments(cursor) => cursor.next_where(is_wanted)?,
            EntrySource::Legacy(cursor) => cursor.next(&self.pinned.stored)?.map(|(id, words)| {
                Entry { id, position: Position::default(), body: Body::bare(words) }
            }),
        };
        self.has_failed = false;
        Ok(entry)
    }
}

/// Goes through every fingerprint with its id. It ends after an error.
pub struct FingerprintCursor {
    entries: EntryCursor,
    /// The id of the latest entry that had several fingerprints.
    waiting_id: AnyId,
    /// Those of them that are still to come, with the next one last.
    waiting: Vec<u64>,
}

impl FingerprintCursor {
    pub fn new(pinned: Arc<PinnedRevision>) -> Self {
        Self {
            entries: EntryCursor::new(pinned, Detail::Fingerprints),
            waiting_id: AnyId::Number(0),
            waiting: Vec::new(),
        }
    }

    /// Returns what `make` makes of the next id and fingerprint.
    #[inline]
    pub fn next<T>(&mut self, make: impl FnOnce(IdRef, &[u64]) -> T) -> Result<Option<T>> {
        let words = self.entries.pinned.header().width.words();
        if let Some(start) = self.waiting.len().checked_sub(words) {
            let made = make(IdRef::from(&self.waiting_id), &self.waiting[start..]);
            self.waiting.truncate(start);
            return Ok(Some(made));
        }

        let Some(entry) = self.entries.next()? else { return Ok(None) };
        let (first, others) = entry.body.words.split_at(words);
        if !others.is_empty() {
            self.waiting_id = entry.id.into();
            self.waiting = others.rchunks(words).flatten().copied().collect();
        }
        Ok(Some(make(entry.id, first)))
    }
}

/// Goes through the whole items that meet a query's conditions. It ends after an error.
pub struct ItemCursor<'a> {
    runner: Runner<'a>,
    entries: EntryCursor,
    buffers: Buffers,
}

impl<'a> ItemCursor<'a> {
    pub fn new(runner: Runner<'a>) -> Self {
        let pinned = runner.reader.pinned.clone();
        let entries = if runner.filter().is_empty() {
            EntryCursor::new(pinned, Detail::All)
        } else {
            EntryCursor::with_positions(pinned, Detail::All)
        };
        Self { runner, entries, buffers: Buffers::new(Access::Pass) }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        let Self { runner, entries, buffers } = self;
        entries.next_where(|position| {
            let Some(sieve) = runner.sieves()?.get(position.segment()) else { return Ok(true) };
            runner.vouched(|| sieve.allows(position.entry(), buffers))
        })
    }
}
