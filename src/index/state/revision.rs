//! What an index holds: its segments, and what the journal has changed since they were listed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::journal::Change;
use super::live_segment::{LiveSegment, live_entries_in, live_rows_in};
use super::lookup;
use super::pending::Pending;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::segment::{Bitmap, Removed, Segment, Tally};
use crate::store::{Extent, Header, JournalMark, Listing, Part, Store, StoredCommit};
use crate::{IdRef, Result};

/// The entries of one commit, or of a write that is under way. Clones are cheap.
#[derive(Clone)]
pub struct Revision {
    pub header: Header,
    /// The largest comes first. A file of an older format has none.
    pub segments: Vec<LiveSegment>,
    pub pending: Arc<Pending>,
    /// The [weight](Change::weight) of all changes in the journal.
    pub journal_weight: usize,
}

/// Where a revision keeps an entry.
#[derive(Clone, Copy)]
pub enum Whereabouts {
    Pending,
    InSegment(Position),
}

/// Reading it from the file.
impl Revision {
    pub fn empty(header: Header) -> Self {
        let pending = Arc::new(Pending::new(&header));
        Self { header, segments: Vec::new(), pending, journal_weight: 0 }
    }

    /// The revision of `stored`, if it differs from this one only by later records in the journal.
    pub fn caught_up(&self, stored: &StoredCommit) -> Result<Option<Self>> {
        let has_same_start = self.header.manifest_digest == stored.header.manifest_digest
            && self.header.journal.epoch == stored.header.journal.epoch;
        if self.header.is_legacy() || !has_same_start {
            return Ok(None);
        }
        let mut revision = Self { header: stored.header.clone(), ..self.clone() };
        revision.replay(stored, self.header.journal)?;
        Ok(Some(revision))
    }

    /// Reads the revision of `stored`. It uses again those segments of an `earlier` one that still lie
    /// in the same places.
    pub fn read(
        stored: &StoredCommit,
        manifest: Vec<Listing>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let mut revision = Self::empty(stored.header.clone());
        if stored.header.is_legacy() {
            return Ok(revision);
        }

        let known: &[LiveSegment] = earlier.map_or(&[], |earlier| &earlier.segments);
        for listing in manifest {
            let Some(live) = open_listed(stored, listing, known)? else {
                return Err(stored.damaged("its manifest is malformed"));
            };
            revision.segments.push(live);
        }
        revision.replay(stored, JournalMark::start(stored.header.journal.epoch))?;
        Ok(revision)
    }

    /// Applies the journal's records from `since` on, which must lead to the header's counts.
    fn replay(&mut self, stored: &StoredCommit, since: JournalMark) -> Result<()> {
        let mut room = BodyBuf::default();
        for record in stored.journal(since)? {
            let mut rest = &record[..];
            while !rest.is_empty() {
                match Change::decode(&mut rest, &stored.header, &mut room) {
                    Some(change) if self.can_take(&change) => self.apply(change),
                    _ => return Err(stored.damaged("its journal is malformed")),
                }
            }
        }
        if self.entries() != self.header.entries || self.fingerprints() != self.header.fingerprints
        {
            return Err(stored.damaged("its metadata counts different entries"));
        }
        Ok(())
    }

    /// Whether a change from the file stays within the segments.
    fn can_take(&self, change: &Change) -> bool {
        let Change::Remove { segment, entries, removed_in_all } = change else { return true };
        let Some(live) = self.segments.get(*segment as usize) else { return false };
        !entries.is_empty()
            && entries.end <= live.segment.entries()
            && live.can_lose(*removed_in_all)
    }
}

/// What it holds.
impl Revision {
    pub fn entries(&self) -> u64 {
        live_entries_in(&self.segments) + self.pending.len() as u64
    }

    pub fn fingerprints(&self) -> u64 {
        live_rows_in(&self.segments) + self.pending.rows() as u64
    }

    /// Where an id is, if it is present.
    pub fn whereabouts(&self, id: IdRef) -> Result<Option<Whereabouts>> {
        self.read_item(id, Detail::FirstFingerprint, &mut BodyBuf::default())
    }

