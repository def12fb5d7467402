//! Deduplication of a stream: each record is decided as it comes, against all that is remembered.

use super::catalogue::{ALIAS, Batch, remove_documents};
use super::opening::SeenIndex;
use super::packing::data_of;
use super::recall::{Recall, Recollection};
use super::recent::RecentEntry;
use super::shelf::Shelf;
use crate::dedup::settings::Settings;
use crate::dedup::sketch::Sketcher;
use crate::id::check_length;
use crate::index::any::AnyWriter;
use crate::item::Body;
use crate::support::debug::debug_as;
use crate::text::Record;
use crate::{Error, Result};

/// The batch in which an index remembers streams.
const BATCH: &str = "(filter)";
/// So much may wait for a commit whatever the memory budget.
const LEAST_WAITING_BYTES: usize = 4 << 20;

/// What a [`Screen`] has made of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// It has no match, and is remembered unless it has no words.
    New,
    /// The same, although it reaches the threshold with one from which it differs in a value, a number or a sign.
    Spared,
    /// It has no match, but is over 4 MiB once compressed, and so is not remembered.
    TooLarge,
    /// It is a verified duplicate of a remembered record.
    Duplicate,
}

/// Decides on records one at a time, by the rule and the index of [`Dedup::seen`](crate::dedup::Dedup::seen).
/// A new record counts at once, and is durable after the next [`commit`](Self::commit).
pub struct Screen {
    /// `None` after a failed commit.
    recall: Option<Recall>,
    seen: SeenIndex,
    sketcher: Sketcher,
    /// The stream's batch as the index has it.
    committed: Batch,
    /// How many of the latest records are remembered.
    window: u64,
    most_waiting_bytes: usize,
}

impl Screen {
    pub(crate) fn open(settings: &Settings, window: Option<u64>) -> Result<Self> {
        settings.check()?;
        let Some(path) = settings.seen.as_ref().filter(|_| settings.batch.is_none()) else {
            return Err(Error::invalid("a screen needs `seen`, and takes no `batch`"));
        };

        let seen = SeenIndex::open(path, settings, true)?;
        let batches = seen.batches()?;
        let listed = batches.iter().find(|batch| batch.name == BATCH).cloned();
        let mut screen = Self {
            recall: None,
            sketcher: settings.sketcher(seen.scheme.spelling),
            committed: listed.unwrap_or_else(|| Batch::after(&batches, BATCH)),
            window: window.unwrap_or(u64::MAX),
            most_waiting_bytes: (settings.options.memory / 4).max(LEAST_WAITING_BYTES),
            seen,
        };
        screen.look_again()?;
        Ok(screen)
    }

    /// Takes a snapshot of the latest commit, to look records up in.
    fn look_again(&mut self) -> Result<()> {
        let mut recall = Recall::new(&self.seen, self.sketcher.rule, ALIAS..ALIAS, true)?;
        let mut batch = self.committed.clone();
        batch.keep_latest(self.window);
        recall.shelf.stream = Some(batch);
        self.recall = Some(recall);
        Ok(())
    }

    /// `id` names the record in the audit of a later run; by default its number does.
    pub fn admit(&mut self, record: impl Into<Record>, id: Option<&str>) -> Result<Admission> {
        if let Some(id) = id {
            check_length(id).map_err(Error::invalid)?;
        }
        let recall = self.recall.as_mut().ok_or(Error::WriteAborted)?;
        let record = record.into();
        let Some(sketch) = self.sketcher.sketch(&record) else { return Ok(Admission::New) };

        let found = recall.recollect(&sketch, &record)?;
        if found.best.is_some() {
            return Ok(Admission::Duplicate);
        }
        if found.is_too_large() {
            return Ok(Admission::TooLarge);
        }
        let admission = if found.is_spared { Admission::Spared } else { Admission::New };
        add_recent(&mut recall.shelf, found, id, self.window)?;
        Ok(admission)
    }

    /// Whether the records since the last commit fill their share of the memory budget.
    pub fn is_full(&self) -> bool {
        self.recall
            .as_ref()
            .is_some_and(|recall| recall.shelf.recent.bytes >= self.most_waiting_bytes)
    }

