//! An older file's entries, in the order of their ids.

use super::chains::{self, ENTRIES, NAMES};
use super::records::{LegacyEntries, LegacyName};
use crate::store::chain::{Chain, Run};
use crate::store::stored_commit::StoredCommit;
use crate::{IdKind, IdRef, Result};

/// With number ids it walks the chain of entries. With text ids it walks the chain of names, and looks
/// up the entry of each.
pub(crate) struct LegacyCursor {
    entry_chain: Chain,
    /// `None` with number ids.
    name_chain: Option<Chain>,
    /// Where the next run starts, in the chain that it walks.
    fence: Option<Vec<u8>>,
    /// The run of entries that was last looked up for a name.
    entry_run: Option<Run>,
    /// The latest run of entries.
    entries: LegacyEntries,
    /// The latest run of names.
    names: Vec<LegacyName>,
    /// The index of the next id in its run.
    next_in_run: usize,
    /// How many more entries the header promises.
    entries_left: u64,
}

impl LegacyCursor {
    pub fn new(stored: &StoredCommit) -> Result<Self> {
        let has_names = stored.header.ids == IdKind::Text;
        Ok(Self {
            entry_chain: chains::open(stored, ENTRIES)?,
            name_chain: if has_names { Some(chains::open(stored, NAMES)?) } else { None },
            fence: Some(chains::first_fence(if has_names { NAMES } else { ENTRIES })),
            entry_run: None,
            entries: LegacyEntries::default(),
            names: Vec::new(),
            next_in_run: 0,
            entries_left: stored.header.entries,
        })
    }

    /// The next id, with its fingerprint.
    pub fn next(&mut self, stored: &StoredCommit) -> Result<Option<(IdRef<'_>, &[u64])>> {
        let found = self.advance(stored).map_err(|error| stored.store.with_cause(error))?;
        if found.is_some() != (self.entries_left > 0) {
            return Err(stored.damaged("its metadata counts different entries"));
        }
        let Some(entry) = found else { return Ok(None) };
        self.entries_left -= 1;

        let id = match self.name_chain {
            Some(_) => IdRef::Text(&self.names[self.next_in_run - 1].text),
            None => IdRef::Number(self.entries.serials[entry]),
        };
        let words = stored.header.width.words();
        Ok(Some((id, &self.entries.words[entry * words..][..words])))
    }

    /// Moves to the next id, and returns the index of its entry among `self.entries`.
    fn advance(&mut self, stored: &StoredCommit) -> Result<Option<usize>> {
        let Some(name_chain) = &self.name_chain else { return self.advance_by_serial(stored) };
        while self.next_in_run == self.names.len() {
            let Some(run) = name_chain.step(stored.path(), &mut self.fence)? else {
                return Ok(None);
            };
            self.names = LegacyName::all_of(stored, name_chain, &run)?;
            self.next_in_run = 0;
        }
        let serial = self.names[self.next_in_run].serial;
        self.next_in_run += 1;
        self.look_up(stored, serial).map(Some)
    }

    fn advance_by_serial(&mut self, stored: &StoredCommit) -> Result<Option<usize>> {
        while self.next_in_run == self.entries.serials.len() {
            let Some(run) = self.entry_chain.step(stored.path(), &mut self.fence)? else {
                return Ok(None);
            };
            self.entries = LegacyEntries::of(stored, &self.entry_chain, &run)?;
            self.next_in_run = 0;
        }
        self.next_in_run += 1;
        Ok(Some(self.next_in_run - 1))
    }

    /// Makes `self.entries` those of the run that has `serial`, and returns its index among them.
    fn look_up(&mut self, stored: &StoredCommit, serial: u64) -> Result<usize> {
        let key = serial.to_be_bytes();
        let is_at_hand = self.entry_run.as_ref().is_some_and(|run| run.covers(&key));
        if !is_at_hand {
            let run = self.entry_chain.covering(stored.path(), &key)?;
            self.entries = LegacyEntries::of(stored, &self.entry_chain, &run)?;
            self.entry_run = Some(run);
        }
        let found = self.entries.serials.binary_search(&serial);
        found.map_err(|_| stored.damaged("its tables hold different entries"))
    }
}
