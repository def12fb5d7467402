//! What a run may do to the files that are in its outputs' places. **It never destroys the only copy of
//! a record,** other than one that it removes from a file that it was told to clean in place.
//!
//! Records are known by their content, so this holds whatever was moved, joined or renamed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::destination::{Destination, Group, refuse};
use super::merging;
use super::selection::{Selection, Share};
use crate::Result;
use crate::documents::read::digests;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::Identity;
use crate::support::progress::Meter;

/// A file of removed documents that stays, because the input lacks some of them.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub records: usize,
    /// Whether it has all that this run would add.
    pub is_complete: bool,
}

/// By their paths.
pub type EarlierFiles = HashMap<PathBuf, Earlier>;

pub struct Replacing<'a> {
    pub sources: &'a Sources,
    pub fields: &'a Arc<Fields>,
    pub selection: &'a Selection,
    pub meter: &'a Meter<'a>,
}

impl Replacing<'_> {
    /// For a run with `seen`, whose output cannot be made again: the index would now remove its records.
    pub fn refuse_to_lose_kept(&self, output: &Destination) -> Result<()> {
        for group in output.existing_groups(self.sources) {
            let group = group?;
            if self.is_an_input(&group)? || self.stays_as_it_is(&group)? {
                continue;
            }
            let written = self.digests_in(&group, Share::Kept)?;
            let is_written = |digest: &u64| written.binary_search(digest).is_ok();
            if !self.digests_of(&group.existing)?.iter().all(is_written) {
                return refuse(
                    &group.existing.path,
                    "holds records that this run would not write again, and with an index of earlier \
                     runs they cannot be made again; name a new output",
                );
            }
        }
        Ok(())
    }

    /// For a run whose output is to be clean: files are never deleted, so one from an earlier run would stay.
    pub fn refuse_to_leave_unclean(&self, output: &Destination) -> Result<()> {
        for group in output.existing_groups(self.sources).filter(|_| output.is_folder) {
            let group = group?;
            if self.stays_as_it_is(&group)? {
                return refuse(
                    &group.existing.path,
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
        let mut in_input = None;
        for group in removed.existing_groups(self.sources) {
            let group = group?;
            let mut stored = self.digests_of(&group.existing)?;
            if in_input.is_none() && !is_repeat {
                in_input = Some(self.digests_of_input(is_piped_input_stored)?);
            }
            let is_in_input = |digest: &u64| {
                in_input.as_ref().is_some_and(|all: &Vec<_>| all.binary_search(digest).is_ok())
            };
            if stored.iter().all(is_in_input) {
                continue;
            }
            stored.sort_unstable();
            let is_complete = is_subset(&self.digests_in(&group, Share::Removed)?, &stored);
            if !is_complete {
                self.refuse_unless_joinable(&group)?;
            }
            earlier.insert(group.existing.path, Earlier { records: stored.len(), is_complete });
        }
        Ok(earlier)
    }

    fn refuse_unless_joinable(&self, group: &Group) -> Result<()> {
        let existing = &group.existing;
        let all = std::iter::once_with(|| Ok(existing.clone())).chain(group.members(self.sources));
        let is_joinable = existing.splitting.has_many_documents()
            && self.divided(existing)?.is_some()
            && merging::check_alike(all, existing.splitting, self.fields).is_ok();
        if is_joinable {
            return Ok(());
        }
        refuse(
            &existing.path,
            "holds records that are not in the input, and this run's cannot be added to them; give the removed a new name",
        )
    }

    fn is_an_input(&self, group: &Group) -> Result<bool> {
        let identity = Identity::of(&group.existing.path);
        let is_target = |path: &Path| Identity::of(path) == identity;
        let mut members = group.members(self.sources);
        members.try_fold(false, |is_found, member| Ok(is_found || is_target(&member?.path)))
    }

    /// Whether its source gives the output no file.
    fn stays_as_it_is(&self, group: &Group) -> Result<bool> {
        let Some(source) = group.members(self.sources).next().transpose()? else {
            return Ok(false);
        };
        let is_unwritten_file =
            source.splitting == Splitting::Whole && self.selection.count(&source, Share::Kept) == 0;
        Ok(is_unwritten_file || self.selection.is_dropped(&source))
    }

    fn divided(&self, source: &Source) -> Result<Option<Vec<u64>>> {
        digests::of_records(source, self.fields, &|| self.meter.advance(0))
    }

    /// A file that cannot be divided is one record.
    fn digests_of(&self, source: &Source) -> Result<Vec<u64>> {
        self.divided(source)?.map_or_else(|| Ok(vec![digests::of_file(source)?]), Ok)
    }

    /// Those of the records that a group's target gets, ascending.
    fn digests_in(&self, group: &Group, share: Share) -> Result<Vec<u64>> {
        let mut written = Vec::new();
        for source in group.members(self.sources) {
            let source = source?;
            let keep = self.selection.of(&source, share);
            if self.selection.is_left_out(&source) {
                // A folder gets a copy of it.
                written.extend(
                    (share == Share::Kept)
                        .then(|| self.digests_of(&source))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
            } else if keep.contains(&true) {
                let digests = self.divided(&source)?.filter(|digests| digests.len() == keep.len());
                let digests = digests.ok_or_else(|| {
                    source.place.invalid(
                        "its records cannot be compared with an existing output's; name a new one",
                    )
                })?;
                written.extend(
                    digests
                        .into_iter()
                        .zip(keep)
                        .filter(|(_, is_in)| **is_in)
                        .map(|(digest, _)| digest),
                );
            }
        }
        written.sort_unstable();
        Ok(written)
    }

    /// Those of the input's records that are on a disk after the run, ascending.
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

/// Of two ascending lists, in which a repeated item counts each time.
fn is_subset(part: &[u64], whole: &[u64]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|item| rest.any(|other| other == item))
}
