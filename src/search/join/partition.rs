//! Brings together the words that agree on a mask, by a hash of those bits.
//!
//! It takes two steps, since writing to many addresses at once is slow outside the CPU's caches. The bits
//! that a family of masks has in common give a word's *pile*. A pile fits the cache, and there all of each
//! mask's bits give its *bucket*.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::folded::Folded;
use crate::Result;
use crate::kernel::{OCTET, prefer_huge_pages, prefetch_one};
use crate::support::progress::Pulse;

pub const PILED_WORD_BYTES: usize = size_of::<PiledWord>();
/// Words that share a bucket by chance are compared in vain, which matters little at so many.
const WORDS_IN_A_BUCKET: usize = 4;
/// A pile's next cache line is asked for this many words before it is written to.
const AHEAD: usize = 8;

/// A word, and its fingerprint's offset among those that are partitioned.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct PiledWord {
    word: u64,
    offset: u32,
}

/// Some bits of the hash of a mask's bits.
#[derive(Clone, Copy)]
pub struct Key {
    mask: u64,
    multiplier: u64,
    bits: u32,
}

impl Key {
    pub fn for_piles(mask: u64, bits: u32) -> Self {
        Self { mask, multiplier: 0x9e37_79b9_7f4a_7c15, bits: bits.max(1) }
    }

    /// For a pile of so many `words`.
    pub fn for_buckets(mask: u64, words: usize) -> Self {
        let bits = (words / WORDS_IN_A_BUCKET).max(2).ilog2();
        Self { mask, multiplier: 0xd6e8_feb8_6659_fd93, bits }
    }

    /// How many values it can have.
    pub fn values(self) -> usize {
        1 << self.bits
    }

    #[inline(always)]
    pub fn of(self, word: u64) -> usize {
        ((word & self.mask).wrapping_mul(self.multiplier) >> (64 - self.bits)) as usize
    }

    /// Adds each of `elements` to the count of its value. Hashing several first keeps the CPU busier.
    #[inline(always)]
    fn tally<T>(self, elements: &[T], word: impl Fn(&T) -> u64, counts: &mut [u32]) {
        let (runs, rest) = elements.as_chunks::<8>();
        for run in runs {
            let values = run.each_ref().map(|element| self.of(word(element)));
            values.into_iter().for_each(|value| counts[value] += 1);
        }
        rest.iter().for_each(|element| counts[self.of(word(element))] += 1);
    }
}

/// One word of some consecutive fingerprints. Their offsets count from `origin`.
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

    /// How many of its words each pile has.
    pub fn count(&self, key: Key, pulse: &mut Pulse) -> Result<Vec<u32>> {
        let mut counts = vec![0; key.values()];
        self.folded.for_each_piece(self.word, self.indexes.clone(), |_, words| {
            key.tally(words, |&word| word, &mut counts);
            pulse.add(16 * words.len())
        })?;
        Ok(counts)
    }
}

/// Turns counts into the indexes at which they start, and returns their sum.
fn accumulate(counts: &mut [u32]) -> usize {
    let mut sum = 0;
    for count in counts {
        sum += std::mem::replace(count, sum);
    }
    sum as usize
}

/// The words of some consecutive piles.
#[derive(Default)]
pub struct PileSet {
    piled: Vec<PiledWord>,
    /// The number of its first pile.
    first: usize,
    /// Where each pile ends.
    ends: Vec<u32>,
}

impl PileSet {
    /// Takes the words of `stretch` that belong in `piles`. `counts` are what [`Stretch::count`] gave for `key`.
    pub fn fill(
        &mut self,
        stretch: &Stretch,
        key: Key,
        counts: &[u32],
        piles: Range<usize>,
        pulse: &mut Pulse,
    ) -> Result<()> {
        self.first = piles.start;
        self.ends.clear();
        self.ends.extend_from_slice(&counts[piles.clone()]);
        let total = accumulate(&mut self.ends);
        if self.piled.len() < total {
            // The next family's piles are about as many, and should fit too.
            self.piled = Vec::new();
            self.piled = bytemuck::zeroed_vec((total + total / 32).min(stretch.len()));
            prefer_huge_pages(&self.piled);
        }
        let first_offset = (stretch.indexes.start - stretch.origin) as u32;
        let mut chosen = Vec::new();
        stretch.folded.for_each_piece(stretch.word, stretch.indexes.clone(), |first, words| {
            let all = words
                .iter()
                .zip(first_offset + first..)
                .map(|(&word, offset)| PiledWord { word, offset });
            if piles.len() == key.values() {
                self.scatter(key, all);
                return pulse.add(48 * words.len());
            }
            // A branch on the pile would often be foreseen wrongly.
            chosen.resize(words.len(), PiledWord::zeroed());
            let chosen = chosen.as_mut_slice();
            let mut count = 0;
            for piled in all {
                chosen[count] = piled;
                count += usize::from(key.of(piled.word).wrapping_sub(piles.start) < piles.len());
            }
            self.scatter(key, chosen[..count].iter().copied());
            pulse.add(48 * words.len())
        })
    }

    #[inline(always)]
    fn scatter(&mut self, key: Key, words: impl Iterator<Item = PiledWord>) {
        let target = self.piled.as_mut_slice();
        let ends = self.ends.as_mut_slice();
        let first = self.first;
        for piled in words {
            let end = &mut ends[key.of(piled.word) - first];
            let index = *end as usize;
            *end += 1;
            prefetch_one(target.as_ptr().wrapping_add(index + AHEAD));
            target[index] = piled;
        }
    }

    pub fn pile(&self, pile: usize) -> &[PiledWord] {
        let number = pile - self.first;
        let start = if number == 0 { 0 } else { self.ends[number - 1] };
        &self.piled[start as usize..self.ends[number] as usize]
    }
}

/// One pile in the order of its buckets.
#[derive(Default)]
pub struct Buckets {
    /// They go on for at least [`OCTET`] words after the last, so that the kernel may read that many.
    pub words: Vec<u64>,
    pub offsets: Vec<u32>,
    /// Where each bucket starts, and where the last ends.
    pub bounds: Vec<u32>,
}

impl Buckets {
    /// The pile lies in several `pieces`.
    pub fn fill<'a>(&mut self, key: Key, pieces: impl Iterator<Item = &'a [PiledWord]> + Clone) {
        self.bounds.clear();
        self.bounds.resize(key.values() + 1, 0);
        let ends = &mut self.bounds[1..];
        for piece in pieces.clone() {
            key.tally(piece, |piled| piled.word, ends);
        }
        let room = accumulate(ends) + OCTET;
        if self.words.len() < room {
            self.words.resize(room, 0);
            self.offsets.resize(room, 0);
        }
        let words = &mut self.words[..room];
        let offsets = &mut self.offsets[..room];
        for piece in pieces {
            for piled in piece {
                let end = &mut ends[key.of(piled.word)];
                let index = *end as usize;
                *end += 1;
                words[index] = piled.word;
                offsets[index] = piled.offset;
            }
        }
    }

    /// Where the words of some consecutive buckets lie.
    #[inline(always)]
    pub fn range(&self, buckets: Range<usize>) -> Range<u32> {
        self.bounds[buckets.start]..self.bounds[buckets.end]
    }
}
