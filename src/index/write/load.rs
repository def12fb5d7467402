//! A bulk load: its rows are staged, and then become one commit.

use std::path::Path;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::MergeDuty;
use super::staging::{Drained, Staging};
use crate::index::read::entries::EntryCursor;
use crate::index::state::gate::{Holder, Turn};
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::pinned::PinnedRevision;
use crate::item::{Body, Detail};
use crate::message::message;
use crate::store::{Header, StoredCommit};
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{Error, IdRef, Result, Setting};

/// So many rows are read between reports of progress.
const REPORT_EVERY: u64 = 1 << 12;

/// What a bulk load did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadSummary {
    /// Fingerprints that were given.
    pub read: u64,
    /// Ids that were new.
    pub added: u64,
    /// Ids that were in the index already, and the repeated ones.
    pub replaced: u64,
    /// Times that an id came again in the same load, unless the index is [multi](crate::Options::multi).
    pub repeated: u64,
    /// Rows of a file that disagreed with an earlier one of their item, where bad rows are to be skipped.
    pub skipped: u64,
}

/// A [`Loader`](crate::Loader) without its types.
pub struct Load {
    /// This is `None` once an error has lost some of the rows.
    staging: Option<Staging>,
    header: Header,
    /// The recipe of the indexes pushed so far.
    pushed_recipe: Option<String>,
    /// The number of fingerprints pushed so far.
    pub read: u64,
    observer: HandleObserver,
    /// The number of rows to come in all, if that is known.
    expected: Option<u64>,
    file: Arc<OpenFile>,
    /// Declared last, so that all else has ended when the next writer starts.
    turn: Turn,
}

impl Load {
    /// Waits for the turn.
    pub fn new(
        file: Arc<OpenFile>,
        observer: HandleObserver,
        holder: Holder,
        expected: Option<u64>,
    ) -> Result<Self> {
        let turn = file.gate.take_turn(holder, observer.as_deref())?;
        file.check_writable()?;
        let header = StoredCommit::latest(&file.store)?.header;
        let resources = file.resources(Allowance::Whole);
        let staging = Some(Staging::new(&header, resources, expected.unwrap_or(0)));
        Ok(Self { staging, header, pushed_recipe: None, read: 0, observer, expected, file, turn })
    }

    /// The header of the latest commit, with the highest id so far.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    pub fn file(&self) -> &OpenFile {
        &self.file
    }

    /// As [`Loader::refuse_conflicts`](crate::Loader::refuse_conflicts).
    pub fn refuse_conflicts(&mut self) {
        if let Some(staging) = &mut self.staging {
            staging.refuse_conflicts();
        }
    }

    /// Names the file of the next rows, for one that turns out to disagree with another.
    pub fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        if let Some(staging) = &mut self.staging {
            staging.begin_source(path, skips_invalid);
        }
    }

    /// Adds a row. `line` is of the latest [source](Self::begin_source), or 0 if that has no lines.
    #[inline]
    pub fn push_body(&mut self, id: IdRef, body: Body, line: Option<u64>) -> Result<()> {
        self.file.check_storable(id, body)?;
        let Some(staging) = &mut self.staging else { return Err(Error::WriteAborted) };
        let read_before = self.read;
        let outcome = staging.push(id, body, line);
        self.read = staging.rows();
        outcome.inspect_err(|_| self.staging = None)?;

        self.header.highest_id = self.header.highest_id.max(id.number());
        if read_before / REPORT_EVERY != self.read / REPORT_EVERY {
            self.report_reading()?;
        }
        Ok(())
    }

    #[cold]
    fn report_reading(&mut self) -> Result<()> {
        self.turn.note_use();
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, self.expected);
        meter.advance(self.read as usize).inspect_err(|_| self.staging = None)
    }

    /// Adds every item of another index.
    pub fn push_index(&mut self, other: &Arc<PinnedRevision>) -> Result<()> {
        let columns = self.match_columns(other)?;
        self.begin_source(other.stored.path(), false);
        let mut entries = EntryCursor::new(other.clone(), Detail::All);
        while let Some(entry) = entries.next().inspect_err(|_| self.staging = None)? {
            let attributes = columns.iter().map(|&column| entry.body.attributes[column]);
            let attributes = Vec::from_iter(attributes);
            self.push_body(entry.id, Body { attributes: &attributes, ..entry.body }, Some(0))?;
        }

        self.header.highest_id = self.header.highest_id.max(other.header().highest_id);
        if self.pushed_recipe.is_none() {
            self.pushed_recipe = other.header().recipe.clone();
        }
        Ok(())
    }

    /// Fails unless this index can take the items of `other`. Returns, for each attribute of this one,
    /// its column there.
    fn match_columns(&self, other: &PinnedRevision) -> Result<Vec<usize>> {
        let path = other.stored.path();
        let other_header = other.header();
        let recipe = self.header.recipe.as_deref();
        let recipe = recipe.or(self.file.options.recipe.as_deref());
        let recipe = recipe.or(self.pushed_recipe.as_deref());
        other_header.check_comparable(path, self.header.width, recipe)?;
        other.file.check_kind(self.header.ids)?;

        let in_other = |error: Error| Error::InvalidInput {
            path: path.into(),
            line: None,
            cause: error.message(),
        };
        let shape = &self.header.shape;
        let columns = shape.order_of(&other_header.shape.attributes).map_err(in_other)?;
        if other_header.fingerprints > other_header.entries && !shape.is_multi {
            let cause = message![
                "its ids have several fingerprints, which needs an index made with ",
                Setting::Multi
            ];
            return Err(in_other(Error::invalid(cause)));
        }
        Ok(columns)
    }

    /// Writes the entries as one commit. It then merges segments if that is due, while other threads
    /// may write.
    pub fn commit(self) -> Result<LoadSummary> {
        let observer = self.observer.clone();
        let (summary, duty) = self.commit_before_merging()?;
        duty.run(observer.as_deref());
        Ok(summary)
    }

    /// Commits and gives the turn up, but leaves the merging to the caller.
    fn commit_before_merging(mut self) -> Result<(LoadSummary, MergeDuty)> {
        self.report_reading()?;
        let staging = self.staging.take().ok_or(Error::WriteAborted)?;
        let observer = self.observer.as_deref();
        let entries_before = self.header.entries;

        let mut edit = Edit::begin(&self.file, observer)?;
        let Drained { items, skipped } = edit.load(staging, observer)?;
        let added = edit.revision().entries() - entries_before;
        edit.raise_highest_id(self.header.highest_id);
        // Nobody can vouch for the recipe of entries that were there already.
        if entries_before == 0 {
            edit.adopt_recipe(self.pushed_recipe.take());
        }
        edit.prepare()?;
        // This is the last chance to cancel.
        Meter::new(observer, Stage::Committing, None).advance(0)?;
        edit.commit()?;

        let repeated = if self.header.shape.is_multi { 0 } else { self.read - items };
        let replaced = items - added + repeated;
        let summary = LoadSummary { read: self.read, added, replaced, repeated, skipped };
        Ok((summary, MergeDuty::publish_and_plan(&self.file, &self.turn)))
    }
}
