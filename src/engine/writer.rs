use std::cell::Cell;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::contents::Contents;
use super::edit::Edit;
use super::gate::{Holder, Turn};
use super::id_range::IdRange;
use super::ids::{self, Namer};
use super::merge::Upkeep;
use super::shared::Shared;
use crate::debug::debug_as;
use crate::fingerprint::ring::Ring;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::id::FromAnyId;
use crate::kernel::Near;
use crate::search::match_by_block;
use crate::work::progress::{Meter, Stage};
use crate::{AnyId, Error, Hit, IdRef, Result, Width};

/// Making a segment, merges included, takes about as long as comparing this many fingerprints for
/// each of its entries...
const COMPARISONS_PER_ENTRY: u64 = 3000;
/// ...and this many however small it is.
const COMPARISONS_PER_SEGMENT: u64 = 5_000_000;
/// However small the budget, a full journal fits.
const LEAST_PENDING_BYTES: usize = 1 << 20;

/// Whether the entry that an id has already can keep its new fingerprint out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Own {
    Counts,
    Yields,
}

/// A write transaction on an [`AnyIndex`](crate::AnyIndex); see [`Writer`](crate::Writer).
#[must_use = "changes are discarded unless the writer is committed"]
pub struct AnyWriter {
    /// `None` once an error has left it half made.
    edit: Option<Edit>,
    width: Width,
    ring: Ring,
    /// Pending fingerprints that queries have compared since those last became a segment.
    compared: Cell<u64>,
    shared: Arc<Shared>,
    /// Declared last, so that the edit has ended when the next writer starts.
    turn: Turn,
}

impl AnyWriter {
    pub(super) fn new(shared: Arc<Shared>, holder: Holder) -> Result<Self> {
        let turn = shared.gate.take_turn(holder)?;
        let edit = Edit::begin(&shared, None)?;
        let (width, ring) = (shared.width, edit.contents.header.ring());
        Ok(Self { edit: Some(edit), width, ring, compared: Cell::new(0), shared, turn })
    }