    /// Remembers the new records, and forgets those that have left the window.
    pub fn commit(&mut self) -> Result<()> {
        // Its snapshot would keep the space of what is merged from being used again.
        let mut shelf = self.recall.take().ok_or(Error::WriteAborted)?.shelf;
        let entries = std::mem::take(&mut shelf.recent.entries);
        let batch = shelf.stream.take().ok_or(Error::WriteAborted)?;
        drop(shelf);

        self.seen.keep_file();
        if batch == self.committed {
            // A file that can no longer be written must be reported even so, since the next run would
            // not drop the records that this one does.
            self.seen.index.check_writable()?;
        } else {
            self.write(&batch, entries)?;
            self.committed = batch;
        }
        self.look_again()
    }

    /// Brings the index from the committed state of the stream's batch to this one.
    fn write(&self, batch: &Batch, entries: Vec<RecentEntry>) -> Result<()> {
        let mut writer = self.seen.index.write()?;
        self.remove_forgotten(batch, &mut writer)?;
        for RecentEntry { id, fingerprint, data } in entries {
            if !batch.has_forgotten(id & !ALIAS) {
                writer
                    .transaction
                    .put(id.into(), Body { data: &data, ..Body::bare(&fingerprint) })?;
            }
        }
        self.seen.list(batch, |id, body| writer.transaction.put(id.into(), body))?;
        writer.commit()
    }

    /// Removes the documents that have left the window since the last commit.
    fn remove_forgotten(&self, batch: &Batch, writer: &mut AnyWriter) -> Result<()> {
        let ids = batch.ids();
        let start = ids.start + u64::from(self.committed.oldest);
        let end = ids.start + u64::from(batch.oldest);
        // The ids of a batch wrap round.
        let stretches =
            if start <= end { [start..end, 0..0] } else { [start..ids.end, ids.start..end] };
        for stretch in stretches.into_iter().filter(|stretch| !stretch.is_empty()) {
            remove_documents(writer, stretch)?;
        }
        Ok(())
    }
}

/// Adds a record to the stream's batch, and to the entries that wait for the next commit.
fn add_recent(
    shelf: &mut Shelf,
    found: Recollection,
    name: Option<&str>,
    window: u64,
) -> Result<()> {
    let batch = shelf.stream.as_mut().ok_or(Error::WriteAborted)?;
    let id = batch.add()?;
    batch.keep_latest(window);

    let number_in_batch = id as u32;
    let data = data_of(name.unwrap_or(&number_in_batch.to_string()), &found.packed);
    shelf.recent.push(RecentEntry { id, fingerprint: found.fingerprint, data });

    let needs_alias = found.is_spared || found.is_in_crowd;
    if needs_alias && !found.alias.is_empty() {
        shelf.recent.push(RecentEntry {
            id: id | ALIAS,
            fingerprint: found.alias,
            data: Vec::new(),
        });
    }
    Ok(())
}

debug_as!(<> Screen, "Screen", |screen| { path: screen.seen.path });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dedup::Dedup;

    #[test]
    fn a_record_counts_before_its_commit() {
        let folder = tempfile::tempdir().unwrap();
        let mut screen = Dedup::new().seen(folder.path().join("a.hdx")).screen(None).unwrap();
        assert_eq!(screen.admit("cpu > 90", None).unwrap(), Admission::New);
        assert_eq!(screen.admit("cpu < 90", None).unwrap(), Admission::Spared);
        assert_eq!(screen.admit("CPU > 90", None).unwrap(), Admission::Duplicate);
    }

    #[test]
    fn a_window_goes_on_past_the_last_id_of_its_batch() {
        let folder = tempfile::tempdir().unwrap();
        let mut screen = Dedup::new().seen(folder.path().join("a.hdx")).screen(Some(5)).unwrap();
        screen.committed.oldest = u32::MAX - 10;
        screen.look_again().unwrap();
        let mut admit = |number: u32| {
            let admission = screen.admit(format!("line {number}"), None).unwrap();
            if number.is_multiple_of(4) {
                screen.commit().unwrap();
            }
            admission == Admission::New
        };
        for number in 4..=24 {
            assert!(admit(number) && !admit((number - 4).max(4)), "{number}");
        }
        assert!(admit(19));
        screen.commit().unwrap();
        assert_eq!(screen.seen.index.snapshot().unwrap().len(), 1 + 5);
    }
}
