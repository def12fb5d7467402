//! Sorts a known number of records whose keys spread over all 64 bits.
//!
//! Each is dealt to a *pile* by its key's first bits as it comes, and each pile is sorted in the CPU's
//! cache as it is read. That takes half the memory of a [`Sorter`], and goes through it only twice.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};

use super::sortable::Sortable;
use super::sorter::Sorter;
use crate::Result;
use crate::kernel::{prefer_huge_pages, prefetch_one};

const RECORDS_IN_A_PILE: usize = 4096;
/// Fewer piles gain nothing, and writing to more at once is slow.
const PILE_BITS: Range<u32> = 4..11;
/// A pile grows by so many records at a time.
const PAGE_RECORDS: usize = 256;
/// A pile's next cache line is asked for this many words before it is written to.
const AHEAD: usize = 16;

/// Records with equal keys all come out. A record is `stride` items, and its key is its first word.
pub struct Piles<T> {
    /// Sorts one pile at a time, or all records if there are no piles.
    sorter: Sorter<T>,
    record_words: usize,
    /// The pages of all piles, in the order in which they were begun.
    pages: Vec<u64>,
    used_words: usize,
    /// For each pile, what is free of its last page. Dealing reads only this, so it is kept dense.
    free: Vec<Range<usize>>,
    /// For each pile, where its pages start.
    starts: Vec<Vec<usize>>,
}

impl<T: Sortable + Pod> Piles<T> {
    /// For at most `count` records. If those do not fit the `memory`, they are spilled to `folder`.
    pub fn new(folder: Arc<Path>, memory: usize, stride: usize, count: usize) -> Self {
        let record_words = stride * size_of::<T>() / 8;
        let bits = (count / RECORDS_IN_A_PILE).max(1).ilog2().min(PILE_BITS.end - 1);
        let words = (count + (PAGE_RECORDS << bits)) * record_words;
        let has_piles = PILE_BITS.contains(&bits) && 8 * words <= memory / 8 * 7;
        let piles = if has_piles { 1 << bits } else { 0 };
        let words = if has_piles { words } else { 0 };

        let mut sorter = Sorter::new(folder, memory - 8 * words, stride).keeping_equals();
        if !has_piles {
            sorter.reserve((count * stride) as u64);
        }
        let pages = vec![0; words];
        prefer_huge_pages(&pages);
        Self {
            sorter,
            record_words,
            pages,
            used_words: 0,
            free: vec![0..0; piles],
            starts: vec![Vec::new(); piles],
        }
    }

    /// Takes whole records.
    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        if self.free.is_empty() {
            return self.sorter.extend(items.iter().copied());
        }
        // Copying a slice of unknown length is a call, which the commonest length is spared.
        match self.record_words {
            2 => self.deal(cast_slice(items), 2),
            words => self.deal(cast_slice(items), words),
        }
        Ok(())
    }

    #[inline(always)]
    fn deal(&mut self, records: &[u64], record_words: usize) {
        let pages = self.pages.as_mut_slice();
        let all_free = self.free.as_mut_slice();
        let shift = 64 - all_free.len().ilog2();
        for record in records.chunks_exact(record_words) {
            let pile = (record[0] >> shift) as usize;
            let free = &mut all_free[pile];
            if free.start == free.end {
                *free = self.used_words..self.used_words + PAGE_RECORDS * record_words;
                self.used_words = free.end;
                self.starts[pile].push(free.start);
            }
            let offset = free.start;
            free.start += record_words;
            prefetch_one(pages.as_ptr().wrapping_add(offset + AHEAD));
            pages[offset..offset + record_words].copy_from_slice(record);
        }
    }

    /// Shows `visit` the records in order, some at a time. It can then be filled again.
    pub fn drain(&mut self, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        let mut pass_on = |sorter: &mut Sorter<T>| {
            sorter.sort()?;
            sorter.read().for_each(&mut visit)?;
            sorter.clear();
            Ok(())
        };
        let page_words = PAGE_RECORDS * self.record_words;
        for (free, starts) in self.free.iter_mut().zip(&mut self.starts) {
            for (page, &start) in starts.iter().enumerate() {
                // The CPU cannot foresee where the next page lies.
                if let Some(&next) = starts.get(page + 1) {
                    let words = &self.pages[next..next + page_words];
                    words.iter().step_by(8).for_each(|word| prefetch_one(word));
                }
                let end = free.start.min(start + page_words);
                self.sorter.extend(cast_slice(&self.pages[start..end]).iter().copied())?;
            }
            *free = 0..0;
            starts.clear();
            pass_on(&mut self.sorter)?;
        }
        self.used_words = 0;
        pass_on(&mut self.sorter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_sort_whatever_the_keys_and_the_memory() {
        let mut rng = fastrand::Rng::with_seed(6);
        let shapes: [fn(u64) -> u64; 3] = [|key| key, |key| key >> (key % 64), |key| key >> 9];
        for (count, stride) in [(0, 2), (500, 2), (70_000, 2), (70_000, 3)] {
            // No piles; piles, of which a large one is spilled; and room for all.
            for memory in [0, 11 * count * stride, 1 << 30] {
                let mut piles = Piles::new(std::env::temp_dir().into(), memory, stride, count);
                for shape in shapes {
                    let record = |serial| [shape(rng.u64(..)), serial, !serial][..stride].to_vec();
                    let mut records = Vec::from_iter((0..count as u64).map(record));
                    for batch in records.chunks(99) {
                        piles.extend(&batch.concat()).unwrap();
                    }

                    let mut found = Vec::new();
                    let collect = |words: &[u64]| {
                        found.extend(words.chunks(stride).map(<[u64]>::to_vec));
                        Ok(())
                    };
                    piles.drain(collect).unwrap();
                    assert!(found.is_sorted_by_key(|record| record[0]));
                    found.sort();
                    records.sort();
                    assert!(found == records, "{count} of {stride} words in {memory} bytes");
                }
            }
        }
    }
}
