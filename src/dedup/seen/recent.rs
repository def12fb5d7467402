//! The entries of a stream that wait for their commit, found by their bands as stored ones are.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Ends a chain of entries.
const NONE: u32 = u32::MAX;
/// What an entry takes for each of its bands, roughly.
const BAND_BYTES: usize = 40;

/// A document or an alias, as the next commit will store it.
pub struct RecentEntry {
    pub id: u64,
    pub fingerprint: Vec<u64>,
    pub data: Vec<u8>,
}

/// A cheap hasher, for keys that are hashes already.
#[derive(Default)]
pub struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_u64(byte.into());
        }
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

/// The entries since the last commit. Those with an equal band form a chain, from the latest back.
#[derive(Default)]
pub struct Recent {
    pub entries: Vec<RecentEntry>,
    /// The memory that they take, roughly.
    pub bytes: usize,
    /// How many bands an entry has, with the one for its digest.
    bands: usize,
    /// By [`band_key`], the index of the latest entry with that band.
    latest: KeyMap<u32>,
    /// For each band of each entry, the index of the one before it with that band.
    earlier: Vec<u32>,
    /// The index of each id.
    by_id: KeyMap<u32>,
}

impl Recent {
    pub fn new(bands: usize) -> Self {
        Self { bands, ..Self::default() }
    }

    pub fn push(&mut self, entry: RecentEntry) {
        let index = self.entries.len() as u32;
        for band in 0..self.bands {
            let earlier = self.latest.insert(band_key(&entry.fingerprint, band), index);
            self.earlier.push(earlier.unwrap_or(NONE));
        }
        self.by_id.insert(entry.id, index);
        self.bytes += self.bands * BAND_BYTES + 8 * entry.fingerprint.len() + entry.data.len();
        self.entries.push(entry);
    }

    pub fn get(&self, id: u64) -> Option<&RecentEntry> {
        self.by_id.get(&id).map(|&index| &self.entries[index as usize])
    }

    /// The indexes of the entries that have this band of the fingerprint, the latest first.
    pub fn sharing(&self, fingerprint: &[u64], band: usize) -> impl Iterator<Item = usize> {
        let latest = self.latest.get(&band_key(fingerprint, band)).copied();
        let before = move |&index: &u32| {
            let earlier = self.earlier[index as usize * self.bands + band];
            (earlier != NONE).then_some(earlier)
        };
        std::iter::successors(latest, before).map(|index| index as usize)
    }
}