    /// Copies so much of an id's item and says where it is, if it is present.
    pub fn read_item(
        &self,
        id: IdRef,
        detail: Detail,
        body: &mut BodyBuf,
    ) -> Result<Option<Whereabouts>> {
        if let Some(slot) = self.pending.find(id) {
            self.pending.copy(slot, detail, body);
            return Ok(Some(Whereabouts::Pending));
        }
        let position = lookup::read(&self.segments, id, detail, body)?;
        Ok(position.map(Whereabouts::InSegment))
    }

    /// Shows `visit` the fewest changes that the journal needs.
    pub fn for_each_change(&self, mut visit: impl FnMut(Change)) {
        for (segment, live) in (0..).zip(&self.segments) {
            for entries in live.removed.spans() {
                visit(Change::Remove { segment, entries, removed_in_all: live.removed.count });
            }
        }
        let mut room = BodyBuf::default();
        for slot in self.pending.slots() {
            visit(Change::Put(self.pending.id(slot), self.pending.read(slot, &mut room)));
        }
    }
}

/// Changing it.
impl Revision {
    pub fn apply(&mut self, change: Change) {
        self.journal_weight += change.weight(self.header.width);
        match change {
            Change::Put(id, body) => Arc::make_mut(&mut self.pending).put(id, body),
            Change::Forget(id) => Arc::make_mut(&mut self.pending).forget(id),
            Change::Remove { segment, entries, removed_in_all } => {
                self.segments[segment as usize].removed.add(entries, removed_in_all);
            }
        }
    }

    /// Takes all pending entries out, for a segment to be made of them.
    pub fn take_pending(&mut self) -> Arc<Pending> {
        std::mem::replace(&mut self.pending, Arc::new(Pending::new(&self.header)))
    }

    /// Brings the header's counts up to date.
    pub fn recount(&mut self) {
        self.header.entries = self.entries();
        self.header.fingerprints = self.fingerprints();
    }

    /// Commits a new manifest, and a new journal.
    pub fn publish(&mut self, store: &Store) -> Result<()> {
        self.segments.sort_by_key(|live| Reverse(live.live_rows()));

        let width = self.header.width;
        let mut record = Vec::new();
        let mut weight = 0;
        self.for_each_change(|change| {
            weight += change.weight(width);
            change.encode(width, &mut record);
        });
        self.journal_weight = weight;
        self.recount();

        let listings = Vec::from_iter(self.segments.iter().map(LiveSegment::listing));
        store.publish(&mut self.header, &listings, &record)
    }
}

/// The inverse of [`LiveSegment::listing`]. Returns `None` if the listing is malformed.
fn open_listed(
    stored: &StoredCommit,
    mut listing: Listing,
    known: &[LiveSegment],
) -> Result<Option<LiveSegment>> {
    let file_bytes = stored.file_bytes()?;
    let open = |extent: Extent| stored.open(extent, file_bytes);
    let Some((count, bitmap_extent)) = split_off_removed(&mut listing) else { return Ok(None) };

    let mut live = match known.iter().find(|live| is_listed_as(&live.segment, &listing)) {
        Some(live) => live.clone(),
        None => {
            let parts = listing.parts.into_iter().map(open).collect::<Result<_>>()?;
            let opened = Listing { numbers: listing.numbers, parts };
            let Some(segment) = Segment::new(&stored.header, opened) else { return Ok(None) };
            LiveSegment::of(segment)
        }
    };

    // The bitmap is empty, or has a bit for each entry.
    let full_words = live.segment.entries().div_ceil(64) as usize;
    let fits = live.can_lose(count) && [0, full_words].contains(&bitmap_extent.words);
    let bitmap = if *live.removed.bitmap.part.extent() == bitmap_extent {
        live.removed.bitmap
    } else {
        Bitmap::new(open(bitmap_extent)?)
    };
    live.removed = Removed::new(bitmap, count);
    Ok(fits.then_some(live))
}

/// Takes the counts and the bitmap of the removed entries off the end of a listing.
fn split_off_removed(listing: &mut Listing) -> Option<(Tally, Extent)> {
    let rows = u32::try_from(listing.numbers.pop()?).ok()?;
    let entries = u32::try_from(listing.numbers.pop()?).ok()?;
    Some((Tally { entries, rows }, listing.parts.pop()?))
}

fn is_listed_as(segment: &Segment, listing: &Listing) -> bool {
    let Listing { numbers, parts } = segment.listing();
    numbers == listing.numbers && parts.into_iter().map(Part::extent).eq(&listing.parts)
}
