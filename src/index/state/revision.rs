//! What an index holds: its segments, and what the journal has changed since they were listed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::journal::Change;
use super::live_segment::{LiveSegment, live_in, live_rows_in};
use super::lookup;
use super::pending::Pending;
use crate::item::{BodyBuf, Detail};
use crate::segment::{Bitmap, Removed, Segment, Tally};
use crate::store::{Extent, Header, JournalMark, Listing, Part, Store, StoredCommit};
use crate::{IdRef, Result};

/// Clones are cheap.
#[derive(Clone)]
pub struct Revision {
    pub header: Header,
    /// The largest first. An older file has none.
    pub members: Vec<LiveSegment>,
    pub pending: Arc<Pending>,
    /// That of all changes in the journal.
    pub journal_weight: usize,
}

impl Revision {
    pub fn empty(header: Header) -> Self {
        let pending = Arc::new(Pending::new(&header));
        Self { header, members: Vec::new(), pending, journal_weight: 0 }
    }

    /// The contents of `view`, if they differ from these only by later records in the journal.
    pub fn caught_up(&self, view: &StoredCommit) -> Result<Option<Self>> {
        let (own, new) = (&self.header, &view.header);
        let origin = |header: &Header| (header.manifest_digest, header.journal.epoch);
        if own.is_legacy() || origin(own) != origin(new) {
            return Ok(None);
        }
        Self { header: new.clone(), ..self.clone() }.replayed(view, own.journal).map(Some)
    }

    /// Uses again those of the `known` members that lie in the same places.
    pub fn read(view: &StoredCommit, manifest: Vec<Listing>, known: Option<&Self>) -> Result<Self> {
        let mut contents = Self::empty(view.header.clone());
        if view.header.is_legacy() {
            return Ok(contents);
        }

        for listing in manifest {
            let member = open_member(view, listing, known.map_or(&[], |own| &own.members))?;
            contents.members.push(member.ok_or_else(|| view.damaged("its manifest is malformed"))?);
        }
        contents.replayed(view, JournalMark::start(view.header.journal.epoch))
    }

    fn replayed(mut self, view: &StoredCommit, since: JournalMark) -> Result<Self> {
        let room = &mut BodyBuf::default();
        for record in view.journal(since)? {
            let mut rest = &record[..];
            while !rest.is_empty() {
                let change = Change::decode(&mut rest, &view.header, room);
                let change = change.filter(|change| self.can_take(change));
                self.apply(change.ok_or_else(|| view.damaged("its journal is malformed"))?);
            }
        }
        match (self.entries(), self.fingerprints())
            == (self.header.entries, self.header.fingerprints)
        {
            true => Ok(self),
            false => Err(view.damaged("its metadata counts different entries")),
        }
    }

    fn can_take(&self, change: &Change) -> bool {
        let Change::Remove(member, entries, count) = change else { return true };
        let fits = |own: &LiveSegment| entries.end <= own.segment.entries() && own.can_lose(*count);
        !entries.is_empty() && self.members.get(*member as usize).is_some_and(fits)
    }

    pub fn apply(&mut self, change: Change) {
        self.journal_weight += change.weight(self.header.width);
        match change {
            Change::Put(id, body) => Arc::make_mut(&mut self.pending).put(id, body),
            Change::Forget(id) => Arc::make_mut(&mut self.pending).forget(id),
            Change::Remove(member, entries, count) => {
                self.members[member as usize].removed.add(entries, count)
            }
        }
    }

    /// Copies so much of an id's item, if it is present. Returns its member and entry, unless it is pending.
    pub fn read_item(
        &self,
        id: IdRef,
        detail: Detail,
        body: &mut BodyBuf,
    ) -> Result<Option<Option<(usize, u32)>>> {
        match self.pending.find(id) {
            Some(place) => body.set(self.pending.read(place, &mut BodyBuf::default())),
            None => {
                return Ok(lookup::read(&self.members, id, detail, body)?
                    .map(|position| (position.segment(), position.entry()))
                    .map(Some));
            }
        }
        Ok(Some(None))
    }

    pub fn entries(&self) -> u64 {
        live_in(&self.members) + self.pending.len() as u64
    }

    pub fn fingerprints(&self) -> u64 {
        live_rows_in(&self.members) + self.pending.rows as u64
    }

    /// Shows `visit` the fewest changes that the journal needs.
    pub fn for_each_change(&self, mut visit: impl FnMut(Change)) {
        for (member, LiveSegment { removed, .. }) in (0..).zip(&self.members) {
            removed
                .spans()
                .for_each(|entries| visit(Change::Remove(member, entries, removed.count)));
        }
        let (pending, room) = (&self.pending, &mut BodyBuf::default());
        pending
            .places()
            .for_each(|place| visit(Change::Put(pending.id(place), pending.read(place, room))));
    }

    /// Commits a new manifest, and a new journal.
    pub fn publish(&mut self, store: &Store) -> Result<()> {
        self.members.sort_by_key(|member| Reverse(member.live_rows()));
        let (mut record, mut weight, width) = (Vec::new(), 0, self.header.width);
        self.for_each_change(|change| {
            weight += change.weight(width);
            change.encode(width, &mut record);
        });
        self.journal_weight = weight;
        (self.header.entries, self.header.fingerprints) = (self.entries(), self.fingerprints());
        let listings = Vec::from_iter(self.members.iter().map(LiveSegment::listing));
        store.publish(&mut self.header, &listings, &record)
    }
}

/// `None` if the listing is malformed.
fn open_member(
    view: &StoredCommit,
    mut listing: Listing,
    known: &[LiveSegment],
) -> Result<Option<LiveSegment>> {
    let mut count = || listing.numbers.pop().and_then(|count| u32::try_from(count).ok());
    let (counts, file_bytes) = (count().zip(count()), view.file_bytes()?);
    let Some(((rows, entries), bitmap)) = counts.zip(listing.parts.pop()) else { return Ok(None) };
    let is_same = |member: &&LiveSegment| {
        let own = member.segment.listing();
        own.numbers == listing.numbers && own.parts.into_iter().map(Part::extent).eq(&listing.parts)
    };
    let open = |extent: Extent| view.open(extent, file_bytes);
    let mut member = match known.iter().find(is_same) {
        Some(member) => member.clone(),
        None => {
            let parts = listing.parts.into_iter().map(open).collect::<Result<_>>()?;
            let segment = Segment::new(&view.header, Listing { numbers: listing.numbers, parts });
            let Some(segment) = segment else { return Ok(None) };
            LiveSegment::of(segment)
        }
    };
    let (count, words) = (Tally { entries, rows }, member.segment.entries().div_ceil(64) as usize);
    let fits = member.can_lose(count) && [0, words].contains(&bitmap.words);
    let own = member.removed.bitmap;
    let bitmap = if *own.part.extent() == bitmap { own } else { Bitmap::new(open(bitmap)?) };
    member.removed = Removed::new(bitmap, count);
    Ok(fits.then_some(member))
}
