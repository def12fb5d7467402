use std::sync::Arc;

use super::edit::Edit;
use super::gate::{Holder, Turn};
use super::merge::Upkeep;
use super::shared::Shared;
use super::snapshot::AnySnapshot;
use crate::debug::debug_as;
use crate::spill::EntrySorter;
use crate::store::{Header, View};
use crate::work::progress::{Meter, Stage};
use crate::{Error, IdKind, IdRef, Result};

/// Entries read between reports of progress.
const REPORT_EVERY: u64 = 1 << 12;

/// What a bulk load did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadSummary {
    /// Entries that were given.
    pub read: u64,
    /// Those whose ids were new.
    pub added: u64,
    /// Those whose ids were in the index already, or came earlier in the same load.
    pub replaced: u64,
    /// Those of the replaced whose ids came earlier in the same load.
    pub repeated: u64,
}

/// A bulk load in progress, from [`AnyIndex::load`](crate::AnyIndex::load). Entries may come in any
/// order, and an id that is present or repeated gets its last fingerprint.
#[must_use = "the entries are discarded unless the loader is committed"]
pub struct Loader {
    /// `None` once an error has lost some of them.
    entries: Option<EntrySorter>,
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
        shared.store.check_writable()?;
        let header = View::latest(&shared.store)?.header;
        let mut entries = EntrySorter::new(header.width, &shared.resources(1));
        entries.reserve(expected.filter(|_| header.ids == IdKind::Number).unwrap_or(0));
        let entries = Some(entries);
        Ok(Self { entries, header, pushed_recipe: None, read: 0, expected, shared, turn })
    }

    /// Adds one entry.
    #[inline]
    pub fn push<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.header.width.with_words(fingerprint, |words| self.push_words(id.into(), words))
    }

    #[inline]
    pub(crate) fn push_words(&mut self, id: IdRef, fingerprint: &[u64]) -> Result<()> {
        self.shared.check_storable(id)?;
        let Some(entries) = &mut self.entries else { return Err(Error::WriteAborted) };
        entries.push(id, fingerprint).inspect_err(|_| self.entries = None)?;
        self.header.highest_id = self.header.highest_id.max(id.number());
        self.read += 1;
        if self.read.is_multiple_of(REPORT_EVERY) { self.report_reading() } else { Ok(()) }
    }

    /// As [`Index::load_index`](crate::Index::load_index).
    pub fn push_index(&mut self, other: &AnySnapshot) -> Result<()> {
        let own = self.header.recipe.as_ref().or(self.shared.options.recipe.as_ref());
        let (own, view) = (own.or(self.pushed_recipe.as_ref()), &other.state.view);
        view.header.check_comparable(view.path(), self.header.width, own.map(String::as_str))?;
        other.state.shared.check_kind(self.header.ids)?;
        let mut entries = other.cursor();
        while let Some(entry) = entries.next().inspect_err(|_| self.entries = None)? {
            self.push_words(entry.id, entry.fingerprint)?;
        }
        let theirs = other.info();
        self.header.highest_id = self.header.highest_id.max(theirs.highest_id);
        self.pushed_recipe = self.pushed_recipe.take().or(theirs.recipe);
        Ok(())
    }

    /// The number of entries pushed so far.
    pub fn pushed(&self) -> u64 {
        self.read
    }

    /// The [highest id](crate::Info::highest_id) so far, after which new ones can be numbered.
    pub fn highest_id(&self) -> Option<u64> {
        self.header.highest_id
    }

    #[cfg(feature = "formats")]
    pub(crate) fn shape(&self) -> (crate::Width, crate::IdKind) {
        (self.header.width, self.header.ids)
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
        let distinct = edit.load(entries, read, observer)?;
        let (added, header) = (edit.contents.entries() - before, &mut edit.contents.header);
        header.highest_id = self.header.highest_id;
        // Nobody can vouch for the recipe of entries that were there already.
        header.recipe = header.recipe.take().or(self.pushed_recipe.filter(|_| before == 0));
        edit.prepare()?;
        Meter::new(observer, Stage::Committing, None).advance(0)?;
        edit.commit()?;
        let summary =
            LoadSummary { read, added, replaced: read - added, repeated: read - distinct };
        Ok((summary, Upkeep::plan(&self.shared, &self.turn)))
    }
}

debug_as!(<> Loader, "Loader", |own| { path: own.shared.store.path() });
