//! From an n-gram to the references that have it.
//!
//! Nearly every n-gram of a text is in no reference, and a Bloom filter says so from one word. The
//! rest are looked up in sorted entries, which lie in a temporary file if they outgrow the budget.

use std::io::SeekFrom;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Result;
use crate::kernel::prefer_huge_pages;
use crate::support::spill::Spill;

/// The two halves of an n-gram, and a reference.
type Entry = [u32; 3];

const WRITE_ENTRIES: usize = 1 << 14;

pub struct NgramTable {
    filter: Vec<u64>,
    /// Where the entries of each slot start. Slots divide the n-grams evenly.
    starts: Vec<u64>,
    slots: usize,
    count: u64,
    /// All of them, or those that are not in the file yet.
    entries: Vec<Entry>,
    file: Option<Spill>,
}

#[inline]
fn share(ngram: u64, parts: usize) -> usize {
    ((u128::from(ngram) * parts as u128) >> 64) as usize
}

#[inline]
fn mask(ngram: u64) -> u64 {
    1 << (ngram % 64) | 1 << ((ngram >> 6) % 64) | 1 << ((ngram >> 12) % 64)
}

impl NgramTable {
    /// For up to `most` entries.
    pub fn new(most: usize, memory: usize) -> Result<Self> {
        let words = |wanted: usize| wanted.clamp(1, (memory / 64).max(1 << 10));
        let file = (size_of::<Entry>() * most > memory / 2)
            .then(|| Spill::new(&std::env::temp_dir()))
            .transpose()?;
        // A filter that fits the CPU's cache anyway can afford more bits.
        let (filter, slots) = (vec![0; words((most / 4).max(most.min(1 << 15)))], words(most / 4));
        let entries = Vec::with_capacity(if file.is_some() { WRITE_ENTRIES } else { most });
        prefer_huge_pages(&filter);
        prefer_huge_pages(&entries);
        Ok(Self { filter, starts: Vec::with_capacity(slots + 1), slots, count: 0, entries, file })
    }

    /// N-grams must ascend.
    pub fn push(&mut self, ngram: u64, reference: u32) -> Result<()> {
        let word = share(ngram, self.filter.len());
        self.filter[word] |= mask(ngram);
        self.starts.resize(share(ngram, self.slots) + 1, self.count);
        self.entries.push([(ngram >> 32) as u32, ngram as u32, reference]);
        self.count += 1;
        if self.entries.len() == WRITE_ENTRIES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        file.write_bytes(SeekFrom::End(0), cast_slice(&self.entries)).map(|()| self.entries.clear())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.starts.resize(self.slots + 1, self.count);
        self.flush()
    }

    /// Those of `ngrams` that some reference may have.
    pub fn sift(&self, ngrams: &[u64]) -> Vec<u64> {
        let mut passed = Vec::new();
        for chunk in ngrams.chunks(64) {
            // Without a branch, the reads of the filter overlap.
            let has = |&ngram: &u64| {
                u64::from(!self.filter[share(ngram, self.filter.len())] & mask(ngram) == 0)
            };
            let mut bits = chunk.iter().rfold(0, |bits, ngram| bits << 1 | has(ngram));
            while bits != 0 {
                passed.push(chunk[bits.trailing_zeros() as usize]);
                bits &= bits - 1;
            }
        }
        passed
    }

    pub fn for_each_reference(
        &self,
        ngram: u64,
        room: &mut Vec<Entry>,
        visit: impl FnMut(u32),
    ) -> Result<()> {
        let slot = share(ngram, self.slots);
        let (start, end) = (self.starts[slot], self.starts[slot + 1]);
        let entries = match &self.file {
            None => &self.entries[start as usize..end as usize],
            Some(file) => {
                room.resize((end - start) as usize, [0; 3]);
                file.read_bytes(size_of::<Entry>() as u64 * start, cast_slice_mut(room))?;
                room
            }
        };
        let halves = [(ngram >> 32) as u32, ngram as u32];
        entries.iter().filter(|own| own[..2] == halves).map(|own| own[2]).for_each(visit);
        Ok(())
    }
}
