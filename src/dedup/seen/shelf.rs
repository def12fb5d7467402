//! The remembered documents as one thing to search: those of a commit, and any that wait for the next.

use std::ops::Range;
use std::path::PathBuf;

use super::catalogue::{ALIAS, Batch};
use super::entry;
use super::opening::SeenIndex;
use super::recent::Recent;
use crate::engine::{Among, Bands};
use crate::segment::Buffers;
use crate::text::Record;
use crate::{AnySnapshot, Error, Result};

/// In a position: the rest is a place among the recent entries.
const RECENT: u64 = 1 << 63;

/// The entries with some ids.
pub struct Scope {
    ids: Range<u64>,
    stored: Among,
}

/// Entries are known by their positions here.
pub struct Shelf {
    path: PathBuf,
    view: AnySnapshot,
    bands: Bands,
    pub recent: Recent,
    /// The batch of a stream, which may have forgotten documents that are still in the commit.
    pub stream: Option<Batch>,
}

impl Shelf {
    pub fn new(seen: &SeenIndex) -> Result<Self> {
        let view = seen.index.snapshot()?;
        let recent = Recent::new(seen.scheme.bands + 1);
        Ok(Self { path: seen.path.clone(), bands: Bands::new(&view), view, recent, stream: None })
    }

    pub fn scope(&self, ids: Range<u64>) -> Result<Scope> {
        Ok(Scope { stored: self.bands.among(ids.clone())?, ids })
    }

    pub fn prefetch(&self, fingerprint: &[u64]) -> Result<()> {
        self.bands.prefetch(fingerprint)
    }

    /// Appends up to `most` of the entries that have this band of the fingerprint.
    pub fn sharing(
        &self,
        (fingerprint, band): (&[u64], usize),
        scope: &Scope,
        most: usize,
        found: &mut Vec<u64>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let end = found.len() + most;
        self.bands.sharing((fingerprint, band), &scope.stored, most, found, buffers)?;
        let is_in_scope = |&place: &usize| scope.ids.contains(&self.recent.entries[place].id);
        let recent = self.recent.sharing(fingerprint, band).filter(is_in_scope);
        found.extend(recent.take(end - found.len()).map(|place| RECENT | place as u64));
        Ok(())
    }

    /// Reads the last words of an entry's fingerprint.
    pub fn read_end(&self, position: u64, words: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        if position & RECENT == 0 {
            return self.bands.read_end(position, words, buffers);
        }
        let fingerprint = &self.recent.entries[(position ^ RECENT) as usize].fingerprint;
        words.copy_from_slice(&fingerprint[fingerprint.len() - words.len()..]);
        Ok(())
    }

    /// The id of the document that an entry stands for, unless that is forgotten.
    pub fn document(&self, position: u64, buffers: &mut Buffers) -> Result<Option<u64>> {
        let id = match position & RECENT {
            0 => self.bands.id(position, buffers)?,
            _ => self.recent.entries[(position ^ RECENT) as usize].id,
        };
        let is_forgotten =
            |&id: &u64| self.stream.as_ref().is_some_and(|batch| batch.has_forgotten(id));
        Ok(Some(id & !ALIAS).filter(|id| !is_forgotten(id)))
    }

    /// The id that a document had in its input.
    pub fn name(&self, id: u64) -> Result<String> {
        self.read(id, |name, _| Some(name.into()))
    }

    /// It is empty if only its hash is kept.
    pub fn record(&self, id: u64) -> Result<Record> {
        self.read(id, |_, packed| {
            if packed.is_empty() { Some(Record::default()) } else { entry::unpack(packed) }
        })
    }

    fn read<T>(&self, id: u64, parse: impl Fn(&str, &[u8]) -> Option<T>) -> Result<T> {
        let parse = |data: &[u8]| entry::split(data).and_then(|(name, packed)| parse(name, packed));
        let parsed = match self.recent.get(id) {
            Some(recent) => parse(&recent.data),
            None => self.view.data(id)?.and_then(|data| parse(&data)),
        };
        parsed.ok_or_else(|| Error::damaged(&self.path, "a remembered document is malformed"))
    }
}
