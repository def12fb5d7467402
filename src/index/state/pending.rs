//! Entries that are in no segment yet: those of the journal, and those of an open write.

use std::collections::HashMap;
use std::sync::Arc;

use super::live_segment::LiveSegment;
use crate::item::{Body, BodyBuf, Detail};
use crate::kernel::PanelBuf;
use crate::patch::Patch;
use crate::segment::Builder;
use crate::store::Header;
use crate::{IdRef, Kernel, Result};

/// What an entry takes in the map and the lists, besides its body and the text of its id.
const ENTRY_BYTES: usize = 160;
/// Forgotten rows are cleared away once they outnumber the others by so many.
const SPARE_ROWS: usize = 64;

/// An id that is cheap to clone, since each write clones them all.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SharedId {
    Number(u64),
    Text(Arc<str>),
}

impl SharedId {
    fn new(id: IdRef) -> Self {
        match id {
            IdRef::Number(number) => Self::Number(number),
            IdRef::Text(text) => Self::Text(text.into()),
        }
    }
}

#[derive(Clone)]
struct PendingEntry {
    id: SharedId,
    /// Its rows are a chain, since more may be added when other entries have come.
    first_row: u32,
    last_row: u32,
    /// This is 0 once it is forgotten.
    row_count: u32,
    data: Option<Arc<[u8]>>,
}

impl PendingEntry {
    fn is_forgotten(&self) -> bool {
        self.row_count == 0
    }
}

/// A pending row that lies near a query.
pub struct PendingHit {
    pub slot: u32,
    pub distance: u32,
}

/// The entries in the order in which they came. An entry's *slot* is its number in that order.
#[derive(Clone)]
pub struct Pending {
    /// The slot of each entry that is not forgotten.
    slot_of: HashMap<SharedId, u32>,
    entries: Vec<PendingEntry>,
    /// Those of each slot in turn.
    attributes: Vec<i64>,
    fingerprints: PanelBuf,
    /// The slot of each row.
    slot_of_row: Vec<u32>,
    /// For each row but its entry's last, the next one of that entry.
    next_row: Vec<u32>,
    words_per_fingerprint: usize,
    attributes_per_entry: usize,
    live_rows: usize,
    bytes: usize,
}

impl Pending {
    pub fn new(header: &Header) -> Self {
        Self::empty(header.width.words(), header.shape.attributes.len())
    }

    fn empty(words_per_fingerprint: usize, attributes_per_entry: usize) -> Self {
        Self {
            slot_of: HashMap::new(),
            entries: Vec::new(),
            attributes: Vec::new(),
            fingerprints: PanelBuf::new(words_per_fingerprint),
            slot_of_row: Vec::new(),
            next_row: Vec::new(),
            words_per_fingerprint,
            attributes_per_entry,
            live_rows: 0,
            bytes: 0,
        }
    }

    /// The number of entries that are not forgotten.
    pub fn len(&self) -> usize {
        self.slot_of.len()
    }

