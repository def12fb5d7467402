//! Every entry, in the order of the ids.

use std::sync::Arc;

use super::rows::{Entry, RowCursor};
use super::state::State;
use crate::debug::debug_as;
use crate::store::LegacyCursor;
use crate::{AnyId, Result};

enum Source {
    /// An older file as it is, whose entries have no positions.
    Legacy(Box<LegacyCursor>),
    Rows(RowCursor),
}

pub(crate) struct EntryCursor {
    /// `None` before the first entry.
    source: Option<Source>,
    has_failed: bool,
    needs_positions: bool,
    state: Arc<State>,
}

impl EntryCursor {
    pub(super) fn new(state: Arc<State>, needs_positions: bool) -> Self {
        Self { source: None, has_failed: false, needs_positions, state }
    }

    /// Ends after an error.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Ok(None);
        }
        let (state, source) = (&self.state, &mut self.source);
        let entry = match source {
            Some(source) => source,
            None if state.header().is_legacy() && !self.needs_positions => {
                source.insert(Source::Legacy(Box::new(LegacyCursor::new(&state.view)?)))
            }
            None => source.insert(Source::Rows(RowCursor::new(state.members()?)?)),
        };
        let unplaced = |(id, fingerprint)| Entry { id, position: 0, fingerprint };
        let entry = match entry {
            Source::Rows(rows) => rows.next()?,
            Source::Legacy(legacy) => legacy.next(&state.view)?.map(unplaced),
        };
        self.has_failed = false;
        Ok(entry)
    }
}

/// The `(id, fingerprint)` entries from [`AnySnapshot::iter`](crate::AnySnapshot::iter). Ends after
/// an error.
#[must_use]
pub struct AnyEntries(pub(super) EntryCursor);

impl Iterator for AnyEntries {
    type Item = Result<(AnyId, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let width = self.0.state.header().width;
        let entry = self.0.next().transpose()?;
        Some(entry.map(|entry| (entry.id.into(), width.to_bytes(entry.fingerprint))))
    }
}

debug_as!(<> AnyEntries, "AnyEntries", |_| {});
