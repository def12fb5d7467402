//! An older file's entries, in the order of their ids.

use super::records::{self, ENTRIES, LegacyEntries, NAMES};
use crate::store::chain::{Chain, Run};
use crate::store::view::StoredCommit;
use crate::{IdKind, IdRef, Result};

pub(crate) struct LegacyCursor {
    entries: Chain,
    /// With text ids.
    names: Option<Chain>,
    /// Where the next run starts, in the chain that has the order of the ids.
    fence: Option<Vec<u8>>,
    /// The latest run of entries.
    run: Option<Run>,
    decoded: LegacyEntries,
    /// The latest run of names.
    named: Vec<(String, u64)>,
    /// The position of the next id in its run.
    position: usize,
    left: u64,
}

impl LegacyCursor {
    pub fn new(view: &StoredCommit) -> Result<Self> {
        let is_named = view.header.ids == IdKind::Text;
        Ok(Self {
            entries: records::open(view, ENTRIES)?,
            names: is_named.then(|| records::open(view, NAMES)).transpose()?,
            fence: records::first_fence(if is_named { NAMES } else { ENTRIES }),
            run: None,
            decoded: LegacyEntries::default(),
            named: Vec::new(),
            position: 0,
            left: view.header.entries,
        })
    }

    pub fn next(&mut self, view: &StoredCommit) -> Result<Option<(IdRef<'_>, &[u64])>> {
        let found = self.advance(view).map_err(|error| view.store.with_cause(error))?;
        if found.is_some() != (self.left > 0) {
            return Err(view.damaged("its metadata counts different entries"));
        }
        let Some(entry) = found else { return Ok(None) };
        self.left -= 1;
        let id = match self.names {
            Some(_) => IdRef::Text(&self.named[self.position - 1].0),
            None => IdRef::Number(self.decoded.serials[entry]),
        };
        let words = view.header.width.words();
        Ok(Some((id, &self.decoded.words[entry * words..][..words])))
    }

    /// Returns the next entry's position among the decoded ones.
    fn advance(&mut self, view: &StoredCommit) -> Result<Option<usize>> {
        let Some(names) = &self.names else {
            while self.position == self.decoded.serials.len() {
                let Some(run) = self.entries.step(view.path(), &mut self.fence)? else {
                    return Ok(None);
                };
                (self.decoded, self.position) = (LegacyEntries::of(view, &self.entries, &run)?, 0);
            }
            self.position += 1;
            return Ok(Some(self.position - 1));
        };
        while self.position == self.named.len() {
            let Some(run) = names.step(view.path(), &mut self.fence)? else { return Ok(None) };
            (self.named, self.position) = (records::names(view, names, &run)?, 0);
        }
        let serial = self.named[self.position].1;
        self.position += 1;
        if self.run.as_ref().is_none_or(|run| !run.covers(&serial.to_be_bytes())) {
            let run = self.entries.covering(view.path(), &serial.to_be_bytes())?;
            (self.decoded, self.run) = (LegacyEntries::of(view, &self.entries, &run)?, Some(run));
        }
        let found = self.decoded.serials.binary_search(&serial);
        found.map(Some).map_err(|_| view.damaged("its tables hold different entries"))
    }
}
