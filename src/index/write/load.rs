//! A bulk load: its rows are staged and sorted, and only then does it take the turn for one commit.

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::MergeDuty;
use super::numbering::{Numbering, Shift};
use super::puts::ALL;
use super::staging::{Drained, Staging};
use crate::index::read::entries::EntryCursor;
use crate::index::state::cursor::Entry;
use crate::index::state::gate::Mobility;
use crate::index::state::open_file::{Allowance, OpenFile};
use crate::index::state::pinned::PinnedRevision;
use crate::item::Detail;
use crate::message::message;
use crate::patch::Patch;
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
    /// Where the [numbers that it gave out](crate::Loader::number_rows) now start, if they had to move
    /// since another write used them meanwhile.
    pub renumbered_from: Option<u64>,
}

/// A [`Loader`](crate::Loader) without its types.
pub struct Load {
    /// This is `None` once an error has lost some of the rows.
    staging: Option<Staging>,
    header: Header,
    numbering: Numbering,
    is_appending: bool,
    /// For each attribute, the value that all rows get, if any. It is empty if none has one.
    constants: Vec<Option<i64>>,
    /// The recipe of the indexes pushed so far.
    pushed_recipe: Option<String>,
    /// The number of fingerprints pushed so far.
    pub read: u64,
    observer: HandleObserver,
    /// The number of rows to come in all, if that is known.
    expected: Option<u64>,
    file: Arc<OpenFile>,
}

impl Load {
    pub fn new(
        file: Arc<OpenFile>,
        observer: HandleObserver,
        expected: Option<u64>,
    ) -> Result<Self> {
        file.check_writable()?;
        let header = StoredCommit::latest(&file.store)?.header;
        let resources = file.resources(Allowance::Whole);
        Ok(Self {
            staging: Some(Staging::new(&header, resources, expected.unwrap_or(0))),
            header,
            numbering: Numbering::default(),
            is_appending: false,
            constants: Vec::new(),
            pushed_recipe: None,
            read: 0,
            observer,
            expected,
            file,
        })
    }

    /// The header of the commit at its start, with the highest id so far.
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

    /// As [`Loader::append`](crate::Loader::append).
    pub fn append(&mut self) -> Result<()> {
        self.header.shape.check_multi("appending")?;
        self.is_appending = true;
        Ok(())
    }

    /// As [`Loader::attribute`](crate::Loader::attribute).
    pub fn set_constant(&mut self, name: &str, value: i64) -> Result<()> {
        let column = self.header.shape.column(name)?;
        self.constants.resize(self.header.shape.attributes.len(), None);
        self.constants[column] = Some(value);
        Ok(())
    }

    /// The first attribute that a row would lack if it brought only those in these `columns`.
    pub fn attribute_missing_from(&self, columns: &[usize]) -> Option<&str> {
        let is_constant = |column| self.constants.get(column).is_some_and(Option::is_some);
        let mut names = self.header.shape.attributes.iter().enumerate();
        let (_, name) =
            names.find(|(column, _)| !columns.contains(column) && !is_constant(*column))?;
        Some(name)
    }

