//! Which cache slot holds what.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use crate::ring::Ring;
use crate::store::Header;

pub struct Layout {
    pub ring: Ring,
    /// The size of the index when this layout was chosen.
    pub entries: u64,
    prefix_bits: Vec<u32>,
    /// Each table's first slot, then the chunks'.
    first_slots: Vec<usize>,
    chunk_slots: usize,
    /// Enough to stream, and few enough to fill fast.
    chunk_entries: u64,
    /// The first serial of each chunk. Any ascending list from 0 is correct.
    pub chunk_starts: OnceLock<Vec<u64>>,
}

impl Layout {
    pub fn new(header: &Header, budget: usize) -> Self {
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
        Self {
            ring,
            entries,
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

    pub fn slots(&self) -> usize {
        self.chunk_slot(self.chunk_slots)
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunk_entries as usize * 8 * (1 + self.ring.width().words())
    }

    /// Roughly what the whole index takes when cached.
    pub fn full_bytes(&self) -> usize {
        let entry = 12 * self.ring.tables() + 8 * (1 + self.ring.width().words());
        let entries = usize::try_from(self.entries).unwrap_or(usize::MAX);
        entries.saturating_mul(entry).saturating_add(12 * self.slots())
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
        buckets
            .chain(self.chunk_starts.get().map(|starts| self.chunk_slot(chunk_of(starts, serial))))
    }
}

#[inline]
pub fn chunk_of(starts: &[u64], serial: u64) -> usize {
    starts.partition_point(|&start| start <= serial) - 1
}

pub fn serials_of(starts: &[u64], chunk: usize) -> RangeInclusive<u64> {
    starts[chunk]..=starts.get(chunk + 1).map_or(u64::MAX, |next| next - 1)
}
