//! Which cache slot holds what.

use std::ops::{Range, RangeInclusive};
use std::sync::{Mutex, OnceLock};

use crate::IdKind;
use crate::fingerprint::ring::Ring;
use crate::store::Header;

/// The consecutive serials whose text ids are cached as one item.
pub const NAME_GROUP: u64 = 16;

/// What an item holds.
#[derive(Clone, Copy)]
pub enum Kind {
    Bucket,
    Chunk,
    Names,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Bucket, Self::Chunk, Self::Names];
}

pub struct Layout {
    pub ring: Ring,
    /// The size of the index when this layout was chosen.
    pub entries: u64,
    /// What building one large bucket may take.
    pub large_bucket_bytes: usize,
    /// Held meanwhile, so that no two threads spend that at once.
    pub large_bucket_turn: Mutex<()>,
    /// By [`Kind`], roughly what the whole index takes when cached.
    bytes: [usize; 3],
    /// The highest serial then.
    last_serial: u64,
    prefix_bits: Vec<u32>,
    /// Each table's first slot, then the chunks'.
    first_slots: Vec<usize>,
    chunk_slots: usize,
    /// A power of two, or 0 for number ids. Groups that are so many apart share a slot.
    name_slots: usize,
    /// Enough to stream, and few enough to fill fast.
    chunk_entries: u64,
    /// The first serial of each chunk. Any ascending list from 0 is correct.
    pub chunk_starts: OnceLock<Vec<u64>>,
}

impl Layout {
    pub fn new(header: &Header, name_bytes: usize, budget: usize) -> Self {
        let ring = header.ring();
        // About 16 entries a bucket; a whole block if the index is large enough for that.
        let wanted = (header.entries / 12).max(1).ilog2();
        let affordable = ((budget / 4).max(8 << 20) / 8 / ring.tables().max(1)).ilog2();
        let prefix_bits: Vec<u32> = (0..ring.tables())
            .map(|table| wanted.min(affordable).clamp(8, ring.block_bits(table)))
            .collect();
        let mut first_slots = vec![0];
        for (table, bits) in prefix_bits.iter().enumerate() {
            first_slots.push(first_slots[table] + (1 << bits));
        }
        let chunk_entries = (8192 / header.width.words() as u64).clamp(256, 2048);
        let chunks = (header.entries / chunk_entries).min(1 << 20) as usize + 1;
        let (entries, chunk_starts) = (header.entries, OnceLock::new());
        let groups = (entries / NAME_GROUP * 3 / 2).min(budget as u64 / 256).max(64) as usize;
        let is_named = header.ids == IdKind::Text;

        let last_serial =
            if is_named { header.next_serial } else { header.highest_id.unwrap_or(0) };
        let serial_bits = u64::BITS - last_serial.leading_zeros();
        let posting_bytes = |bits: &u32| match 32 - bits + serial_bits {
            rest_bits @ ..=64 => 4 + rest_bits.div_ceil(8) as usize,
            _ => 20,
        };
        let for_all =
            |bytes: usize| usize::try_from(entries).unwrap_or(usize::MAX).saturating_mul(bytes);
        let bucket_bytes = for_all(prefix_bits.iter().map(posting_bytes).sum());
        let bytes = [
            bucket_bytes.saturating_add(24 * first_slots[ring.tables()]),
            for_all(8 * (header.width.words() + usize::from(last_serial > entries))),
            for_all(if is_named { 6 + name_bytes } else { 0 }),
        ];
        Self {
            ring,
            entries,
            large_bucket_bytes: budget / 8,
            large_bucket_turn: Mutex::new(()),
            bytes,
            last_serial,
            name_slots: if is_named { groups.next_power_of_two() } else { 0 },
            prefix_bits,
            first_slots,
            chunk_slots: 2 * chunks,
            chunk_entries,
            chunk_starts,
        }
    }

    #[inline]
    pub fn prefix_bits(&self, table: usize) -> u32 {
        self.prefix_bits[table]
    }

    #[inline]
    pub fn bucket_slot(&self, table: usize, prefix: u32) -> usize {
        self.first_slots[table] + prefix as usize
    }

    #[inline]
    pub fn chunk_slot(&self, chunk: usize) -> usize {
        self.first_slots[self.ring.tables()] + chunk
    }

    #[inline]
    pub fn name_slot(&self, group: u64) -> usize {
        self.chunk_slot(self.chunk_slots) + (group as usize & (self.name_slots - 1))
    }

    pub fn slots(&self) -> usize {
        self.chunk_slot(self.chunk_slots) + self.name_slots
    }

    /// Slots that are all in use when the whole index is cached.
    pub fn filled_slots(&self, kind: Kind) -> Range<usize> {
        let (first, count) = match kind {
            Kind::Bucket => (0, self.chunk_slot(0)),
            Kind::Chunk => (
                self.chunk_slot(0),
                self.chunk_starts.get().map_or(0, |starts| chunk_of(starts, self.last_serial) + 1),
            ),
            Kind::Names => (
                self.chunk_slot(self.chunk_slots),
                self.name_slots.min((self.entries / NAME_GROUP) as usize),
            ),
        };
        first..first + count
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunk_entries as usize * 8 * (1 + self.ring.width().words())
    }

    pub fn bytes(&self, kind: Kind) -> usize {
        self.bytes[kind as usize]
    }

    pub fn full_bytes(&self) -> usize {
        self.bytes.into_iter().fold(0, usize::saturating_add)
    }

    /// Spreads half of the chunks evenly over the runs that start at `fences`, and keeps the other
    /// half for serials appended later.
    pub fn choose_chunk_starts(&self, fences: &[u64]) -> Vec<u64> {
        let half = self.chunk_slots / 2;
        let mut starts = vec![0];
        starts.extend(fences.iter().step_by(fences.len().div_ceil(half).max(1)));
        let last = fences.last().copied().unwrap_or(0);
        starts
            .extend((1..half as u64).map(|chunk| last.saturating_add(chunk * self.chunk_entries)));
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    pub fn slots_holding(&self, serial: u64, fingerprint: &[u64]) -> impl Iterator<Item = usize> {
        let buckets = (0..self.ring.tables()).map(|table| {
            let prefix = self.ring.key(fingerprint, table) >> (64 - self.prefix_bits[table]);
            self.bucket_slot(table, prefix as u32)
        });
        let chunk = self.chunk_starts.get().map(|starts| self.chunk_slot(chunk_of(starts, serial)));
        buckets
            .chain(chunk)
            .chain((self.name_slots > 0).then(|| self.name_slot(serial / NAME_GROUP)))
    }
}

#[inline]
pub fn chunk_of(starts: &[u64], serial: u64) -> usize {
    starts.partition_point(|&start| start <= serial) - 1
}

pub fn serials_of(starts: &[u64], chunk: usize) -> RangeInclusive<u64> {
    starts[chunk]..=starts.get(chunk + 1).map_or(u64::MAX, |next| next - 1)
}
