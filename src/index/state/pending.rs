//! Entries that are in no segment yet: those of the journal, and those of an open write.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::live_segment::LiveSegment;
use crate::item::{Body, BodyBuf};
use crate::kernel::{Near, PanelBuf};
use crate::segment::Builder;
use crate::store::Header;
use crate::{IdRef, Kernel, Result};

/// What an entry takes in the map and the lists, besides its body and the text of its id.
const ENTRY_BYTES: usize = 160;

/// An id that is cheap to clone, as all are for each write.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Number(u64),
    Text(Arc<str>),
}

impl Key {
    fn new(id: IdRef) -> Self {
        match id {
            IdRef::Number(number) => Self::Number(number),
            IdRef::Text(text) => Self::Text(text.into()),
        }
    }
}

#[derive(Clone)]
struct Slot {
    key: Key,
    /// Empty once it is forgotten.
    rows: Range<u32>,
    data: Option<Arc<[u8]>>,
}

/// An entry's *place* is its position among the slots.
#[derive(Clone)]
pub struct Pending {
    places: HashMap<Key, u32>,
    slots: Vec<Slot>,
    attributes: Vec<i64>,
    fingerprints: PanelBuf,
    /// The place of each fingerprint.
    owners: Vec<u32>,
    /// The words of a fingerprint, and the attributes of an entry.
    sizes: (usize, usize),
    /// Those that are not forgotten.
    pub rows: usize,
    pub bytes: usize,
}

impl Pending {
    pub fn new(header: &Header) -> Self {
        Self::with_sizes((header.width.words(), header.shape.attributes.len()))
    }

    fn with_sizes(sizes: (usize, usize)) -> Self {
        let (places, slots, attributes, owners) = Default::default();
        let fingerprints = PanelBuf::new(sizes.0);
        Self { places, slots, attributes, fingerprints, owners, sizes, rows: 0, bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// In the order in which they came.
    pub fn places(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.slots).filter(|(_, slot)| !slot.rows.is_empty()).map(|(place, _)| place)
    }

    pub fn id(&self, place: u32) -> IdRef<'_> {
        match &self.slots[place as usize].key {
            Key::Number(number) => IdRef::Number(*number),
            Key::Text(text) => IdRef::Text(text),
        }
    }

    pub fn attributes(&self, place: u32) -> &[i64] {
        &self.attributes[place as usize * self.sizes.1..][..self.sizes.1]
    }

    /// `room` takes the fingerprints.
    pub fn read<'a>(&'a self, place: u32, room: &'a mut BodyBuf) -> Body<'a> {
        let Slot { rows, data, .. } = &self.slots[place as usize];
        room.words.resize(rows.len() * self.sizes.0, 0);
        for (row, fingerprint) in rows.clone().zip(room.words.chunks_exact_mut(self.sizes.0)) {
            self.read_row(row, fingerprint);
        }
        Body {
            words: &room.words,
            attributes: self.attributes(place),
            data: data.as_deref().unwrap_or_default(),
        }
    }

    pub fn read_row(&self, row: u32, fingerprint: &mut [u64]) {
        self.fingerprints.panel().read(row as usize, fingerprint);
    }

    #[inline(always)]
    pub fn find(&self, id: IdRef) -> Option<u32> {
        if self.places.is_empty() { None } else { self.places.get(&Key::new(id)).copied() }
    }

    pub fn put(&mut self, id: IdRef, body: Body) {
        self.forget(id);
        let (key, place, first) = (Key::new(id), self.slots.len() as u32, self.owners.len() as u32);
        for fingerprint in body.words.chunks_exact(self.sizes.0) {
            self.fingerprints.push(fingerprint);
            self.owners.push(place);
        }
        let (rows, data) =
            (first..self.owners.len() as u32, (!body.data.is_empty()).then(|| body.data.into()));
        self.attributes.extend(body.attributes);
        self.rows += rows.len();
        self.bytes += ENTRY_BYTES + 2 * body.bytes() + id.text_bytes();
        self.places.insert(key.clone(), place);
        self.slots.push(Slot { key, rows, data });
    }

    /// It may give the others new places.
    pub fn forget(&mut self, id: IdRef) {
        let Some(place) = self.places.remove(&Key::new(id)) else { return };
        let slot = &mut self.slots[place as usize];
        self.rows -= std::mem::take(&mut slot.rows).len();
        slot.data = None;
        if self.owners.len() > 2 * self.rows + 64 {
            let (old, room) =
                (std::mem::replace(self, Self::with_sizes(self.sizes)), &mut BodyBuf::default());
            old.places().for_each(|place| self.put(old.id(place), old.read(place, room)));
        }
    }

    /// The rows within `radius` in their order, each with its place.
    pub fn near(&self, query: &[u64], radius: u32) -> impl Iterator<Item = (Near, u32)> + use<'_> {
        let mut near = Vec::new();
        Kernel::default().scan(self.fingerprints.panel(), query, radius, &mut near);
        let placed = near.into_iter().map(|near| (near, self.owners[near.index as usize]));
        placed.filter(|&(_, place)| !self.slots[place as usize].rows.is_empty())
    }

    pub fn build(&self, mut builder: Builder) -> Result<Vec<LiveSegment>> {
        let mut order = Vec::from_iter(self.places().map(|place| (self.id(place), place)));
        order.sort_unstable();
        let room = &mut BodyBuf::default();
        order.into_iter().try_for_each(|(id, place)| builder.push(id, self.read(place, room)))?;
        LiveSegment::built_by(builder)
    }
}