    /// Adds an entry, or replaces the fingerprint of an id that is present.
    pub fn insert<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.width.with_words(fingerprint, |words| self.change(id.into(), Some(words)))
    }

    /// As [`Writer::insert_unless_near`](crate::Writer::insert_unless_near).
    pub fn insert_unless_near<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width.with_words(fingerprint, |own| self.admit(id.into(), own, radius, Own::Counts))
    }

    /// As [`Writer::insert_unless_near_another`](crate::Writer::insert_unless_near_another).
    pub fn insert_unless_near_another<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width.with_words(fingerprint, |own| self.admit(id.into(), own, radius, Own::Yields))
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove<'i>(&mut self, id: impl Into<IdRef<'i>>) -> Result<bool> {
        let id = id.into();
        let is_present = self.read(id, &mut [0; MAX_WORDS][..self.width.words()])?;
        if is_present {
            self.change(id, None)?;
        }
        Ok(is_present)
    }

    /// As [`Writer::remove_range`](crate::Writer::remove_range).
    pub fn remove_range<'i, T: Copy + Into<IdRef<'i>>>(
        &mut self,
        ids: impl RangeBounds<T>,
    ) -> Result<u64> {
        let range = IdRange::new(ids);
        self.turn.note_use();
        range.kinds().try_for_each(|kind| self.shared.check_kind(kind))?;
        let meter = Meter::new(self.shared.options.observer.as_deref(), Stage::Reading, None);
        self.edit.as_mut().ok_or(Error::WriteAborted)?.remove_range(&range, &meter)
    }

    /// The fingerprint of an id.
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        let mut words = vec![0; self.width.words()];
        Ok(self.read(id.into(), &mut words)?.then(|| self.width.to_bytes(&words)))
    }

    /// The `k` nearest of the entries within `radius` of `query`. Pass `usize::MAX` or `u32::MAX`
    /// to leave either open.
    pub fn nearest_within(&self, query: &[u8], k: usize, radius: u32) -> Result<Vec<Hit<AnyId>>> {
        self.width.with_words(query, |words| self.search(words, k, radius))
    }

    /// An entry within `radius` of `query`, looked for only among those that have the same bits as it
    /// in a whole block of some table. **It can miss one**, but its time hardly grows with the index,
    /// at radii where an exact search is a scan. It suits MinHashes, whose errors come in runs.
    /// Without tables it is exact.
    pub fn match_by_block(&self, query: &[u8], radius: u32) -> Result<Option<Hit<AnyId>>> {
        let Contents { members, pending, .. } = self.contents()?;
        self.width.with_words(query, |query| {
            if self.ring.tables() == 0 {
                return Ok(self.search(query, 1, radius)?.pop());
            }
            // The rule is the same for pending entries, so no answer depends on when they are written.
            let difference = &mut [0; MAX_WORDS][..query.len()];
            let has_equal_block = |near: &Near| {
                pending.read(near.index as usize, difference);
                differ(difference, query);
                (0..self.ring.tables()).any(|block| self.ring.errors_in(difference, block) == 0)
            };
            let near = self.near_pending(query, radius)?.into_iter().find(has_equal_block);
            if let Some(Near { distance, index }) = near {
                return Ok(Some(Hit { distance, id: pending.id(index as usize).into() }));
            }
            for (number, member) in members.iter().enumerate() {
                if let Some(hit) = match_by_block(member.target(number), query, radius)? {
                    return Namer::new(members).name(hit).map(Some);
                }
            }
            Ok(None)
        })
    }

    /// Does now the writing that a commit would begin with. The changes stay uncommitted.
    pub fn flush(&mut self) -> Result<()> {
        self.edit_by(Edit::prepare)
    }

    /// Makes all changes durable and visible, or none. It then merges segments if that is due, while
    /// other threads may write.
    pub fn commit(self) -> Result<()> {
        self.commit_before_upkeep().map(|upkeep| upkeep.run(None))
    }

    pub(crate) fn commit_before_upkeep(mut self) -> Result<Upkeep> {
        self.edit.take().ok_or(Error::WriteAborted)?.commit()?;
        Ok(Upkeep::plan(&self.shared, &self.turn))
    }

    #[cfg(feature = "python")]
    pub(crate) fn highest_id(&self) -> Option<u64> {
        self.edit.as_ref()?.contents.header.highest_id
    }

    fn contents(&self) -> Result<&Contents> {
        self.turn.note_use();
        Ok(&self.edit.as_ref().ok_or(Error::WriteAborted)?.contents)
    }

    /// An error aborts the writer.
    fn edit_by(&mut self, change: impl FnOnce(&mut Edit) -> Result<()>) -> Result<()> {
        self.turn.note_use();
        change(self.edit.as_mut().ok_or(Error::WriteAborted)?).inspect_err(|_| self.edit = None)
    }

    /// Copies the id's fingerprint, and returns whether it is present.
    pub(crate) fn read(&self, id: IdRef, fingerprint: &mut [u64]) -> Result<bool> {
        self.shared.check_kind(id.kind())?;
        Ok(self.contents()?.find(id, fingerprint)?.is_some())
    }

    fn near_pending(&self, query: &[u64], radius: u32) -> Result<Vec<Near>> {
        let pending = &self.contents()?.pending;
        self.compared.set(self.compared.get() + pending.len() as u64);
        Ok(pending.near(query, radius.min(self.width.bits())))
    }

    pub(crate) fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Hit<I>>> {
        let Contents { members, pending, .. } = self.contents()?;
        let mut hits = ids::search(members, query, k, radius)?.0;
        let last = hits.last().filter(|_| hits.len() == k);
        let mut near = self.near_pending(query, last.map_or(radius, |last| last.distance))?;
        let id_of = |near: &Near| pending.id(near.index as usize);
        if near.len() > k {
            near.select_nth_unstable_by_key(k, |near| (near.distance, id_of(near)));
        }
        let name =
            |near: &Near| Hit { distance: near.distance, id: I::from_any_id(id_of(near).into()) };
        hits.extend(near.iter().take(k).map(name));
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    /// Inserts unless an entry lies within `radius`, and then returns the nearest.
    pub(crate) fn admit<I: FromAnyId>(
        &mut self,
        id: IdRef,
        fingerprint: &[u64],
        radius: u32,
        own: Own,
    ) -> Result<Option<Hit<I>>> {
        let hits =
            self.search::<AnyId>(fingerprint, 1 + usize::from(own == Own::Yields), radius)?;
        match hits.into_iter().find(|hit| own == Own::Counts || IdRef::from(&hit.id) != id) {
            Some(Hit { distance, id }) => Ok(Some(Hit { distance, id: I::from_any_id(id) })),
            None => self.change(id, Some(fingerprint)).map(|()| None),
        }
    }

    pub(crate) fn change(&mut self, id: IdRef, fingerprint: Option<&[u64]>) -> Result<()> {
        let Contents { header, pending, .. } = self.contents()?;
        self.shared.check_storable(id)?;
        // Queries scan what is pending, so it becomes a segment once that has cost as much.
        let writing = COMPARISONS_PER_SEGMENT + pending.len() as u64 * COMPARISONS_PER_ENTRY;
        let is_slow = header.tables > 0 && self.compared.get() > writing;
        let is_large = pending.bytes > (self.shared.options.memory / 4).max(LEAST_PENDING_BYTES);
        if is_slow || is_large {
            self.compared.set(0);
            self.edit_by(Edit::flush)?;
        }
        self.edit_by(|edit| {
            edit.contents.header.highest_id = edit.contents.header.highest_id.max(id.number());
            edit.set(id, fingerprint)
        })
    }
}

debug_as!(<> AnyWriter, "Writer", |own| { path: own.shared.store.path() });
