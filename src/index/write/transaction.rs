//! A write transaction: its turn, and single changes. [`lookups`](super::lookups) has the reads that see them.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use super::edit::Edit;
use super::merge::MergeDuty;
use super::puts::ALL;
use crate::id::FromAnyId;
use crate::index::filter::{Filter, IdRange};
use crate::index::state::gate::{Mobility, Turn};
use crate::index::state::open_file::OpenFile;
use crate::index::state::revision::Revision;
use crate::item::BodyBuf;
use crate::patch::Patch;
use crate::store::Patience;
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{AnyId, Error, Hit, IdRef, Result, Width};

/// Making a segment, merges included, takes about as long as comparing this many fingerprints for
/// each of its entries...
const COMPARISONS_PER_ENTRY: u64 = 3000;
/// ...and this many however small it is.
const COMPARISONS_PER_SEGMENT: u64 = 5_000_000;

/// What a write does with the fingerprints that its id has.
#[derive(Clone, Copy)]
enum Mode {
    /// It replaces those from before the transaction.
    Insert,
    Append,
    /// It replaces all, if it gives any.
    Update,
}

/// A [`Writer`](crate::Writer) without its types.
pub struct Transaction {
    /// This is `None` once an error has left it half made.
    edit: Option<Edit>,
    width: Width,
    /// Pending fingerprints that queries have compared since those last became a segment.
    compared: Cell<u64>,
    steps: u64,
    /// For each id of a multi index that it has given fingerprints, how many from before still precede those.
    former_counts: HashMap<AnyId, usize>,
    /// For the item that is being changed.
    room: BodyBuf,
    pub(super) observer: HandleObserver,
    file: Arc<OpenFile>,
    /// Declared last, so that the edit has ended when the next writer starts.
    turn: Turn,
}

/// Beginning and ending.
impl Transaction {
    /// Waits for the turn.
    pub fn new(
        file: Arc<OpenFile>,
        observer: HandleObserver,
        mobility: Mobility,
        patience: &Patience,
    ) -> Result<Self> {
        let turn = file.take_turn(mobility, patience)?;
        Ok(Self {
            edit: Some(Edit::begin(&file, None)?),
            width: file.width,
            compared: Cell::new(0),
            steps: 0,
            former_counts: HashMap::new(),
            room: BodyBuf::default(),
            observer,
            file,
            turn,
        })
    }

    #[inline]
    pub fn file(&self) -> &OpenFile {
        &self.file
    }

    /// The entries with the changes so far.
    pub(super) fn revision(&self) -> Result<&Revision> {
        Ok(self.edit.as_ref().ok_or(Error::WriteAborted)?.revision())
    }

    /// Counts pending fingerprints that a query has compared.
    pub(super) fn note_compared(&self, rows: usize) {
        self.compared.set(self.compared.get() + rows as u64);
    }

    /// A count that rises whenever the edit may have changed.
    pub(super) fn steps(&self) -> u64 {
        self.steps
    }

    /// In a shared commit, has the next changes count as a transaction of their own.
    pub(super) fn begin_request(&mut self) {
        self.former_counts.clear();
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.edit.is_none()
    }

