//! A bulk load: its rows are staged, and then become one commit.

use std::path::Path;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::Upkeep;
use super::staging::{Drained, Staging};
use crate::index::read::entries::EntryCursor;
use crate::index::read::reader::Reader;
use crate::index::state::gate::{Holder, Turn};
use crate::index::state::open_file::OpenFile;
use crate::item::{Body, Detail};
use crate::message::message;
use crate::store::{Header, StoredCommit};
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{Error, IdRef, Result, Setting};

/// Entries read between reports of progress.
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
    /// `None` once an error has lost some of them.
    entries: Option<Staging>,
    header: Header,
    /// That of the indexes pushed so far.
    pushed_recipe: Option<String>,
    /// The fingerprints pushed so far.
    pub read: u64,
    observer: HandleObserver,
    expected: Option<u64>,
    shared: Arc<OpenFile>,
    turn: Turn,
}

impl Load {
    pub fn new(
        shared: Arc<OpenFile>,
        observer: HandleObserver,
        holder: Holder,
        expected: Option<u64>,
    ) -> Result<Self> {
        let turn = shared.gate.take_turn(holder, observer.as_deref())?;
        shared.check_writable()?;
        let header = StoredCommit::latest(&shared.store)?.header;
        let entries = Some(Staging::new(&header, shared.resources(1), expected.unwrap_or(0)));
        Ok(Self { entries, header, pushed_recipe: None, read: 0, observer, expected, shared, turn })
    }

    pub fn refuse_conflicts(&mut self) {
        self.entries.iter_mut().for_each(Staging::refuse_conflicts);
    }

    /// `line` is of the latest [source](Self::begin_source), or 0 if that has none.
    #[inline]
    pub fn push_body(&mut self, id: IdRef, body: Body, line: Option<u64>) -> Result<()> {
        self.shared.check_storable(id, body)?;
        let Some(entries) = &mut self.entries else { return Err(Error::WriteAborted) };
        let (outcome, before) = (entries.push(id, body, line), self.read);
        self.read = entries.rows;
        outcome.inspect_err(|_| self.entries = None)?;
        self.header.highest_id = self.header.highest_id.max(id.number());
        if before / REPORT_EVERY == self.read / REPORT_EVERY {
            Ok(())
        } else {
            self.report_reading()
        }
    }

    /// Names the file of the next rows, for one that turns out to disagree with another.
    pub fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        self.entries.iter_mut().for_each(|entries| entries.begin_source(path, skips_invalid));
    }

    pub fn push_index(&mut self, other: &Reader) -> Result<()> {
        let own = self.header.recipe.as_ref().or(self.shared.options.recipe.as_ref());
        let (own, view) = (own.or(self.pushed_recipe.as_ref()), &other.state.view);
        view.header.check_comparable(view.path(), self.header.width, own.map(String::as_str))?;
        other.state.shared.check_kind(self.header.ids)?;
        let in_other = |error: Error| Error::InvalidInput {
            path: view.path().into(),
            line: None,
            cause: error.message(),
        };
        let order = self.header.shape.order_of(&view.header.shape.attributes).map_err(in_other)?;
        if view.header.fingerprints > view.header.entries && !self.header.shape.is_multi {
            let cause = message![
                "its ids have several fingerprints, which needs an index made with ",
                Setting::Multi
            ];
            return Err(in_other(Error::invalid(cause)));
        }
        self.begin_source(view.path(), false);
        let mut entries = EntryCursor::new(other.state.clone(), Detail::All, false);
        while let Some(entry) = entries.next().inspect_err(|_| self.entries = None)? {
            let attributes = &Vec::from_iter(order.iter().map(|&at| entry.body.attributes[at]));
            self.push_body(entry.id, Body { attributes, ..entry.body }, Some(0))?;
        }
        let theirs = &view.header;
        self.header.highest_id = self.header.highest_id.max(theirs.highest_id);
        self.pushed_recipe = self.pushed_recipe.take().or(theirs.recipe.clone());
        Ok(())
    }

    /// That of the latest commit, with the highest id so far.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    pub fn file(&self) -> &OpenFile {
        &self.shared
    }

    #[cold]
    fn report_reading(&mut self) -> Result<()> {
        self.turn.note_use();
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, self.expected);
        meter.advance(self.read as usize).inspect_err(|_| self.entries = None)
    }

    /// Writes the entries as one commit. It then merges segments if that is due, while other threads
    /// may write.
    pub fn commit(self) -> Result<LoadSummary> {
        let observer = self.observer.clone();
        let (summary, upkeep) = self.commit_before_upkeep()?;
        upkeep.run(observer.as_deref());
        Ok(summary)
    }

    fn commit_before_upkeep(mut self) -> Result<(LoadSummary, Upkeep)> {
        self.report_reading()?;
        let entries = self.entries.take().ok_or(Error::WriteAborted)?;
        let (observer, read, before) = (self.observer.as_deref(), self.read, self.header.entries);
        let mut edit = Edit::begin(&self.shared, observer)?;
        let Drained { items, skipped } = edit.load(entries, observer)?;
        let (added, header) = (edit.contents.entries() - before, &mut edit.contents.header);
        header.highest_id = self.header.highest_id;
        // Nobody can vouch for the recipe of entries that were there already.
        header.recipe = header.recipe.take().or(self.pushed_recipe.filter(|_| before == 0));
        edit.prepare()?;
        Meter::new(observer, Stage::Committing, None).advance(0)?;
        edit.commit()?;
        let repeated = if self.header.shape.is_multi { 0 } else { read - items };
        let summary =
            LoadSummary { read, added, replaced: items - added + repeated, repeated, skipped };
        Ok((summary, Upkeep::plan(&self.shared, &self.turn)))
    }
}
