//! Every entry, in the order of the ids.

use std::sync::Arc;

use crate::index::state::cursor::{Entry, SegmentCursor};
use crate::index::state::pinned::PinnedRevision;
use crate::item::{Body, Detail};
use crate::search::Position;
use crate::store::LegacyCursor;
use crate::{AnyId, IdRef, Result};

enum EntrySource {
    /// An older file as it is, whose entries have no positions.
    Legacy(Box<LegacyCursor>),
    Rows(SegmentCursor),
}

pub struct EntryCursor {
    /// `None` before the first entry.
    source: Option<EntrySource>,
    has_failed: bool,
    detail: Detail,
    needs_positions: bool,
    state: Arc<PinnedRevision>,
}

impl EntryCursor {
    pub fn new(state: Arc<PinnedRevision>, detail: Detail, needs_positions: bool) -> Self {
        Self { source: None, has_failed: false, detail, needs_positions, state }
    }

    /// Ends after an error.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        self.next_where(|_| Ok(true))
    }

    /// The next entry whose position `is_wanted` accepts, if it was made to have positions.
    #[inline]
    pub fn next_where(
        &mut self,
        is_wanted: impl FnMut(Position) -> Result<bool>,
    ) -> Result<Option<Entry<'_>>> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Ok(None);
        }
        let (state, source) = (&self.state, &mut self.source);
        let entry = match source {
            Some(source) => source,
            None if state.header().is_legacy() && !self.needs_positions => {
                source.insert(EntrySource::Legacy(Box::new(LegacyCursor::new(&state.view)?)))
            }
            None => {
                source.insert(EntrySource::Rows(SegmentCursor::new(state.members()?, self.detail)?))
            }
        };
        let unplaced = |(id, fingerprint)| Entry {
            id,
            position: Position::default(),
            body: Body::bare(fingerprint),
        };
        let entry = match entry {
            EntrySource::Rows(rows) => rows.next_where(is_wanted)?,
            EntrySource::Legacy(legacy) => legacy.next(&state.view)?.map(unplaced),
        };
        self.has_failed = false;
        Ok(entry)
    }
}

/// Each fingerprint with its id.
pub struct FingerprintCursor {
    entries: EntryCursor,
    /// The id of an entry that has more, and their words from the last to the next.
    rest: (AnyId, Vec<u64>),
}

impl FingerprintCursor {
    pub fn new(state: Arc<PinnedRevision>) -> Self {
        Self {
            entries: EntryCursor::new(state, Detail::Fingerprints, false),
            rest: (AnyId::Number(0), Vec::new()),
        }
    }

    #[inline]
    pub fn next<T>(&mut self, make: impl FnOnce(IdRef, &[u64]) -> T) -> Option<Result<T>> {
        let (words, (id, rest)) = (self.entries.state.header().width.words(), &mut self.rest);
        if let Some(start) = rest.len().checked_sub(words) {
            let made = make((&*id).into(), &rest[start..]);
            rest.truncate(start);
            return Some(Ok(made));
        }
        Some(self.entries.next().transpose()?.map(|entry| {
            let (first, others) = entry.body.words.split_at(words);
            if !others.is_empty() {
                (*id, *rest) =
                    (entry.id.into(), others.rchunks(words).flatten().copied().collect());
            }
            make(entry.id, first)
        }))
    }
}
