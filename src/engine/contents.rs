//! What an index holds: its segments, and what the journal has changed since they were listed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::ids;
use super::journal::Change;
use super::member::{Member, live_in};
use super::pending::Pending;
use crate::search::split_position;
use crate::segment::{Removed, Segment};
use crate::store::{Extent, Header, JournalMark, Listing, Part, Store, View};
use crate::{IdRef, Result};

/// Clones are cheap.
#[derive(Clone)]
pub struct Contents {
    pub header: Header,
    /// The largest first. An older file has none.
    pub members: Vec<Member>,
    pub pending: Arc<Pending>,
    /// That of all changes in the journal.
    pub journal_weight: usize,
}

impl Contents {
    pub fn empty(header: Header) -> Self {
        let pending = Arc::new(Pending::new(header.width));
        Self { header, members: Vec::new(), pending, journal_weight: 0 }
    }

    /// The contents of `view`, if they differ from these only by later records in the journal.
    pub fn caught_up(&self, view: &View) -> Result<Option<Self>> {
        let (own, new) = (&self.header, &view.header);
        let origin = |header: &Header| (header.manifest_digest, header.journal.epoch);
        if own.is_legacy() || origin(own) != origin(new) {
            return Ok(None);
        }
        Self { header: new.clone(), ..self.clone() }.replayed(view, own.journal).map(Some)
    }

    /// Uses again those of the `known` members that lie in the same places.
    pub fn read(view: &View, manifest: Vec<Listing>, known: Option<&Self>) -> Result<Self> {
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

    fn replayed(mut self, view: &View, since: JournalMark) -> Result<Self> {
        let fingerprint = &mut vec![0; self.header.width.words()];
        for record in view.journal(since)? {
            let mut rest = &record[..];
            while !rest.is_empty() {
                let change = Change::decode(&mut rest, self.header.ids, fingerprint);
                let change = change.filter(|change| self.can_take(change));
                self.apply(change.ok_or_else(|| view.damaged("its journal is malformed"))?);
            }
        }
        match self.entries() == self.header.entries {
            true => Ok(self),
            false => Err(view.damaged("its metadata counts different entries")),
        }
    }

    fn can_take(&self, change: &Change) -> bool {
        let Change::Remove { member, rows, count } = change else { return true };
        let member = self.members.get(*member as usize);
        !rows.is_empty() && member.is_some_and(|own| rows.end.max(*count) <= own.segment.rows())
    }

    pub fn apply(&mut self, change: Change) {
        self.journal_weight += change.weight();
        match change {
            Change::Put(id, fingerprint) => Arc::make_mut(&mut self.pending).put(id, fingerprint),
            Change::Forget(id) => Arc::make_mut(&mut self.pending).forget(id),
            Change::Remove { member, rows, count } => {
                self.members[member as usize].removed.add(rows, count)
            }
        }
    }

    /// Copies the id's fingerprint if it is present. Returns its member and row, unless it is pending.
    pub fn find(&self, id: IdRef, fingerprint: &mut [u64]) -> Result<Option<Option<(usize, u32)>>> {
        let Self { members, pending, .. } = self;
        match pending.find(id) {
            Some(place) => pending.read(place, fingerprint),
            None => return Ok(ids::find(members, id, fingerprint)?.map(split_position).map(Some)),
        }
        Ok(Some(None))
    }

    pub fn entries(&self) -> u64 {
        live_in(&self.members) + self.pending.len() as u64
    }

    /// Shows `visit` the fewest changes that the journal needs.
    pub fn for_each_change(&self, mut visit: impl FnMut(Change)) {
        for (member, Member { removed, .. }) in (0..).zip(&self.members) {
            let count = removed.count;
            removed.spans().for_each(|rows| visit(Change::Remove { member, rows, count }));
        }
        let fingerprint = &mut vec![0; self.header.width.words()];
        for place in 0..self.pending.len() {
            self.pending.read(place, fingerprint);
            visit(Change::Put(self.pending.id(place), fingerprint));
        }
    }

    /// Commits a new manifest, and a new journal.
    pub fn publish(&mut self, store: &Store) -> Result<()> {
        self.members.sort_by_key(|member| Reverse(member.live()));
        let (mut record, mut weight) = (Vec::new(), 0);
        self.for_each_change(|change| {
            weight += change.weight();
            change.encode(&mut record);
        });
        (self.journal_weight, self.header.entries) = (weight, self.entries());
        let listings = Vec::from_iter(self.members.iter().map(Member::listing));
        store.publish(&mut self.header, &listings, &record)
    }
}

/// `None` if the listing is malformed.
fn open_member(view: &View, mut listing: Listing, known: &[Member]) -> Result<Option<Member>> {
    let (last, file_bytes) = (listing.numbers.pop().zip(listing.parts.pop()), view.file_bytes()?);
    let Some((count, bitmap)) = last else { return Ok(None) };
    let is_same = |member: &&Member| {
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
            Member::of(segment)
        }
    };
    let (rows, own) = (member.segment.rows(), member.removed.bitmap);
    let fits = count <= rows.into() && [0, rows.div_ceil(64) as usize].contains(&bitmap.words);
    let bitmap = if *own.extent() == bitmap { own } else { Arc::new(open(bitmap)?) };
    member.removed = Removed::new(bitmap, count as u32);
    Ok(fits.then_some(member))
}
