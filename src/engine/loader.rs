use std::path::Path;
use std::sync::Arc;

use super::edit::Edit;
use super::entries::EntryCursor;
use super::gate::{Holder, Turn};
use super::merge::Upkeep;
use super::shared::Shared;
use super::snapshot::AnySnapshot;
use super::staging::{Drained, Staging};
use crate::item::{Body, Detail};
use crate::store::{Header, StoredCommit};
use crate::support::debug::debug_as;
use crate::support::progress::{Meter, Stage};
use crate::{Error, IdRef, Item, Result};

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

/// A bulk load in progress, from [`AnyIndex::load`](crate::AnyIndex::load). Entries may come in any
/// order, and an id that is present or repeated gets its last item. In a [multi](crate::Options::multi)
/// index it gets the fingerprints of all, which must agree on their attributes, and on data if several
/// have some.
#[must_use = "the entries are discarded unless the loader is committed"]
pub struct Loader {
    /// `None` once an error has lost some of them.
    entries: Option<Staging>,
    header: Header,
    /// That of the indexes pushed so far.
    pushed_recipe: Option<String>,
    read: u64,
    expected: Option<u64>,
    shared: Arc<Shared>,
    turn: Turn,
}

impl Loader {
    pub(super) fn new(shared: Arc<Shared>, holder: Holder, expected: Option<u64>) -> Result<Self> {
        let turn = shared.gate.take_turn(holder)?;
        shared.check_writable()?;
        let header = StoredCommit::latest(&shared.store)?.header;
        let entries = Some(Staging::new(&header, shared.resources(1), expected.unwrap_or(0)));
        Ok(Self { entries, header, pushed_recipe: None, read: 0, expected, shared, turn })
    }

    /// Makes the commit fail if an id gets different fingerprints, of which all but the last would be
    /// lost. It changes nothing for a [multi](crate::Options::multi) index. Call it before any is pushed.
    pub fn refuse_conflicts(&mut self) {
        self.entries.iter_mut().for_each(Staging::refuse_conflicts);
    }

    /// Adds one fingerprint.
    #[inline]
    pub fn push<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.header
            .width
            .with_words(fingerprint, |words| self.push_body(id.into(), Body::bare(words), None))
    }

    /// Adds one item.
    pub fn push_item<'i>(&mut self, id: impl Into<IdRef<'i>>, item: &Item) -> Result<()> {
        self.push_body(id.into(), self.shared.body_of(item)?.get(), None)
    }

    /// `line` is of the latest [source](Self::begin_source), or 0 if that has none.
    #[inline]
    pub(crate) fn push_body(&mut self, id: IdRef, body: Body, line: Option<u64>) -> Result<()> {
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
    pub(crate) fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        self.entries.iter_mut().for_each(|entries| entries.begin_source(path, skips_invalid));
    }

    /// As [`Index::load_index`](crate::Index::load_index).
    pub fn push_index(&mut self, other: &AnySnapshot) -> Result<()> {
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
            let cause = "its ids have several fingerprints, which needs an index made with `Options::multi`";
            return Err(in_other(Error::invalid(cause)));
        }
        self.begin_source(view.path(), false);
        let mut entries = EntryCursor::new(other.state.clone(), Detail::All, false);
        while let Some(entry) = entries.next().inspect_err(|_| self.entries = None)? {
            let attributes = &Vec::from_iter(order.iter().map(|&at| entry.body.attributes[at]));
            self.push_body(entry.id, Body { attributes, ..entry.body }, Some(0))?;
        }
        let theirs = other.info();
        self.header.highest_id = self.header.highest_id.max(theirs.highest_id);
        self.pushed_recipe = self.pushed_recipe.take().or(theirs.recipe);
        Ok(())
    }

    /// The number of fingerprints pushed so far.
    pub fn pushed(&self) -> u64 {
        self.read
    }

    /// The [highest id](crate::Info::highest_id) so far, after which new ones can be numbered.
    pub fn highest_id(&self) -> Option<u64> {
        self.header.highest_id
    }

    #[cfg(feature = "formats")]
    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    #[cold]
    fn report_reading(&mut self) -> Result<()> {
        self.turn.note_use();
        let meter =
            Meter::new(self.shared.options.observer.as_deref(), Stage::Reading, self.expected);
        meter.advance(self.read as usize).inspect_err(|_| self.entries = None)
    }

    /// Writes the entries as one commit. It then merges segments if that is due, while other threads
    /// may write.
    pub fn commit(self) -> Result<LoadSummary> {
        let observer = self.shared.options.observer.clone();
        let (summary, upkeep) = self.commit_before_upkeep()?;
        upkeep.run(observer.as_deref());
        Ok(summary)
    }

    pub(crate) fn commit_before_upkeep(mut self) -> Result<(LoadSummary, Upkeep)> {
        self.report_reading()?;
        let entries = self.entries.take().ok_or(Error::WriteAborted)?;
        let (observer, read, before) =
            (self.shared.options.observer.as_deref(), self.read, self.header.entries);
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

debug_as!(<> Loader, "Loader", |own| { path: own.shared.store.path() });
