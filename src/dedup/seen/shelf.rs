//! The remembered documents as one thing to search: those of a commit, and any that wait for the next.

use std::ops::Range;
use std::path::PathBuf;

use super::catalogue::{ALIAS, Batch};
use super::opening::SeenIndex;
use super::packing;
use super::recent::{Recent, RecentEntry};
use crate::index::any::AnySnapshot;
use crate::index::{Bands, EntryRanges};
use crate::segment::Buffers;
use crate::text::Record;
use crate::{Error, Result};

/// With this bit, the rest of a position is an index among the recent entries.
const RECENT: u64 = 1 << 63;

/// The entries with some ids.
pub struct Scope {
    ids: Range<u64>,
    stored: EntryRanges,
}

/// The stored and the recent entries together. It knows each by a position.
pub struct Shelf {
    path: PathBuf,
    snapshot: AnySnapshot,
    bands: Bands,
    pub recent: Recent,
    /// The batch of a stream, which may have forgotten documents that are still in the commit.
    pub stream: Option<Batch>,
}

impl Shelf {
    pub fn new(seen: &SeenIndex) -> Result<Self> {
        let snapshot = seen.index.snapshot()?;
        let recent = Recent::new(seen.scheme.bands() + 1);
        Ok(Self {
            path: seen.path.clone(),
            bands: snapshot.bands(),
            snapshot,
            recent,
            stream: None,
        })
    }

    pub fn scope(&self, ids: Range<u64>) -> Result<Scope> {
        Ok(Scope { stored: self.bands.entries_of(ids.clone())?, ids })
    }

    /// Starts to fetch what a look-up of the fingerprint's bands will read.
    pub fn prefetch(&self, fingerprint: &[u64]) -> Result<()> {
        self.bands.prefetch(fingerprint)
    }

    /// Appends the positions of up to `most` entries that have this band of the fingerprint.
    pub fn sharing(
        &self,
        fingerprint: &[u64],
        band: usize,
        scope: &Scope,
        most: usize,
        found: &mut Vec<u64>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let end = found.len() + most;
        self.bands.sharing(fingerprint, band, &scope.stored, most, found, buffers)?;

        let is_in_scope = |&index: &usize| scope.ids.contains(&self.recent.entries[index].id);
        let recent = self.recent.sharing(fingerprint, band).filter(is_in_scope);
        found.extend(recent.take(end - found.len()).map(|index| RECENT | index as u64));
        Ok(())
    }

    /// The entry at a position, unless that is of a stored one.
    fn recent_at(&self, position: u64) -> Option<&RecentEntry> {
        (position & RECENT != 0).then(|| &self.recent.entries[(position ^ RECENT) as usize])
    }

    /// Reads the last words of an entry's fingerprint.
    pub fn read_end(&self, position: u64, words: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        let Some(RecentEntry { fingerprint, .. }) = self.recent_at(position) else {
            return self.bands.read_end(position, words, buffers);
        };
        words.copy_from_slice(&fingerprint[fingerprint.len() - words.len()..]);
        Ok(())
    }

    /// The id of the document that an entry stands for, unless that is forgotten.
    pub fn document(&self, position: u64, buffers: &mut Buffers) -> Result<Option<u64>> {
        let entry_id = match self.recent_at(position) {
            Some(entry) => entry.id,
            None => self.bands.id(position, buffers)?,
        };
        let id = entry_id & !ALIAS;
        let is_forgotten = self.stream.as_ref().is_some_and(|batch| batch.has_forgotten(id));
        Ok((!is_forgotten).then_some(id))
    }

    /// The id that a document had in its input.
    pub fn name(&self, id: u64) -> Result<String> {
        self.read(id, |name, _| Some(name.into()))
    }

    /// A document's record, which is empty if only its hash is kept.
    pub fn record(&self, id: u64) -> Result<Record> {
        self.read(id, |_, packed| {
            if packed.is_empty() { Some(Record::default()) } else { packing::unpack(packed) }
        })
    }

    /// Shows `parse` a document's name and its packed record.
    fn read<T>(&self, id: u64, parse: impl Fn(&str, &[u8]) -> Option<T>) -> Result<T> {
        let parse =
            |data: &[u8]| packing::split(data).and_then(|(name, packed)| parse(name, packed));
        let parsed = match self.recent.get(id) {
            Some(recent) => parse(&recent.data),
            None => self.snapshot.data(id.into())?.and_then(|data| parse(&data)),
        };
        parsed.ok_or_else(|| Error::damaged(&self.path, "a remembered document is malformed"))
    }
}
