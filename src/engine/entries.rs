//! Every entry, in the order of the ids.

use std::fmt;
use std::sync::Arc;

use crate::store::{Chain, Entries, Name, Names};
use crate::tables::State;
use crate::{AnyId, IdKind, Result};

pub(crate) struct EntryCursor {
    state: Arc<State>,
    /// Where the next run is.
    place: Option<Vec<u8>>,
    /// With text ids, what is left of the current run.
    names: std::vec::IntoIter<Name<true>>,
    /// The current run's entries, or with text ids the current entry.
    cells: Vec<u64>,
    taken: usize,
}

pub(crate) struct Entry<'a> {
    pub id: AnyId,
    pub serial: u64,
    pub fingerprint: &'a [u64],
}

impl EntryCursor {
    pub(super) fn new(state: Arc<State>) -> Self {
        let chain = match state.view.header.ids {
            IdKind::Number => Chain::Entries,
            IdKind::Text => Chain::SerialsByName,
        };
        let place = Some(chain.first_fence().to_vec());
        Self { state, place, names: Default::default(), cells: Vec::new(), taken: 0 }
    }

    /// Ends after an error.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        match self.state.view.header.ids {
            IdKind::Number => self.next_by_number(),
            IdKind::Text => self.next_by_text(),
        }
    }

    #[inline]
    fn next_by_number(&mut self) -> Result<Option<Entry<'_>>> {
        let view = &self.state.view;
        while self.taken == self.cells.len() {
            let run =
                view.next_records(Chain::Entries, Entries::of(&view.header), &mut self.place)?;
            let Some(cells) = run else { return Ok(None) };
            (self.cells, self.taken) = (cells, 0);
        }
        let entry = &self.cells[self.taken..][..1 + view.header.width.words()];
        self.taken += entry.len();
        Ok(Some(Entry { id: AnyId::Number(entry[0]), serial: entry[0], fingerprint: &entry[1..] }))
    }

    fn next_by_text(&mut self) -> Result<Option<Entry<'_>>> {
        let Name { text, serial } = loop {
            if let Some(name) = self.names.next() {
                break name;
            }
            match self.state.view.next_records(Chain::SerialsByName, Names, &mut self.place)? {
                Some(names) => self.names = names.into_iter(),
                None => return Ok(None),
            }
        };
        self.cells.resize(self.state.width().words(), 0);
        if let Err(error) = self.state.read_present(serial, &mut self.cells) {
            (self.place, self.names) = Default::default();
            return Err(error);
        }
        Ok(Some(Entry { id: AnyId::Text(text), serial, fingerprint: &self.cells }))
    }
}

/// The `(id, fingerprint)` entries from [`AnySnapshot::iter`](crate::AnySnapshot::iter). Ends after
/// an error.
#[must_use]
pub struct AnyEntries(pub(super) EntryCursor);

impl Iterator for AnyEntries {
    type Item = Result<(AnyId, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let width = self.0.state.width();
        let entry = self.0.next().transpose()?;
        Some(entry.map(|entry| (entry.id, width.to_bytes(entry.fingerprint))))
    }
}

impl fmt::Debug for AnyEntries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyEntries").finish_non_exhaustive()
    }
}
