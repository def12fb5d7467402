use std::fmt;
use std::sync::Arc;

use super::gate::{Holder, Turn};
use super::ids;
use super::shared::Shared;
use super::snapshot::AnySnapshot;
use crate::spill::Changes;
use crate::store::{Header, Transaction, View};
use crate::work::progress::{Meter, Stage};
use crate::{Error, IdRef, Result};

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
    changes: Option<Changes>,
    header: Header,
    /// That of the indexes pushed so far.
    pushed_recipe: Option<String>,
    read: u64,
    expected: Option<u64>,
    view: View,
    transaction: Transaction,
    shared: Arc<Shared>,
    /// Declared last, so that the transaction has ended when the next writer starts.
    turn: Turn,
}

impl Loader {
    pub(super) fn new(shared: Arc<Shared>, holder: Holder, expected: Option<u64>) -> Result<Self> {
        let turn = shared.gate.take_turn(holder)?;
        let transaction = Transaction::begin(&shared.store)?;
        let view = View::latest(&shared.store)?;
        let header = view.header.clone();
        let changes = Some(Changes::new(&header, &shared.resources()));
        Ok(Self {
            changes,
            header,
            pushed_recipe: None,
            read: 0,
            expected,
            view,
            transaction,
            shared,
            turn,
        })
    }

    /// Adds one entry.
    #[inline]
    pub fn push<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.header.width.with_words(fingerprint, |words| self.push_words(id.into(), words))
    }

    #[inline]
    pub(crate) fn push_words(&mut self, id: IdRef, fingerprint: &[u64]) -> Result<()> {
        ids::check_storable(&self.view, id)?;
        let Some(changes) = &mut self.changes else { return Err(Error::WriteAborted) };
        changes.put(id, fingerprint).inspect_err(|_| self.changes = None)?;
        self.header.highest_id = self.header.highest_id.max(id.number());
        self.read += 1;
        if !self.read.is_multiple_of(REPORT_EVERY) {
            return Ok(());
        }
        if self.read == REPORT_EVERY {
            // A load that has come this far may need the cache's share of the budget.
            self.shared.drop_cache();
        }
        self.report_reading()
    }

    /// As [`Index::load_index`](crate::Index::load_index).
    pub fn push_index(&mut self, other: &AnySnapshot) -> Result<()> {
        let own = self.header.recipe.as_ref().or(self.shared.options.recipe.as_ref());
        other.check_comparable(
            self.header.width,
            own.or(self.pushed_recipe.as_ref()).map(String::as_str),
        )?;
        ids::check_kind(&other.state.view, self.header.ids)?;
        let mut entries = other.cursor();
        while let Some(entry) = entries.next().inspect_err(|_| self.changes = None)? {
            self.push_words((&entry.id).into(), entry.fingerprint)?;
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
        meter.advance(self.read as usize).inspect_err(|_| self.changes = None)
    }

    /// Writes the entries as one commit.
    pub fn commit(mut self) -> Result<LoadSummary> {
        self.report_reading()?;
        let changes = self.changes.take().ok_or(Error::WriteAborted)?;
        let (touched, distinct) = changes.apply(&self.view, &self.transaction, &mut self.header)?;
        // Nobody can vouch for the recipe of entries that were there already.
        if self.view.header.entries == 0 {
            self.header.recipe = self.header.recipe.or(self.pushed_recipe);
        }
        let (read, added) =
            (self.read, self.header.entries.saturating_sub(self.view.header.entries));
        drop(self.view);
        Meter::new(self.shared.options.observer.as_deref(), Stage::Committing, None).advance(0)?;
        self.shared.commit(self.transaction, self.header, &touched)?;
        Ok(LoadSummary {
            read,
            added,
            replaced: read.saturating_sub(added),
            repeated: read - distinct,
        })
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("path", &self.shared.store.path()).finish_non_exhaustive()
    }
}