    /// Names the file of the next rows, for one that turns out to disagree with another.
    pub fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        if let Some(staging) = &mut self.staging {
            staging.begin_source(path, skips_invalid);
        }
    }

    /// As [`Loader::number_rows`](crate::Loader::number_rows).
    #[inline]
    pub fn number_rows(&mut self, count: NonZeroU64) -> Result<u64> {
        self.numbering.give_out(self.header.highest_id, count)
    }

    /// Adds a row. `line` is of the latest [source](Self::begin_source), or 0 if that has no lines.
    #[inline]
    pub fn push(&mut self, id: IdRef, row: Patch, line: Option<u64>) -> Result<()> {
        self.file.check_storable(id, row)?;
        let Some(staging) = &mut self.staging else { return Err(Error::WriteAborted) };
        let read_before = self.read;
        let outcome = if self.constants.is_empty() {
            staging.push(id, row, line)
        } else {
            let columns = self.constants.iter().enumerate();
            let attributes = columns.map(|(column, constant)| constant.or(row.attribute(column)));
            staging.push(id, Patch { attributes: &Vec::from_iter(attributes), ..row }, line)
        };
        self.read = staging.rows();
        outcome.inspect_err(|_| self.staging = None)?;

        if let Some(number) = id.number() {
            self.header.highest_id = self.header.highest_id.max(Some(number));
            self.numbering.note_row(number);
        }
        if read_before / REPORT_EVERY != self.read / REPORT_EVERY {
            self.report_reading()?;
        }
        Ok(())
    }

    #[cold]
    fn report_reading(&mut self) -> Result<()> {
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, self.expected);
        meter.advance(self.read as usize).inspect_err(|_| self.staging = None)
    }

    /// Adds every item of another index.
    pub fn push_index(&mut self, other: &Arc<PinnedRevision>) -> Result<()> {
        let columns = self.match_columns(other)?;
        self.begin_source(other.stored.path(), false);
        let mut entries = EntryCursor::new(other.clone(), Detail::All);
        let mut attributes = vec![None; self.header.shape.attributes.len()];
        while let Some(Entry { id, body, .. }) =
            entries.next().inspect_err(|_| self.staging = None)?
        {
            for (&column, &value) in columns.iter().zip(body.attributes) {
                attributes[column] = Some(value);
            }
            let data = other.header().has_data.then_some(body.data);
            self.push(id, Patch { words: body.words, attributes: &attributes, data }, Some(0))?;
        }

        self.header.highest_id = self.header.highest_id.max(other.header().highest_id);
        if self.pushed_recipe.is_none() {
            self.pushed_recipe = other.header().recipe.clone();
        }
        Ok(())
    }

    /// Fails unless this index can take the items of `other`. Returns the column here of each of that
    /// one's attributes.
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
        let names = &other_header.shape.attributes;
        if let Some(name) = names.iter().find(|name| !shape.attributes.contains(name)) {
            let cause =
                format!("it has {name:?}, which is no attribute of the index that takes it");
            return Err(in_other(Error::invalid(cause)));
        }
        if other_header.fingerprints > other_header.entries && !shape.is_multi {
            let cause = message![
                "its ids have several fingerprints, which needs an index made with ",
                Setting::Multi
            ];
            return Err(in_other(Error::invalid(cause)));
        }
        shape.columns(names)
    }

    /// Writes the entries as one commit. It then merges segments if that is due, while others may write.
    pub fn commit(self) -> Result<LoadSummary> {
        let observer = self.observer.clone();
        let (summary, duty) = self.commit_before_merging()?;
        duty.run(observer.as_deref());
        Ok(summary)
    }

    /// Commits and gives the turn up, but leaves the merging to the caller.
    fn commit_before_merging(mut self) -> Result<(LoadSummary, MergeDuty)> {
        self.report_reading()?;
        let mut staging = self.staging.take().ok_or(Error::WriteAborted)?;
        staging.sort()?;

        let file = &self.file;
        let observer = self.observer.as_deref();
        let turn = file.take_turn(Mobility::stays_here(), &file.options.patience(observer))?;
        let mut edit = Edit::begin(file, observer)?;
        let before = edit.revision().header.clone();
        before.check_comparable(file.store.path(), before.width, self.pushed_recipe.as_deref())?;

        let shift = self.numbering.shift_past(before.highest_id)?;
        if let Some(shift) = &shift {
            staging = self.restage(staging, shift)?;
            edit.raise_highest_id(Some(shift.last));
        }
        let replaced = if self.is_appending { 0 } else { ALL };
        let Drained { items, skipped } = edit.load(staging, replaced, observer)?;
        let added = edit.revision().entries() - before.entries;
        edit.raise_highest_id(self.header.highest_id);
        // Nobody can vouch for the recipe of entries that were there already.
        if before.entries == 0 {
            edit.adopt_recipe(self.pushed_recipe.clone());
        }
        edit.prepare()?;
        // This is the last chance to cancel.
        Meter::new(observer, Stage::Committing, None).advance(0)?;
        edit.commit()?;

        let repeated = if self.header.shape.is_multi { 0 } else { self.read - items };
        let summary = LoadSummary {
            read: self.read,
            added,
            replaced: items - added + repeated,
            repeated,
            skipped,
            renumbered_from: shift.map(|shift| shift.first),
        };
        Ok((summary, MergeDuty::publish_and_plan(file, &turn)))
    }

    /// Stages the same items again, with the numbers that it gave out in their new places.
    fn restage(&self, staging: Staging, shift: &Shift) -> Result<Staging> {
        let meter = Meter::new(self.observer.as_deref(), Stage::Writing, None);
        let resources = self.file.resources(Allowance::Half);
        let mut again = Staging::new(&self.header, resources, staging.rows());
        let drained = staging.drain(|id, patch| {
            meter.pulse_at(again.rows())?;
            let moved = shift.moved(id);
            again.push(moved.as_ref().map_or(id, IdRef::from), patch, None)
        })?;
        again.skipped_earlier = drained.skipped;
        again.sort()?;
        Ok(again)
    }
}
