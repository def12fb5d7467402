use std::cell::Cell;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::contents::Contents;
use super::edit::Edit;
use super::filter::{Filter, IdRange};
use super::gate::{Holder, Turn};
use super::ids;
use super::merge::Upkeep;
use super::shared::Shared;
use super::vouch::confirm;
use crate::id::FromAnyId;
use crate::item::{Body, BodyBuf, Detail};
use crate::kernel::Near;
use crate::store::Header;
use crate::support::debug::debug_as;
use crate::support::progress::{Meter, Stage};
use crate::{AnyId, Error, Hit, IdRef, Item, Result, Width};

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
        Ok(Self { edit: Some(edit), width: shared.width, compared: Cell::new(0), shared, turn })
    }

    /// As [`Writer::insert`](crate::Writer::insert).
    pub fn insert<'i>(&mut self, id: impl Into<IdRef<'i>>, fingerprint: &[u8]) -> Result<()> {
        self.width.with_words(fingerprint, |words| self.put(id.into(), Body::bare(words)))
    }

    /// As [`Writer::insert_item`](crate::Writer::insert_item).
    pub fn insert_item<'i>(&mut self, id: impl Into<IdRef<'i>>, item: &Item) -> Result<()> {
        self.put(id.into(), self.shared.body_of(item)?.get())
    }

    /// As [`Writer::insert_unless_near`](crate::Writer::insert_unless_near).
    pub fn insert_unless_near<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width.with_words(fingerprint, |own| {
            self.admit(id.into(), Body::bare(own), radius, Own::Counts)
        })
    }

    /// As [`Writer::insert_unless_near_another`](crate::Writer::insert_unless_near_another).
    pub fn insert_unless_near_another<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        fingerprint: &[u8],
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.width.with_words(fingerprint, |own| {
            self.admit(id.into(), Body::bare(own), radius, Own::Yields)
        })
    }

    /// As [`Writer::insert_item_unless_near`](crate::Writer::insert_item_unless_near).
    pub fn insert_item_unless_near<'i>(
        &mut self,
        id: impl Into<IdRef<'i>>,
        item: &Item,
        radius: u32,
    ) -> Result<Option<Hit<AnyId>>> {
        self.admit(id.into(), self.shared.body_of(item)?.get(), radius, Own::Counts)
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove<'i>(&mut self, id: impl Into<IdRef<'i>>) -> Result<bool> {
        let id = id.into();
        self.shared.check_kind(id.kind())?;
        self.edit_by(|edit| edit.set(id, None))
    }

    /// As [`Writer::remove_matching`](crate::Writer::remove_matching).
    pub fn remove_matching(&mut self, filter: &Filter) -> Result<u64> {
        if filter.is_empty() {
            return self.remove_range::<IdRef>(..);
        }
        let shared = self.shared.clone();
        filter.check(&shared)?;
        let meter = Meter::new(shared.options.observer.as_deref(), Stage::Reading, None);
        self.edit_by(|edit| {
            let count = edit.remove_matching(filter, &meter)?;
            confirm(&edit.contents.members).map(|()| count)
        })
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
        let edit = self.edit.as_mut().ok_or(Error::WriteAborted)?;
        let count = edit.remove_range(&range, &meter)?;
        confirm(&edit.contents.members).map(|()| count)
    }

    /// As [`Snapshot::get`](crate::Snapshot::get).
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        Ok(self.first_fingerprint(id.into())?.map(|words| self.width.to_bytes(&words)))
    }

    /// The `k` nearest of the entries within `radius` of `query`. Pass `usize::MAX` or `u32::MAX`
    /// to leave either open.
    pub fn nearest_within(&self, query: &[u8], k: usize, radius: u32) -> Result<Vec<Hit<AnyId>>> {
        self.width.with_words(query, |words| self.search(words, k, radius))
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

    fn contents(&self) -> Result<&Contents> {
        self.turn.note_use();
        Ok(&self.edit.as_ref().ok_or(Error::WriteAborted)?.contents)
    }

    /// An error aborts the writer.
    fn edit_by<T>(&mut self, change: impl FnOnce(&mut Edit) -> Result<T>) -> Result<T> {
        self.turn.note_use();
        change(self.edit.as_mut().ok_or(Error::WriteAborted)?).inspect_err(|_| self.edit = None)
    }

    pub(crate) fn header(&self) -> Result<&Header> {
        Ok(&self.contents()?.header)
    }

    pub(crate) fn first_fingerprint(&self, id: IdRef) -> Result<Option<Vec<u64>>> {
        self.shared.check_kind(id.kind())?;
        let mut body = BodyBuf::default();
        let found = self.contents()?.read_item(id, Detail::FirstFingerprint, &mut body)?;
        body.words.truncate(self.width.words());
        Ok(found.map(|_| body.words))
    }

    fn near_pending(
        &self,
        query: &[u64],
        radius: u32,
    ) -> Result<impl Iterator<Item = (Near, u32)> + use<'_>> {
        let pending = &self.contents()?.pending;
        self.compared.set(self.compared.get() + pending.rows as u64);
        Ok(pending.near(query, radius.min(self.width.bits())))
    }

    pub(crate) fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Hit<I>>> {
        let Contents { members, pending, .. } = self.contents()?;
        let mut hits = ids::search(members, query, k, radius, 1)?.0;
        let last = hits.last().filter(|_| hits.len() == k);
        let near = self.near_pending(query, last.map_or(radius, |last| last.distance))?;
        let mut near = Vec::from_iter(near.map(|(near, place)| (near.distance, pending.id(place))));
        // An entry's rows follow each other.
        near.dedup_by(|later, own| (later.1 == own.1).then(|| *own = *later.min(own)).is_some());
        if near.len() > k {
            near.select_nth_unstable(k);
        }
        let name = |(distance, id): (_, IdRef)| Hit { distance, id: I::from_any_id(id.into()) };
        hits.extend(near.into_iter().take(k).map(name));
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    /// Inserts unless an entry lies within `radius`, and then returns the nearest.
    pub(crate) fn admit<I: FromAnyId>(
        &mut self,
        id: IdRef,
        body: Body,
        radius: u32,
        own: Own,
    ) -> Result<Option<Hit<I>>> {
        self.shared.check_storable(id, body)?;
        let mut nearest = None::<Hit<AnyId>>;
        for fingerprint in body.words.chunks(self.width.words()) {
            let radius = nearest.as_ref().map_or(radius, |hit| hit.distance);
            let hits = self.search(fingerprint, 1 + usize::from(own == Own::Yields), radius)?;
            let is_obstacle = |hit: &Hit<AnyId>| own == Own::Counts || IdRef::from(&hit.id) != id;
            nearest = hits.into_iter().filter(is_obstacle).chain(nearest).min();
        }
        match nearest {
            Some(Hit { distance, id }) => Ok(Some(Hit { distance, id: I::from_any_id(id) })),
            None => self.put(id, body).map(|()| None),
        }
    }

    pub(crate) fn put(&mut self, id: IdRef, body: Body) -> Result<()> {
        let Contents { header, pending, .. } = self.contents()?;
        self.shared.check_storable(id, body)?;
        // Queries scan what is pending, so it becomes a segment once that has cost as much.
        let writing = COMPARISONS_PER_SEGMENT + pending.rows as u64 * COMPARISONS_PER_ENTRY;
        let is_slow = header.tables > 0 && self.compared.get() > writing;
        let is_large = pending.bytes > (self.shared.options.memory / 4).max(LEAST_PENDING_BYTES);
        if is_slow || is_large {
            self.compared.set(0);
            self.edit_by(Edit::flush)?;
        }
        self.edit_by(|edit| {
            edit.contents.header.highest_id = edit.contents.header.highest_id.max(id.number());
            edit.set(id, Some(body)).map(drop)
        })
    }
}

debug_as!(<> AnyWriter, "Writer", |own| { path: own.shared.store.path() });
