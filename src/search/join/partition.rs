//! Brings together the words that agree on a mask, by a hash of those bits.
//!
//! It takes two steps, since writing to many places at once is slow outside the CPU's caches. The bits
//! that a family of masks has in common give a word's *cell*. A cell fits the cache, and there each mask's
//! own bits give its *bucket*.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::folded::Folded;
use crate::Result;
use crate::kernel::{BLOCK, prefer_huge_pages, prefetch_one};
use crate::support::progress::Pulse;

pub const ITEM_BYTES: usize = size_of::<Item>();
/// Words that share a bucket by chance are compared in vain, which matters little at so many.
const WORDS_IN_A_BUCKET: usize = 4;
/// A cell's next cache line is asked for this many items before it is written to.
const AHEAD: usize = 8;

/// A word, and its fingerprint's place among those that are partitioned.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Item {
    word: u64,
    place: u32,
}

/// Some bits of the hash of a mask's bits.
#[derive(Clone, Copy)]
pub struct Key {
    mask: u64,
    multiplier: u64,
    bits: u32,
}

impl Key {
    pub fn for_cells(mask: u64, bits: u32) -> Self {
        Self { mask, multiplier: 0x9e37_79b9_7f4a_7c15, bits: bits.max(1) }
    }

    /// For a cell of so many `words`.
    pub fn for_buckets(mask: u64, words: usize) -> Self {
        let bits = (words / WORDS_IN_A_BUCKET).max(2).ilog2();
        Self { mask, multiplier: 0xd6e8_feb8_6659_fd93, bits }
    }

    pub fn values(self) -> usize {
        1 << self.bits
    }

    #[inline(always)]
    pub fn of(self, word: u64) -> usize {
        ((word & self.mask).wrapping_mul(self.multiplier) >> (64 - self.bits)) as usize
    }

    /// Adds each of `items` to the count of its value. Hashing several first keeps the CPU busier.
    #[inline(always)]
    fn tally<T>(self, items: &[T], word: impl Fn(&T) -> u64, counts: &mut [u32]) {
        let (runs, rest) = items.as_chunks::<8>();
        for run in runs {
            let values = run.each_ref().map(|item| self.of(word(item)));
            values.into_iter().for_each(|value| counts[value] += 1);
        }
        rest.iter().for_each(|item| counts[self.of(word(item))] += 1);
    }
}

/// One word of some consecutive fingerprints. Their places count from `origin`.
#[derive(Clone)]
pub struct Stretch<'a> {
    pub folded: &'a Folded,
    pub word: usize,
    pub indexes: Range<u64>,
    pub origin: u64,
}

impl Stretch<'_> {
    pub fn len(&self) -> usize {
        (self.indexes.end - self.indexes.start) as usize
    }

    /// One of so many equal `shares` of it, with the same origin.
    pub fn share(&self, share: usize, shares: usize) -> Self {
        let bound = |share: usize| self.indexes.start + (self.len() * share / shares) as u64;
        Self { indexes: bound(share)..bound(share + 1), ..self.clone() }
    }

    /// How many of its words each cell has.
    pub fn count(&self, key: Key, pulse: &mut Pulse) -> Result<Vec<u32>> {
        let mut counts = vec![0; key.values()];
        self.folded.for_each_piece(self.word, self.indexes.clone(), |_, words| {
            key.tally(words, |&word| word, &mut counts);
            pulse.add(16 * words.len())
        })?;
        Ok(counts)
    }
}

/// Turns counts into the places at which they start, and returns their sum.
fn accumulate(counts: &mut [u32]) -> usize {
    let mut sum = 0;
    for count in counts {
        sum += std::mem::replace(count, sum);
    }
    sum as usize
}

/// The words of some consecutive cells.
#[derive(Default)]
pub struct Cells {
    items: Vec<Item>,
    first: usize,
    ends: Vec<u32>,
}

impl Cells {
    /// `counts` are those of `stretch`.
    pub fn fill(
        &mut self,
        stretch: &Stretch,
        (key, counts): (Key, &[u32]),
        cells: Range<usize>,
        pulse: &mut Pulse,
    ) -> Result<()> {
        self.first = cells.start;
        self.ends.clear();
        self.ends.extend_from_slice(&counts[cells.clone()]);
        let total = accumulate(&mut self.ends);
        if self.items.len() < total {
            // The next family's cells are about as many, and should fit too.
            self.items = Vec::new();
            self.items = bytemuck::zeroed_vec((total + total / 32).min(stretch.len()));
            prefer_huge_pages(&self.items);
        }
        let offset = (stretch.indexes.start - stretch.origin) as u32;
        let mut chosen = Vec::new();
        stretch.folded.for_each_piece(stretch.word, stretch.indexes.clone(), |first, words| {
            let items =
                words.iter().zip(offset + first..).map(|(&word, place)| Item { word, place });
            if cells.len() == key.values() {
                self.scatter(key, items);
                return pulse.add(48 * words.len());
            }
            // A branch on the cell would often be foreseen wrongly.
            chosen.resize(words.len(), Item::zeroed());
            let (chosen, mut count) = (chosen.as_mut_slice(), 0);
            for item in items {
                chosen[count] = item;
                count += usize::from(key.of(item.word).wrapping_sub(cells.start) < cells.len());
            }
            self.scatter(key, chosen[..count].iter().copied());
            pulse.add(48 * words.len())
        })
    }

    #[inline(always)]
    fn scatter(&mut self, key: Key, items: impl Iterator<Item = Item>) {
        let (target, ends, first) =
            (self.items.as_mut_slice(), self.ends.as_mut_slice(), self.first);
        for item in items {
            let end = &mut ends[key.of(item.word) - first];
            let place = *end as usize;
            *end += 1;
            prefetch_one(target.as_ptr().wrapping_add(place + AHEAD));
            target[place] = item;
        }
    }

    pub fn cell(&self, cell: usize) -> &[Item] {
        let number = cell - self.first;
        let start = number.checked_sub(1).map_or(0, |earlier| self.ends[earlier]);
        &self.items[start as usize..self.ends[number] as usize]
    }
}

/// One cell in the order of its buckets.
#[derive(Default)]
pub struct Buckets {
    /// They go on for at least a block after the last.
    pub words: Vec<u64>,
    pub places: Vec<u32>,
    /// Where each bucket starts, and where the last ends.
    pub bounds: Vec<u32>,
}

impl Buckets {
    /// The cell lies in several `pieces`.
    pub fn fill<'a>(&mut self, key: Key, pieces: impl Iterator<Item = &'a [Item]> + Clone) {
        self.bounds.clear();
        self.bounds.resize(key.values() + 1, 0);
        let ends = &mut self.bounds[1..];
        for piece in pieces.clone() {
            key.tally(piece, |item| item.word, ends);
        }
        let room = accumulate(ends) + BLOCK;
        if self.words.len() < room {
            self.words.resize(room, 0);
            self.places.resize(room, 0);
        }
        let (words, places) = (&mut self.words[..room], &mut self.places[..room]);
        for piece in pieces {
            for item in piece {
                let end = &mut ends[key.of(item.word)];
                let place = *end as usize;
                *end += 1;
                words[place] = item.word;
                places[place] = item.place;
            }
        }
    }

    /// Where the words of some consecutive buckets lie.
    #[inline(always)]
    pub fn range(&self, buckets: Range<usize>) -> Range<u32> {
        self.bounds[buckets.start]..self.bounds[buckets.end]
    }
}
