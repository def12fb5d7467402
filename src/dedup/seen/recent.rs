//! The entries of a stream that wait for their commit, found by their bands as stored ones are.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

const NONE: u32 = u32::MAX;
/// What an entry takes for each of its bands, roughly.
const BAND_BYTES: usize = 40;

pub struct Entry {
    pub id: u64,
    pub fingerprint: Vec<u64>,
    pub data: Vec<u8>,
}

/// The keys are hashes already.
#[derive(Default)]
pub struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = (self.0 ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub type KeyMap<V> = HashMap<u64, V, BuildHasherDefault<Mixer>>;

/// A band's number and its 32 bits.
pub fn band_key(fingerprint: &[u64], band: usize) -> u64 {
    (band as u64) << 32 | fingerprint[band / 2] << (band % 2 * 32) >> 32
}

#[derive(Default)]
pub struct Recent {
    pub entries: Vec<Entry>,
    pub bytes: usize,
    /// Those of an entry, with the one for its digest.
    bands: usize,
    /// The latest entry with each band, and for each band of each entry the one before it.
    latest: KeyMap<u32>,
    earlier: Vec<u32>,
    places: KeyMap<u32>,
}

impl Recent {
    pub fn new(bands: usize) -> Self {
        Self { bands, ..Self::default() }
    }

    pub fn push(&mut self, entry: Entry) {
        let place = self.entries.len() as u32;
        for band in 0..self.bands {
            let earlier = self.latest.insert(band_key(&entry.fingerprint, band), place);
            self.earlier.push(earlier.unwrap_or(NONE));
        }
        self.places.insert(entry.id, place);
        self.bytes += self.bands * BAND_BYTES + 8 * entry.fingerprint.len() + entry.data.len();
        self.entries.push(entry);
    }

    pub fn get(&self, id: u64) -> Option<&Entry> {
        self.places.get(&id).map(|&place| &self.entries[place as usize])
    }

    /// The places of the entries that have this band of the fingerprint.
    pub fn sharing(&self, fingerprint: &[u64], band: usize) -> impl Iterator<Item = usize> {
        let latest = self.latest.get(&band_key(fingerprint, band)).copied();
        let before = move |&place: &u32| {
            Some(self.earlier[place as usize * self.bands + band])
                .filter(|&earlier| earlier != NONE)
        };
        std::iter::successors(latest, before).map(|place| place as usize)
    }
}
