//! Changes by serial, and their way into the chain of entries and every table.

use super::resources::Resources;
use super::sorter::Sorter;
use crate::Result;
use crate::fingerprint::width::MAX_WORDS;
use crate::store::{Chain, Change, Codec, Entries, Header, Posting, Postings, Transaction};
use crate::work::parallel;
use crate::work::progress::{Meter, Stage};

/// Beyond this many changes, starting a new cache is cheaper than weeding the old one.
const MAX_TOUCHED: u64 = 1 << 17;
/// Below this many changes, starting threads costs more than it saves.
const LEAST_FOR_THREADS: u64 = 64;
/// Each table that is sorted at the same time needs this much to do it well.
const THREAD_MEMORY: usize = 4 << 20;

/// The cells of the entries that were added or removed, unless they are too many to list.
pub(crate) type Touched = Option<Vec<u64>>;

pub struct EntryChanges {
    resources: Resources,
    codec: Entries,
    puts: Sorter<u64>,
    deletes: Sorter<u64>,
}

impl EntryChanges {
    pub fn new(header: &Header, resources: &Resources) -> Self {
        let codec = Entries::of(header);
        let sorter = |parts| resources.sorter(parts, codec.stride());
        Self { resources: resources.clone(), codec, puts: sorter(3), deletes: sorter(8) }
    }

    /// The last fingerprint put for a serial wins.
    #[inline]
    pub fn put(&mut self, serial: u64, fingerprint: &[u64]) -> Result<()> {
        self.puts.push_entry(serial, fingerprint)
    }

    /// No serial may be both put and deleted.
    pub fn delete(&mut self, serial: u64) -> Result<()> {
        self.deletes.push_entry(serial, &[0; MAX_WORDS][..self.codec.stride() - 1])
    }

    /// Writes the chains, and updates the header's count. Also returns how many different serials
    /// were put.
    pub fn apply(
        mut self,
        transaction: &Transaction,
        header: &mut Header,
    ) -> Result<(Touched, u64)> {
        // An entry is written once, and then sorted and written for each table.
        let total = self.count() * (1 + 2 * u64::from(header.tables));
        let resources = self.resources.clone();
        let meter = resources.meter(Stage::Writing, Some(total));
        self.finish()?;
        let (changes, distinct) = self.write_entries(transaction, header, &meter)?;
        changes.write_tables(transaction, header, &meter)?;
        Ok((changes.touched()?, distinct))
    }

    fn count(&self) -> u64 {
        self.puts.pushed() + self.deletes.pushed()
    }

    fn finish(&mut self) -> Result<()> {
        self.puts.finish()?;
        self.deletes.finish()
    }

    /// Merges into the entries, and returns what really changed, old fingerprints included.
    fn write_entries(
        mut self,
        transaction: &Transaction,
        header: &mut Header,
        meter: &Meter,
    ) -> Result<(Self, u64)> {
        // In an empty index every put is an addition, so they need not be copied.
        let was_empty = header.entries == 0;
        let mut changes = Self::new(header, &self.resources);
        let (mut added, mut removed) = (0, 0);
        let (puts, deletes) = (&mut self.puts.read(), &mut self.deletes.read());
        transaction.merge(Chain::Entries, self.codec, puts, deletes, |change| match change {
            Change::Added(cells) => {
                let count = cells.len() / self.codec.stride();
                added += count as u64;
                if !was_empty {
                    changes.puts.extend(cells.iter().copied())?;
                }
                meter.advance(count)
            }
            Change::Removed(entry) => {
                removed += 1;
                changes.deletes.push_entry(entry[0], &entry[1..])?;
                meter.pulse_at(removed)
            }
        })?;
        let distinct = puts.passed / self.codec.stride() as u64;
        changes.finish()?;
        if was_empty {
            std::mem::swap(&mut changes.puts, &mut self.puts);
        }
        header.entries = (header.entries + added).saturating_sub(removed);
        Ok((changes, distinct))
    }

    fn write_tables(
        &self,
        transaction: &Transaction,
        header: &Header,
        meter: &Meter,
    ) -> Result<()> {
        let Resources { memory, threads, .. } = self.resources;
        let (ring, stride) = (header.ring(), self.codec.stride());
        let threads = if self.count() < LEAST_FOR_THREADS { 1 } else { threads };
        let threads = threads.min(ring.tables()).min(memory / THREAD_MEMORY).max(1);
        let write = |table: usize| {
            let posting =
                |entry: &[u64]| Posting { key: ring.key(&entry[1..], table), serial: entry[0] };
            let postings = |entries: &Sorter<u64>| -> Result<_> {
                let mut postings = self.resources.sorter(2 * threads, 1);
                postings.reserve(entries.pushed());
                entries.read().for_each(|cells| {
                    postings.extend(cells.chunks_exact(stride).map(posting))?;
                    meter.advance(cells.len() / stride)
                })?;
                postings.finish()?;
                Ok(postings)
            };
            let (deletes, puts) = (postings(&self.deletes)?, postings(&self.puts)?);
            let mut removed = 0;
            let observe = |change: Change<Posting>| match change {
                Change::Added(postings) => meter.advance(postings.len()),
                Change::Removed(_) => {
                    removed += 1;
                    meter.pulse_at(removed)
                }
            };
            let (puts, deletes) = (&mut puts.read(), &mut deletes.read());
            transaction.merge(Chain::Postings(table), Postings, puts, deletes, observe)
        };
        parallel::map(threads, ring.tables(), write).map(drop)
    }

    fn touched(&self) -> Result<Touched> {
        // The list of wide entries is as long in bytes as that of 256-bit ones.
        if self.count() > MAX_TOUCHED / (self.codec.stride() as u64).div_ceil(5) {
            return Ok(None);
        }
        let mut touched = Vec::new();
        for entries in [&self.puts, &self.deletes] {
            entries.read().for_each(|cells| {
                touched.extend(cells);
                Ok(())
            })?;
        }
        Ok(Some(touched))
    }
}
