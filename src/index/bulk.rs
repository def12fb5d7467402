//! The writes that go through whole tables: bulk loads and compaction.

use std::convert::Infallible;

use super::Index;
use crate::id::{AnyId, check_length, plain_number};
use crate::load::{TextBatch, new_batch};
use crate::progress::{Meter, Stage};
use crate::store::{Entry, Name, Posting, Table};
use crate::{Error, Fingerprint, Id, IdKind, Result};

/// Entries read between reports of progress.
const REPORT_EVERY: u64 = 1 << 12;

/// What a bulk load did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadSummary {
    /// Entries taken from the iterator.
    pub read: u64,
    /// Those whose ids were new.
    pub added: u64,
    /// Those whose ids were in the index already, or came earlier in the same load.
    pub replaced: u64,
}

impl<F: Fingerprint, I: Id> Index<F, I> {
    /// Adds `(id, fingerprint)` entries, in any order, as one commit. An id that is present or
    /// repeated gets its last fingerprint.
    ///
    /// It sorts within the [memory budget](crate::Options::memory) and rewrites only the parts of
    /// the tables that change. A large load into a large index changes all of them, and needs
    /// room on disk for the old tables and the new.
    pub fn bulk_load(&self, entries: impl IntoIterator<Item = (I, F)>) -> Result<LoadSummary> {
        self.try_bulk_load(entries.into_iter().map(Ok::<_, Infallible>))
    }

    /// [`bulk_load`](Self::bulk_load) from an iterator that can fail. Its first error aborts the
    /// load, and comes back as [`Error::Source`] unless it is an [`Error`] itself.
    pub fn try_bulk_load<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &self,
        entries: impl IntoIterator<Item = Result<(I, F), E>>,
    ) -> Result<LoadSummary> {
        let shared = &self.shared;
        let _turn = shared.take_turn()?;
        let transaction = shared.store.write()?;
        // The load needs the cache's share of the budget.
        shared.drop_cache();
        let view = shared.store.read()?;
        let mut header = view.header.clone();
        let resources = shared.resources(shared.options.observer.clone());

        let entries = entries.into_iter();
        let total = Some(entries.size_hint()).filter(|hint| hint.1 == Some(hint.0));
        let meter = |stage, total| Meter::new(resources.observer.as_ref(), stage, total);
        let reading = meter(Stage::Reading, total.map(|hint| hint.0 as u64));
        let (mut numbers, mut texts) = (new_batch(&header, &resources), TextBatch::new(&resources));
        let mut read = 0;
        for entry in entries {
            let (id, fingerprint) = entry.map_err(|error| own_error(error.into()))?;
            let number = match id.to_ref().into() {
                AnyId::Number(row) => numbers.put(row, &fingerprint.to_words()).map(|()| Some(row)),
                AnyId::Text(text) => {
                    check_length(text)?;
                    texts.push(text, Some(fingerprint.to_words())).map(|()| plain_number(text))
                }
            };
            header.highest_id = header.highest_id.max(number?);
            read += 1;
            if read % REPORT_EVERY == 0 {
                reading.advance(REPORT_EVERY as usize)?;
            }
        }
        reading.advance((read % REPORT_EVERY) as usize)?;

        match I::KIND {
            IdKind::Number => numbers.apply(&transaction, &mut header)?,
            IdKind::Text => texts.apply(&view, &transaction, &mut header)?,
        };
        let added = header.entries.saturating_sub(view.header.entries);
        drop(view);
        meter(Stage::Committing, None).advance(0)?;
        shared.commit(transaction, header, None, &None)?;
        Ok(LoadSummary { read, added, replaced: read.saturating_sub(added) })
    }

    /// Packs the tables and gives free space back, so that the file is near the size of a fresh
    /// load. Meanwhile it needs room for a second copy, and new readers wait.
    ///
    /// Fails with [`Error::SnapshotOpen`] while any process has a snapshot of the file.
    pub fn compact(&self) -> Result<()> {
        let shared = &self.shared;
        let _turn = shared.take_turn()?;
        // Shrinking first finds an open snapshot before the copy has made the file larger.
        shared.store.shrink()?;
        let transaction = shared.store.write()?;
        let header = shared.store.read()?.header;
        let total = header.entries * Table::all(&header).count() as u64;
        let meter = Meter::new(shared.options.observer.as_ref(), Stage::Writing, Some(total));
        let advance = |records| meter.advance(records);
        for table in Table::all(&header) {
            match (table, header.words()) {
                (Table::Entries, 1) => transaction.repack::<Entry<2>>(table, advance),
                (Table::Entries, 2) => transaction.repack::<Entry<3>>(table, advance),
                (Table::Entries, _) => transaction.repack::<Entry<5>>(table, advance),
                (Table::RowsByName, _) => transaction.repack::<Name<true>>(table, advance),
                (Table::NamesByRow, _) => transaction.repack::<Name<false>>(table, advance),
                _ => transaction.repack::<Posting>(table, advance),
            }?;
        }
        shared.commit(transaction, header, None, &None)?;
        shared.store.shrink()
    }
}

fn own_error(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error.downcast().map_or_else(Error::Source, |error| *error)
}
