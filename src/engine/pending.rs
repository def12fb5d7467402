//! Entries that are in no segment yet: those of the journal, and those of an open write.

use std::collections::HashMap;
use std::sync::Arc;

use super::member::Member;
use crate::kernel::{Near, PanelBuf};
use crate::segment::Builder;
use crate::{IdRef, Kernel, Result, Width};

/// What an entry takes in the map and the list, besides its fingerprint and the text of its id.
const ENTRY_BYTES: usize = 128;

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

    fn id(&self) -> IdRef<'_> {
        match self {
            Self::Number(number) => IdRef::Number(*number),
            Self::Text(text) => IdRef::Text(text),
        }
    }
}

#[derive(Clone)]
pub struct Pending {
    places: HashMap<Key, usize>,
    keys: Vec<Key>,
    fingerprints: PanelBuf,
    width: Width,
    pub bytes: usize,
}

impl Pending {
    pub fn new(width: Width) -> Self {
        let (places, keys) = Default::default();
        Self { places, keys, fingerprints: PanelBuf::new(width.words()), width, bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn id(&self, place: usize) -> IdRef<'_> {
        self.keys[place].id()
    }

    pub fn read(&self, place: usize, fingerprint: &mut [u64]) {
        self.fingerprints.panel().read(place, fingerprint);
    }

    pub fn find(&self, id: IdRef) -> Option<usize> {
        if self.keys.is_empty() { None } else { self.places.get(&Key::new(id)).copied() }
    }

    fn bytes_of(&self, id: IdRef) -> usize {
        ENTRY_BYTES + 2 * self.width.bytes() + id.text_bytes()
    }

    pub fn put(&mut self, id: IdRef, fingerprint: &[u64]) {
        let key = Key::new(id);
        self.forget(id);
        self.places.insert(key.clone(), self.keys.len());
        self.keys.push(key);
        self.fingerprints.push(fingerprint);
        self.bytes += self.bytes_of(id);
    }

    pub fn forget(&mut self, id: IdRef) {
        let Some(place) = self.places.remove(&Key::new(id)) else { return };
        self.bytes -= self.bytes_of(id);
        self.keys.swap_remove(place);
        self.fingerprints.swap_remove(place);
        if let Some(moved) = self.keys.get(place) {
            self.places.insert(moved.clone(), place);
        }
    }

    /// The places of the entries within `radius`.
    pub fn near(&self, query: &[u64], radius: u32) -> Vec<Near> {
        let mut near = Vec::new();
        Kernel::default().scan(self.fingerprints.panel(), query, radius, &mut near);
        near
    }

    pub fn build(&self, mut builder: Builder) -> Result<Vec<Member>> {
        let mut order = Vec::from_iter((0..self.len()).map(|place| (self.id(place), place)));
        order.sort_unstable();
        let fingerprint = &mut vec![0; self.width.words()];
        for (id, place) in order {
            self.read(place, fingerprint);
            builder.push(id, fingerprint)?;
        }
        Member::built_by(builder)
    }
}