    /// The number of their fingerprints.
    pub fn rows(&self) -> usize {
        self.live_rows
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The slots of the entries that are not forgotten, in order.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.entries).filter(|(_, entry)| !entry.is_forgotten()).map(|(slot, _)| slot)
    }

    /// The slot of an id, if it is present.
    #[inline(always)]
    pub fn find(&self, id: IdRef) -> Option<u32> {
        // Making a shared id of a text allocates.
        if self.slot_of.is_empty() {
            return None;
        }
        self.slot_of.get(&SharedId::new(id)).copied()
    }

    pub fn id(&self, slot: u32) -> IdRef<'_> {
        match &self.entries[slot as usize].id {
            SharedId::Number(number) => IdRef::Number(*number),
            SharedId::Text(text) => IdRef::Text(text),
        }
    }

    pub fn attributes(&self, slot: u32) -> &[i64] {
        let count = self.attributes_per_entry;
        &self.attributes[slot as usize * count..][..count]
    }

    /// The number of an entry's fingerprints.
    pub fn rows_of(&self, slot: u32) -> usize {
        self.entries[slot as usize].row_count as usize
    }

    pub fn data(&self, slot: u32) -> &[u8] {
        self.entries[slot as usize].data.as_deref().unwrap_or_default()
    }

    /// The body of an entry. Its fingerprints are copied to `room`.
    pub fn read<'a>(&'a self, slot: u32, room: &'a mut BodyBuf) -> Body<'a> {
        self.copy(slot, Detail::Fingerprints, room);
        Body { words: &room.words, attributes: self.attributes(slot), data: self.data(slot) }
    }

    /// Copies so much of an entry.
    pub fn copy(&self, slot: u32, detail: Detail, body: &mut BodyBuf) {
        let words = self.words_per_fingerprint;
        let fingerprints = if detail == Detail::FirstFingerprint { 1 } else { self.rows_of(slot) };
        body.words.resize(fingerprints * words, 0);
        let mut row = self.entries[slot as usize].first_row as usize;
        for fingerprint in body.words.chunks_exact_mut(words) {
            self.fingerprints.panel().read(row, fingerprint);
            row = self.next_row[row] as usize;
        }

        body.attributes.clear();
        body.data.clear();
        if detail == Detail::All {
            body.attributes.extend_from_slice(self.attributes(slot));
            body.data.extend_from_slice(self.data(slot));
        }
    }

    /// Adds an entry in a new slot, and forgets any earlier one of its id.
    pub fn put(&mut self, id: IdRef, body: Body) {
        self.forget(id);
        let slot = self.entries.len() as u32;

        self.attributes.extend(body.attributes);
        self.bytes += ENTRY_BYTES + 2 * body.bytes() + id.text_bytes();

        let id = SharedId::new(id);
        let first_row = self.slot_of_row.len() as u32;
        let data = shared(body.data);
        self.slot_of.insert(id.clone(), slot);
        self.entries.push(PendingEntry { id, first_row, last_row: first_row, row_count: 0, data });
        self.add_rows(slot, body.words);
    }

    /// Changes an entry where it is. It keeps its fingerprints, and gets those of `patch` too.
    pub fn amend(&mut self, slot: u32, patch: Patch) {
        let count = self.attributes_per_entry;
        patch.set_attributes(&mut self.attributes[slot as usize * count..][..count]);
        if let Some(data) = patch.data {
            let entry = &mut self.entries[slot as usize];
            let former_bytes = entry.data.as_deref().map_or(0, <[u8]>::len);
            entry.data = shared(data);
            self.bytes = self.bytes + 2 * data.len() - 2 * former_bytes;
        }
        self.bytes += 2 * size_of_val(patch.words);
        self.add_rows(slot, patch.words);
    }

    fn add_rows(&mut self, slot: u32, words: &[u64]) {
        let entry = &mut self.entries[slot as usize];
        for fingerprint in words.chunks_exact(self.words_per_fingerprint) {
            let row = self.slot_of_row.len() as u32;
            self.fingerprints.push(fingerprint);
            self.slot_of_row.push(slot);
            self.next_row.push(row);
            self.next_row[entry.last_row as usize] = row;
            entry.last_row = row;
            entry.row_count += 1;
            self.live_rows += 1;
        }
    }

    /// Removes an id if it is present. That may give the other entries new slots.
    pub fn forget(&mut self, id: IdRef) {
        let Some(slot) = self.slot_of.remove(&SharedId::new(id)) else { return };
        let entry = &mut self.entries[slot as usize];
        self.live_rows -= entry.row_count as usize;
        entry.row_count = 0;
        entry.data = None;
        if self.slot_of_row.len() > 2 * self.live_rows + SPARE_ROWS {
            self.clear_forgotten();
        }
    }

    fn clear_forgotten(&mut self) {
        let empty = Self::empty(self.words_per_fingerprint, self.attributes_per_entry);
        let old = std::mem::replace(self, empty);
        let mut room = BodyBuf::default();
        for slot in old.slots() {
            self.put(old.id(slot), old.read(slot, &mut room));
        }
    }

    /// The rows within `radius`. Those of one entry follow each other.
    pub fn near(&self, query: &[u64], radius: u32) -> impl Iterator<Item = PendingHit> + use<'_> {
        let mut rows = Vec::new();
        Kernel::default().scan(self.fingerprints.panel(), query, radius, &mut rows);
        rows.sort_by_key(|row| self.slot_of_row[row.index as usize]);
        rows.into_iter()
            .map(|row| PendingHit {
                slot: self.slot_of_row[row.index as usize],
                distance: row.distance,
            })
            .filter(|hit| !self.entries[hit.slot as usize].is_forgotten())
    }

    /// Makes segments of the entries.
    pub fn build(&self, mut builder: Builder) -> Result<Vec<LiveSegment>> {
        let mut by_id = Vec::from_iter(self.slots().map(|slot| (self.id(slot), slot)));
        by_id.sort_unstable();
        let mut room = BodyBuf::default();
        for (id, slot) in by_id {
            builder.push(id, self.read(slot, &mut room))?;
        }
        LiveSegment::built_by(builder)
    }
}

/// Empty data takes no allocation.
fn shared(data: &[u8]) -> Option<Arc<[u8]>> {
    (!data.is_empty()).then(|| data.into())
}
