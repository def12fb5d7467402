//! What a run may do to the files that are in its outputs' places. **It never destroys the only copy of
//! a record,** other than one that it removes from a file that it was told to clean in place.
//!
//! Records are known by their content, so this holds whatever was moved, joined or renamed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::destination::{Destination, Occupant, refuse};
use super::merging;
use super::selection::{Fate, Selection};
use crate::Result;
use crate::documents::read::digests;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::Identity;
use crate::support::progress::Meter;

/// A file of removed documents that stays, because the input lacks some of them.
#[derive(Clone, Copy)]
pub struct EarlierFile {
    /// How many records it holds.
    pub records: usize,
    /// Whether it has all that this run would add.
    pub is_complete: bool,
}

/// The files of removed documents that stay, by their paths.
pub type EarlierFiles = HashMap<PathBuf, EarlierFile>;

/// Compares the files that are in the way with what a run would write.
pub struct Replacing<'a> {
    pub sources: &'a Sources,
    pub fields: &'a Arc<Fields>,
    pub selection: &'a Selection,
    pub meter: &'a Meter<'a>,
}

impl Replacing<'_> {
    /// For a run with `seen`, whose output cannot be made again: the index would now remove its records.
    pub fn refuse_to_lose_kept(&self, output: &Destination) -> Result<()> {
        for occupant in output.occupants(self.sources) {
            let occupant = occupant?;
            if self.is_an_input(&occupant)? || self.stays_as_it_is(&occupant)? {
                continue;
            }
            let written = self.digests_written(&occupant, Fate::Kept)?;
            let is_written = |digest: &u64| written.binary_search(digest).is_ok();
            if !self.digests_of(&occupant.file)?.iter().all(is_written) {
                return refuse(
                    &occupant.file.path,
                    "holds records that this run would not write again, and with an index of earlier \
                     runs they cannot be made again; name a new output",
                );
            }
        }
        Ok(())
    }

    /// For a run whose output is to be clean: files are never deleted, so one from an earlier run would stay.
    pub fn refuse_to_leave_unclean(&self, output: &Destination) -> Result<()> {
        for occupant in output.occupants(self.sources).filter(|_| output.is_folder) {
            let occupant = occupant?;
            if self.stays_as_it_is(&occupant)? {
                return refuse(
                    &occupant.file.path,
                    "would stay in the output although this run leaves it out; delete it, or write to a new folder",
                );
            }
        }
        Ok(())
    }

    /// The files of removed documents that must stay. With `is_repeat` all do, since a run before this
    /// one may have taken their records out of the input and left equal ones.
    pub fn earlier_removed(
        &self,
        removed: &Destination,
        is_repeat: bool,
        is_piped_input_stored: bool,
    ) -> Result<EarlierFiles> {
        let mut earlier = EarlierFiles::new();
        // The input is read for its digests only if a file is in the way.
        let mut input_digests: Option<Vec<u64>> = None;
        for occupant in removed.occupants(self.sources) {
            let occupant = occupant?;
            let mut stored = self.digests_of(&occupant.file)?;
            if input_digests.is_none() && !is_repeat {
                input_digests = Some(self.digests_of_input(is_piped_input_stored)?);
            }
            let in_input = input_digests.as_deref().unwrap_or_default();
            if stored.iter().all(|digest| in_input.binary_search(digest).is_ok()) {
                continue;
            }

            stored.sort_unstable();
            let is_complete = is_subset(&self.digests_written(&occupant, Fate::Removed)?, &stored);
            if !is_complete {
                self.refuse_unless_joinable(&occupant)?;
            }
            earlier.insert(occupant.file.path, EarlierFile { records: stored.len(), is_complete });
        }
        Ok(earlier)
    }

    /// Refuses a file that must stay unless this run's records can be added to it.
    fn refuse_unless_joinable(&self, occupant: &Occupant) -> Result<()> {
        let existing = &occupant.file;
        let all =
            std::iter::once_with(|| Ok(existing.clone())).chain(occupant.successors(self.sources));
        let is_joinable = existing.splitting.has_many_documents()
            && self.record_digests(existing)?.is_some()
            && merging::check_alike(all, existing.splitting, self.fields).is_ok();
        if is_joinable {
            return Ok(());
        }
        refuse(
            &existing.path,
            "holds records that are not in the input, and this run's cannot be added to them; give the removed a new name",
        )
    }

    fn is_an_input(&self, occupant: &Occupant) -> Result<bool> {
        let identity = Identity::of(&occupant.file.path);
        for source in occupant.successors(self.sources) {
            if Identity::of(&source?.path) == identity {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the source that would replace it gives the output no file.
    fn stays_as_it_is(&self, occupant: &Occupant) -> Result<bool> {
        let Some(source) = occupant.successors(self.sources).next().transpose()? else {
            return Ok(false);
        };
        let is_unwritten_file =
            source.splitting == Splitting::Whole && self.selection.count(&source, Fate::Kept) == 0;
        Ok(is_unwritten_file || self.selection.is_dropped(&source))
    }

    /// The digest of each record, or `None` for a file that cannot be divided into records.
    fn record_digests(&self, source: &Source) -> Result<Option<Vec<u64>>> {
        digests::of_records(source, self.fields, &|| self.meter.advance(0))
    }

    /// The digest of each record, where a file that cannot be divided is one record.
    fn digests_of(&self, source: &Source) -> Result<Vec<u64>> {
        match self.record_digests(source)? {
            Some(digests) => Ok(digests),
            None => Ok(vec![digests::of_file(source)?]),
        }
    }

    /// The digests of the records that would replace `occupant`, ascending.
    fn digests_written(&self, occupant: &Occupant, fate: Fate) -> Result<Vec<u64>> {
        let mut written = Vec::new();
        for source in occupant.successors(self.sources) {
            let source = source?;
            let keep = self.selection.of(&source, fate);
            if self.selection.is_left_out(&source) {
                // A folder of kept documents gets a copy of it.
                if fate == Fate::Kept {
                    written.extend(self.digests_of(&source)?);
                }
            } else if keep.contains(&true) {
                let digests = self.document_digests(&source, keep.len())?;
                for (digest, &is_written) in digests.into_iter().zip(keep) {
                    if is_written {
                        written.push(digest);
                    }
                }
            }
        }
        written.sort_unstable();
        Ok(written)
    }

    /// One digest for each of the `count` documents that `source` has given.
    fn document_digests(&self, source: &Source, count: usize) -> Result<Vec<u64>> {
        let cause = "its records cannot be compared with an existing output's; name a new one";
        match self.record_digests(source)? {
            Some(digests) if digests.len() == count => Ok(digests),
            _ => Err(source.location.invalid(cause)),
        }
    }

    /// The digests of the input's records that are on a disk after the run, ascending.
    fn digests_of_input(&self, is_piped_input_stored: bool) -> Result<Vec<u64>> {
        let mut all = Vec::new();
        for source in self.sources.with(Splitting::is_read) {
            let source = source?;
            if source.is_file() || is_piped_input_stored {
                all.extend(self.digests_of(&source)?);
            }
        }
        all.sort_unstable();
        Ok(all)
    }
}

/// Both lists must ascend. A repeated digest counts each time.
fn is_subset(some: &[u64], all: &[u64]) -> bool {
    let mut rest = all.iter();
    some.iter().all(|digest| rest.any(|other| other == digest))
}
