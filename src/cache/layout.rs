//! Which cache slot holds what.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use crate::fingerprint::Words;
use crate::rotation::Ring;
use crate::store::Header;

/// Entries in one block of the entries table: long enough to stream, short enough to fill fast.
pub const BLOCK_ENTRIES: u64 = 2048;

pub struct Layout {
    pub ring: Ring,
    /// The size of the index when this layout was chosen.
    pub entries: u64,
    prefix_bits: Vec<u32>,
    /// Each rotation's first slot, then the entries table's.
    first_slots: Vec<usize>,
    block_slots: usize,
    /// The first row of each block of the entries table. Any ascending list from 0 is correct.
    pub block_starts: OnceLock<Vec<u64>>,
}

impl Layout {
    pub fn new(header: &Header, budget: usize) -> Self {
        let ring = header.ring();
        // About 16 entries a bucket; a whole block if the index is large enough for that.
        let wanted = (header.entries / 12).max(1).ilog2();
        let affordable = ((budget / 4).max(8 << 20) / 8 / ring.tables()).ilog2();
        let prefix_bits: Vec<u32> = (0..ring.tables())
            .map(|table| wanted.min(affordable).clamp(8, ring.block_width(table)))
            .collect();
        let mut first_slots = vec![0];
        for (table, bits) in prefix_bits.iter().enumerate() {
            first_slots.push(first_slots[table] + (1 << bits));
        }
        let blocks = (header.entries / BLOCK_ENTRIES).min(1 << 20) as usize + 1;
        let (entries, block_starts) = (header.entries, OnceLock::new());
        Self { ring, entries, prefix_bits, first_slots, block_slots: 2 * blocks, block_starts }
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
    pub fn block_slot(&self, block: usize) -> usize {
        self.first_slots[self.ring.tables()] + block
    }

    pub fn slots(&self) -> usize {
        self.block_slot(self.block_slots)
    }

    /// Roughly what the whole index takes when cached.
    pub fn full_bytes(&self) -> usize {
        let entry = 12 * self.ring.tables() + 8 * (1 + self.ring.words());
        let entries = usize::try_from(self.entries).unwrap_or(usize::MAX);
        entries.saturating_mul(entry).saturating_add(12 * self.slots())
    }

    /// Spreads half of the blocks evenly over the runs that start at `fences`, and keeps the other
    /// half for rows appended later.
    pub fn choose_block_starts(&self, fences: &[u64]) -> Vec<u64> {
        let half = self.block_slots / 2;
        let mut starts = vec![0];
        starts.extend(fences.iter().step_by(fences.len().div_ceil(half).max(1)));
        let last = fences.last().copied().unwrap_or(0);
        starts.extend((1..half as u64).map(|block| last.saturating_add(block * BLOCK_ENTRIES)));
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    pub fn slots_holding(&self, row: u64, fingerprint: &Words) -> impl Iterator<Item = usize> {
        let buckets = (0..self.ring.tables()).map(|table| {
            let prefix = self.ring.key(fingerprint, table) >> (64 - self.prefix_bits[table]);
            self.bucket_slot(table, prefix as u32)
        });
        buckets.chain(self.block_starts.get().map(|starts| self.block_slot(block_of(starts, row))))
    }
}

#[inline]
pub fn block_of(starts: &[u64], row: u64) -> usize {
    starts.partition_point(|&start| start <= row) - 1
}

pub fn rows_of(starts: &[u64], block: usize) -> RangeInclusive<u64> {
    starts[block]..=starts.get(block + 1).map_or(u64::MAX, |next| next - 1)
}