    /// Discards all changes, and keeps the turn.
    pub(super) fn start_over(&mut self) -> Result<()> {
        self.edit = None;
        self.edit = Some(Edit::begin(&self.file, None)?);
        self.compared.set(0);
        Ok(())
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub fn prepare_commit(&mut self) -> Result<()> {
        self.edit_or_abort(Edit::prepare)
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// others may write.
    pub fn commit(self) -> Result<()> {
        let observer = self.observer.clone();
        self.commit_before_merging()?.run(observer.as_deref());
        Ok(())
    }

    /// Commits and gives the turn up, but leaves the merging to the caller.
    pub(super) fn commit_before_merging(mut self) -> Result<MergeDuty> {
        self.edit.take().ok_or(Error::WriteAborted)?.commit()?;
        Ok(MergeDuty::publish_and_plan(&self.file, &self.turn))
    }
}

/// Changing entries.
impl Transaction {
    /// Makes a change, whose failure aborts the transaction.
    fn edit_or_abort<T>(&mut self, change: impl FnOnce(&mut Edit) -> Result<T>) -> Result<T> {
        self.steps += 1;
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        change(edit).inspect_err(|_| self.edit = None)
    }

    /// As [`Writer::insert_item`](crate::Writer::insert_item).
    pub fn put(&mut self, id: IdRef, patch: Patch) -> Result<()> {
        self.file.check_storable(id, patch)?;
        self.write(id, patch, Mode::Insert)
    }

    /// As [`Writer::append`](crate::Writer::append).
    pub fn append(&mut self, id: IdRef, patch: Patch) -> Result<()> {
        self.file.shape.check_multi("appending")?;
        self.file.check_storable(id, patch)?;
        self.write(id, patch, Mode::Append)
    }

    /// As [`Writer::update`](crate::Writer::update).
    pub fn update(&mut self, id: IdRef, patch: Patch) -> Result<bool> {
        self.file.check_kind(id.kind())?;
        self.check_update(patch)?;
        let is_present = self.revision()?.whereabouts(id)?.is_some();
        if is_present {
            self.write(id, patch, Mode::Update)?;
        }
        Ok(is_present)
    }

    /// As [`Writer::update_matching`](crate::Writer::update_matching).
    pub fn update_matching(&mut self, filter: &Filter, patch: Patch) -> Result<u64> {
        filter.check(&self.file)?;
        self.check_update(patch)?;
        // The updates move entries, so those are chosen in a copy.
        let before = self.revision()?.clone();
        let file = self.file.clone();
        let observer = self.observer.clone();
        let meter = Meter::new(observer.as_deref(), Stage::Writing, None);

        let mut count = 0;
        let outcome = filter.for_each_passing(&before, &file, &meter, |id| {
            count += 1;
            self.write(id, patch, Mode::Update)
        });
        outcome.inspect_err(|_| self.edit = None)?;
        Ok(count)
    }

    fn check_update(&self, patch: Patch) -> Result<()> {
        // An item that is given no fingerprint keeps at least one.
        let words = patch.words.len().max(self.width.words());
        self.file.shape.check_sizes(words, patch.data.map_or(0, <[u8]>::len), self.width)
    }

    /// A patch that does not suit the stored item is refused, and the transaction goes on.
    fn write(&mut self, id: IdRef, patch: Patch, mode: Mode) -> Result<()> {
        let has_fingerprints = !patch.words.is_empty();
        let counted_id = (self.file.shape.is_multi && has_fingerprints).then(|| AnyId::from(id));
        let former_count = counted_id.as_ref().and_then(|id| self.former_counts.get(id).copied());
        let replaced = match mode {
            Mode::Insert => former_count.unwrap_or(ALL),
            Mode::Update if has_fingerprints => ALL,
            Mode::Update | Mode::Append => 0,
        };
        if self.is_flush_due(id, replaced)? {
            self.compared.set(0);
            self.edit_or_abort(Edit::flush)?;
        }

        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        let outcome = edit.put(id, patch, replaced, &mut self.room);
        if matches!(outcome, Err(Error::InvalidArgument(_))) {
            return outcome.map(drop);
        }
        let stored_count = self.edit_or_abort(|edit| {
            edit.raise_highest_id(id.number());
            outcome
        })?;

        if let Some(id) = counted_id {
            // The id may have been removed since it was counted.
            let former_count = former_count.unwrap_or(ALL).min(stored_count);
            self.former_counts.insert(id, former_count.saturating_sub(replaced));
        }
        Ok(())
    }

    /// Whether the pending entries should become a segment before a write. Queries scan them, so they do
    /// once that has cost as much, or once they take too much memory.
    fn is_flush_due(&self, id: IdRef, replaced: usize) -> Result<bool> {
        let edit = self.edit.as_ref().ok_or(Error::WriteAborted)?;
        let Revision { header, pending, .. } = edit.revision();
        let flush_cost = COMPARISONS_PER_SEGMENT + pending.rows() as u64 * COMPARISONS_PER_ENTRY;
        let is_slow = header.tables > 0 && self.compared.get() > flush_cost;
        // A large item that grows would only come back at once.
        let is_growing = || replaced == 0 && pending.find(id).is_some();
        Ok(is_slow || edit.is_overfull() && !is_growing())
    }

    /// Inserts unless an entry that passes `filter` lies within `radius`, and then returns the nearest.
    pub fn put_unless_near<I: FromAnyId>(
        &mut self,
        id: IdRef,
        patch: Patch,
        radius: u32,
        filter: &Filter,
    ) -> Result<Option<Hit<I>>> {
        self.file.check_storable(id, patch)?;
        let mut nearest = None::<Hit<I>>;
        for fingerprint in patch.words.chunks(self.width.words()) {
            let radius = nearest.as_ref().map_or(radius, |hit| hit.distance);
            let hits = self.search(fingerprint, 1, radius, filter)?;
            nearest = hits.into_iter().chain(nearest).min();
        }
        if nearest.is_none() {
            self.put(id, patch)?;
        }
        Ok(nearest)
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: IdRef) -> Result<bool> {
        self.file.check_kind(id.kind())?;
        self.edit_or_abort(|edit| edit.remove(id))
    }

    /// Removes the entries that pass `filter`, and returns how many there were.
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        if filter.is_empty() {
            return self.remove_range(&IdRange::new::<IdRef>(..));
        }
        filter.check(&self.file)?;
        let observer = self.observer.clone();
        let meter = Meter::new(observer.as_deref(), Stage::Reading, None);
        self.edit_or_abort(|edit| {
            let count = edit.remove_matching(filter, &meter)?;
            edit.confirm()?;
            Ok(count)
        })
    }

    /// Removes the ids in a range, and returns how many there were. A failure does not abort the
    /// transaction. It changes nothing, unless the file was overwritten, and then the commit fails too.
    pub fn remove_range(&mut self, range: &IdRange) -> Result<u64> {
        self.steps += 1;
        for kind in range.kinds() {
            self.file.check_kind(kind)?;
        }
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, None);
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        let count = edit.remove_range(range, &meter)?;
        edit.confirm()?;
        Ok(count)
    }
}
