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
use crate::patch::Patch;
use crate::store::HeldByte;
use crate::support::debug::debug_as;
use crate::text::Record;
use crate::{AnyId, Error, OwnedWriter, Result};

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
/// A new record counts at once, and is durable after the next [`commit`](Self::commit). Other writers wait
/// from the first record until then.
pub struct Screen {
    /// `None` between a commit and the next record.
    round: Option<Round>,
    seen: SeenIndex,
    sketcher: Sketcher,
    /// How many of the latest records are remembered.
    window: u64,
    most_waiting_bytes: usize,
}

/// The records of one commit, with the turn to write.
struct Round {
    recall: Recall,
    /// The stream's batch as the index has it.
    committed: Batch,
    writer: OwnedWriter<Vec<u8>, AnyId>,
    /// Present if the index does not list that batch yet.
    _right: Option<HeldByte>,
}

impl Screen {
    pub(crate) fn open(settings: &Settings, window: Option<u64>) -> Result<Self> {
        settings.check()?;
        let Some(path) = settings.seen.as_ref().filter(|_| settings.batch.is_none()) else {
            return Err(Error::invalid("a screen needs `seen`, and takes no `batch`"));
        };

        let seen = SeenIndex::open(path, settings, true)?;
        Ok(Self {
            round: None,
            sketcher: settings.sketcher(seen.scheme.spelling),
            window: window.unwrap_or(u64::MAX),
            most_waiting_bytes: (settings.options.memory / 4).max(LEAST_WAITING_BYTES),
            seen,
        })
    }

    /// Takes the open round, or waits for the turn and looks at what others have remembered meanwhile.
    fn take_round(&mut self) -> Result<Round> {
        if let Some(round) = self.round.take() {
            return Ok(round);
        }
        let mut right = None;
        loop {
            let writer = self.seen.index.write_owned()?;
            let batches = self.seen.batches()?;
            let committed = match batches.iter().find(|batch| batch.name == BATCH) {
                Some(listed) => listed.clone(),
                None if right.is_some() => Batch::after(&batches, BATCH),
                None => {
                    // Whoever has that right may need the turn before giving it up.
                    drop(writer);
                    right = Some(self.seen.index.right_to_batches()?);
                    continue;
                }
            };

            let mut recall = Recall::new(&self.seen, self.sketcher.rule, ALIAS..ALIAS, true)?;
            let mut batch = committed.clone();
            batch.keep_latest(self.window);
            recall.shelf.stream = Some(batch);
            return Ok(Round { recall, committed, writer, _right: right });
        }
    }

    /// `id` names the record in the audit of a later run; by default its number does.
    pub fn admit(&mut self, record: impl Into<Record>, id: Option<&str>) -> Result<Admission> {
        if let Some(id) = id {
            check_length(id).map_err(Error::invalid)?;
        }
        let record = record.into();
        let Some(sketch) = self.sketcher.sketch(&record) else { return Ok(Admission::New) };

        let round = self.take_round()?;
        let recall = &mut self.round.insert(round).recall;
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
        let waiting_bytes = self.round.as_ref().map_or(0, |round| round.recall.shelf.recent.bytes);
        waiting_bytes >= self.most_waiting_bytes
    }

    /// Remembers the new records, and forgets those that have left the window.
    pub fn commit(&mut self) -> Result<()> {
        let Round { recall, committed, mut writer, _right } = self.take_round()?;
        // Its snapshot would keep the space of what is merged from being used again.
        let mut shelf = recall.shelf;
        let entries = std::mem::take(&mut shelf.recent.entries);
        let batch = shelf.stream.take().ok_or(Error::WriteAborted)?;
        drop(shelf);

        self.seen.keep_file();
        if batch != committed {
            writer.with(|writer| {
                remove_forgotten(&committed, &batch, writer)?;
                self.put_new(&batch, entries, writer)
            })?;
        }
        // Even without changes it reports a file that can no longer be written, since the next run would
        // not drop the records that this one does.
        writer.commit()
    }

    fn put_new(
        &self,
        batch: &Batch,
        entries: Vec<RecentEntry>,
        writer: &mut AnyWriter,
    ) -> Result<()> {
        for RecentEntry { id, fingerprint, data } in entries {
            if !batch.has_forgotten(id & !ALIAS) {
                let patch = Patch { data: Some(&data), ..Patch::bare(&fingerprint) };
                writer.transaction.put(id.into(), patch)?;
            }
        }
        self.seen.list(batch, |id, patch| writer.transaction.put(id.into(), patch))
    }
}

/// Removes the documents that have left the window since the last commit.
fn remove_forgotten(committed: &Batch, batch: &Batch, writer: &mut AnyWriter) -> Result<()> {
    let ids = batch.ids();
    let start = ids.start + u64::from(committed.oldest);
    let end = ids.start + u64::from(batch.oldest);
    // The ids of a batch wrap round.
    let stretches =
        if start <= end { [start..end, 0..0] } else { [start..ids.end, ids.start..end] };
    for stretch in stretches.into_iter().filter(|stretch| !stretch.is_empty()) {
        remove_documents(writer, stretch)?;
    }
    Ok(())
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
        let mut batch = Batch::after(&[], BATCH);
        batch.oldest = u32::MAX - 10;
        let mut writer = screen.seen.index.write().unwrap();
        screen.put_new(&batch, Vec::new(), &mut writer).unwrap();
        writer.commit().unwrap();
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
