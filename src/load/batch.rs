//! Changes to entries, and their way into the entries table and every rotation.

use super::Resources;
use super::sorter::Sorter;
use crate::fingerprint::Words;
use crate::progress::{Meter, Stage};
use crate::store::{Change, Entry, Header, Posting, Row, Table, Transaction};
use crate::{Result, parallel};

/// Beyond this many changes, starting a new cache is cheaper than weeding the old one.
const MAX_TOUCHED: u64 = 1 << 17;
/// Below this many changes, starting threads costs more than it saves.
const LEAST_FOR_THREADS: u64 = 64;
/// Each rotation that is sorted at the same time needs this much to do it well.
const THREAD_MEMORY: usize = 4 << 20;

/// The rows and fingerprints that were added or removed, unless they are too many to list.
pub(crate) type Touched = Option<Vec<(u64, Words)>>;

/// Hides the width, so that only this file is compiled once for each.
pub(crate) trait Batch {
    /// The last fingerprint put for a row wins.
    fn put(&mut self, row: u64, fingerprint: &Words) -> Result<()>;

    /// No row may be both put and deleted.
    fn delete(&mut self, row: u64) -> Result<()>;

    /// Writes the tables, and updates the header's count.
    fn apply(self: Box<Self>, transaction: &Transaction, header: &mut Header) -> Result<Touched>;
}

pub(crate) fn new_batch<'a>(header: &Header, resources: &'a Resources) -> Box<dyn Batch + 'a> {
    match header.words() {
        1 => Box::new(Entries::<2>::new(resources)),
        2 => Box::new(Entries::<3>::new(resources)),
        _ => Box::new(Entries::<5>::new(resources)),
    }
}

/// Entries to add and to remove.
struct Entries<'a, const N: usize> {
    resources: &'a Resources,
    puts: Sorter<'a, Entry<N>>,
    deletes: Sorter<'a, Entry<N>>,
}

impl<'a, const N: usize> Entries<'a, N> {
    fn new(resources: &'a Resources) -> Self {
        let sorter = |share| Sorter::new(&resources.folder, resources.memory / share);
        Self { resources, puts: sorter(3), deletes: sorter(8) }
    }

    fn count(&self) -> u64 {
        self.puts.pushed() + self.deletes.pushed()
    }

    fn finish(&mut self) -> Result<()> {
        self.puts.finish()?;
        self.deletes.finish()
    }

    /// Merges into the entries table, and returns what really changed, old fingerprints included.
    fn write_entries(
        mut self,
        transaction: &Transaction,
        header: &mut Header,
        meter: &Meter,
    ) -> Result<Self> {
        // In an empty index every put is an addition, so they need not be copied.
        let was_empty = header.entries == 0;
        let mut changes = Self::new(self.resources);
        let (mut added, mut removed) = (0, 0);
        let (puts, deletes) = (&mut self.puts.read(), &mut self.deletes.read());
        transaction.merge(Table::Entries, puts, deletes, |change| match change {
            Change::Added(entries) => {
                added += entries.len() as u64;
                if !was_empty {
                    changes.puts.extend(entries.iter().copied())?;
                }
                meter.advance(entries.len())
            }
            Change::Removed(entry) => {
                removed += 1;
                changes.deletes.push(*entry)
            }
        })?;
        changes.finish()?;
        if was_empty {
            std::mem::swap(&mut changes.puts, &mut self.puts);
        }
        header.entries = (header.entries + added).saturating_sub(removed);
        Ok(changes)
    }

    fn write_rotations(
        &self,
        transaction: &Transaction,
        header: &Header,
        meter: &Meter,
    ) -> Result<()> {
        let Resources { memory, threads, folder, .. } = self.resources;
        let ring = header.ring();
        let threads = if self.count() < LEAST_FOR_THREADS { 1 } else { *threads };
        let threads = threads.min(ring.tables()).min(memory / THREAD_MEMORY).max(1);
        let write = |table: usize| {
            let postings = |entries: &Sorter<Entry<N>>| -> Result<_> {
                let mut postings = Sorter::new(folder, memory / 2 / threads);
                postings.reserve(entries.pushed());
                entries.read().for_each(|entries| {
                    let posting =
                        |entry: &Entry<N>| Row([ring.key(&entry.fingerprint(), table), entry.0[0]]);
                    postings.extend(entries.iter().map(posting))?;
                    meter.advance(entries.len())
                })?;
                postings.finish()?;
                Ok(postings)
            };
            let (deletes, puts) = (postings(&self.deletes)?, postings(&self.puts)?);
            let observe = |change: Change<Posting>| match change {
                Change::Added(postings) => meter.advance(postings.len()),
                Change::Removed(_) => Ok(()),
            };
            transaction.merge(
                Table::Rotation(table),
                &mut puts.read(),
                &mut deletes.read(),
                observe,
            )
        };
        parallel::map(threads, ring.tables(), write).map(drop)
    }

    fn touched(&self) -> Result<Touched> {
        if self.count() > MAX_TOUCHED {
            return Ok(None);
        }
        let mut touched = Vec::new();
        for entries in [&self.puts, &self.deletes] {
            entries.read().for_each(|entries| {
                touched.extend(entries.iter().map(|entry| (entry.0[0], entry.fingerprint())));
                Ok(())
            })?;
        }
        Ok(Some(touched))
    }
}

impl<const N: usize> Batch for Entries<'_, N> {
    fn put(&mut self, row: u64, fingerprint: &Words) -> Result<()> {
        self.puts.push(Entry::new(row, fingerprint))
    }

    fn delete(&mut self, row: u64) -> Result<()> {
        self.deletes.push(Entry::new(row, &[0; 4]))
    }

    fn apply(
        mut self: Box<Self>,
        transaction: &Transaction,
        header: &mut Header,
    ) -> Result<Touched> {
        // An entry is written once, and then sorted and written for each rotation.
        let total = self.count() * (1 + 2 * u64::from(header.tables));
        let meter = Meter::new(self.resources.observer.as_ref(), Stage::Writing, Some(total));
        self.finish()?;
        let changes = self.write_entries(transaction, header, &meter)?;
        changes.write_rotations(transaction, header, &meter)?;
        changes.touched()
    }
}
