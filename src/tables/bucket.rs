//! The postings of one prefix, laid out for the kernel.
//!
//! ```text
//! count: u32, cell bits: u32 | cells: u32 … | tags: u32 … | rests: u64 … | lists: u64 …
//! ```
//!
//! An item is one fingerprint with all of its serials. Its *tag* is the 32 bits after the prefix,
//! and is all that a probe reads of most items. Its *rest* holds the key's last bits and the serial,
//! or the place of a list of serials. In a large bucket, *cell* `c` is the position of the first tag
//! that starts with the bits `c`, which lets a probe lengthen its prefix.

use std::ops::{Deref, Range};

use crate::kernel::{Kernel, Pattern, Survivor, prefetch, prefetch_one};
use crate::store::Posting;

const TAIL_BITS: u32 = 24;
const TAIL_MASK: u64 = (1 << TAIL_BITS) - 1;
const VALUE_SHIFT: u32 = TAIL_BITS + 2;
/// The rest's value is the serial.
const INLINE: u64 = 0;
/// The value is the place of one serial, too large to be inline.
const SINGLE: u64 = 1;
/// The value is the place of a count, which that many serials follow.
const LIST: u64 = 2;

const LEAST_FOR_CELLS: usize = 512;

#[derive(Clone, Copy)]
pub(crate) struct Bucket<'a> {
    cell_bits: u32,
    cells: &'a [u32],
    tags: &'a [u32],
    /// The rests, then the lists.
    rests: &'a [u64],
}

/// An item's key without its last bits, and where in the bucket those are.
#[derive(Clone, Copy)]
pub(crate) struct PartialKey {
    head: u64,
    from_end: usize,
}

impl PartialKey {
    #[inline]
    pub(super) fn complete(self, bucket: &[u64]) -> u64 {
        self.head | bucket[bucket.len() - self.from_end] & TAIL_MASK
    }
}

/// The serials of one item, ascending.
pub(crate) enum Serials<'a> {
    One(u64),
    Many(&'a [u64]),
}

impl Deref for Serials<'_> {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        match self {
            Self::One(serial) => std::slice::from_ref(serial),
            Self::Many(serials) => serials,
        }
    }
}

#[inline]
fn rest(key: u64, prefix_bits: u32, kind: u64, value: u64) -> u64 {
    value << VALUE_SHIFT | kind << TAIL_BITS | key & ((1 << (32 - prefix_bits)) - 1)
}

#[inline]
fn cell_bits(count: usize) -> u32 {
    if count < LEAST_FOR_CELLS { 0 } else { (count / 20).ilog2().min(Bucket::MAX_CELL_BITS) }
}

#[inline]
fn cell_words(cell_bits: u32) -> usize {
    if cell_bits == 0 { 0 } else { (1 << cell_bits) / 2 + 1 }
}

impl<'a> Bucket<'a> {
    pub const MAX_CELL_BITS: u32 = 8;

    #[inline]
    pub fn new(words: &'a [u64]) -> Self {
        let (count, cell_bits) = (words[0] as u32 as usize, (words[0] >> 32) as u32);
        let (cells, rest) = words[1..].split_at(cell_words(cell_bits));
        let (tags, rests) = rest.split_at(count.div_ceil(2));
        let tags = &bytemuck::cast_slice(tags)[..count];
        Self { cell_bits, cells: bytemuck::cast_slice(cells), tags, rests }
    }

    /// What a probe reads first, going by the length alone: the cells if there are any, and else
    /// the tags with the rest of their last vector.
    #[inline]
    fn head(words: &[u64]) -> &[u64] {
        let length = match cell_bits(words.len() / 3 * 2) {
            0 => words.len() / 3 + 3,
            bits => 1 + cell_words(bits),
        };
        &words[..length.min(words.len())]
    }

    #[inline]
    pub fn prefetch(words: &[u64]) {
        prefetch(Self::head(words));
    }

    /// Touches the pages that [`Self::prefetch`] will.
    #[inline]
    pub fn prefetch_ends(words: &[u64]) {
        let head = Self::head(words);
        prefetch_one(&head[0]);
        prefetch_one(&head[head.len() - 1]);
    }

    /// Starts loading the rest of an item, and notes what is known of its key meanwhile.
    #[inline]
    pub fn prefetch_key(&self, index: usize, prefix: u32, prefix_bits: u32) -> PartialKey {
        prefetch_one(&self.rests[index]);
        PartialKey {
            head: self.key_head(index, prefix, prefix_bits),
            from_end: self.rests.len() - index,
        }
    }

    #[inline]
    pub fn tag(key: u64, prefix_bits: u32) -> u32 {
        (key << prefix_bits >> 32) as u32
    }

    #[inline]
    pub fn tags(&self) -> &'a [u32] {
        self.tags
    }

    #[inline]
    fn key_head(&self, index: usize, prefix: u32, prefix_bits: u32) -> u64 {
        (u64::from(prefix) << 32 | u64::from(self.tags[index])) << (32 - prefix_bits)
    }

    #[inline]
    pub fn key(&self, index: usize, prefix: u32, prefix_bits: u32) -> u64 {
        self.key_head(index, prefix, prefix_bits) | self.rests[index] & TAIL_MASK
    }

    #[inline]
    pub fn serials(&self, index: usize) -> Serials<'a> {
        let rest = self.rests[index];
        let place = self.tags.len() + (rest >> VALUE_SHIFT) as usize;
        match rest >> TAIL_BITS & 3 {
            INLINE => Serials::One(rest >> VALUE_SHIFT),
            SINGLE => Serials::One(self.rests[place]),
            _ => Serials::Many(&self.rests[place + 1..][..self.rests[place] as usize]),
        }
    }

    /// Whether a pattern reads only a few cells.
    #[inline]
    fn narrows(&self, pattern: &Pattern) -> bool {
        self.cell_bits > 0 && pattern.slack <= 1
    }

    fn cells_near(&self, pattern: &Pattern) -> impl Iterator<Item = Range<usize>> {
        let own = (pattern.tag >> (32 - self.cell_bits)) as usize;
        let cell = move |flip: u32| own ^ (1 << flip >> 1);
        let span = |cell: usize| self.cells[cell] as usize..self.cells[cell + 1] as usize;
        (0..self.cell_bits * u32::from(pattern.slack) + 1).map(cell).map(span)
    }

    /// Starts loading the tags that [`Self::prefetch`] could not know of.
    #[inline]
    pub fn prefetch_cells(&self, pattern: &Pattern) {
        if self.narrows(pattern) {
            self.cells_near(pattern).for_each(|span| prefetch(&self.tags[span]));
        }
    }

    /// Appends the items that match a pattern, and returns how many comparisons that took.
    #[inline(always)]
    pub fn sift(&self, kernel: Kernel, patterns: &[Pattern], out: &mut Vec<Survivor>) -> usize {
        if self.cell_bits > 0 && patterns.iter().all(|pattern| self.narrows(pattern)) {
            return self.sift_cells(kernel, patterns, out);
        }
        kernel.sift(self.tags, patterns, out);
        self.tags.len() * patterns.len()
    }

    fn sift_cells(&self, kernel: Kernel, patterns: &[Pattern], out: &mut Vec<Survivor>) -> usize {
        let mut compared = 0;
        for pattern in patterns {
            for span in self.cells_near(pattern) {
                let earlier = out.len();
                kernel.sift(&self.tags[span.clone()], &[*pattern], out);
                out[earlier..].iter_mut().for_each(|survivor| survivor.index += span.start as u32);
                compared += span.len();
            }
        }
        compared
    }
}

/// Builds buckets one after another, from items in key order.
#[derive(Default)]
pub struct BucketBuilder {
    tags: Vec<u32>,
    rests: Vec<u64>,
    lists: Vec<u64>,
    words: Vec<u64>,
}

impl BucketBuilder {
    pub fn with_capacity(items: usize) -> Self {
        let (tags, rests) = (Vec::with_capacity(items + 1), Vec::with_capacity(items));
        Self { tags, rests, ..Self::default() }
    }

    #[inline]
    pub fn push(
        &mut self,
        key: u64,
        prefix_bits: u32,
        mut serials: impl ExactSizeIterator<Item = u64>,
    ) {
        let place = self.lists.len() as u64;
        let (kind, value) = match (serials.len(), serials.next().unwrap_or(0)) {
            (1, serial) if serial >> (64 - VALUE_SHIFT) == 0 => (INLINE, serial),
            (1, serial) => {
                self.lists.push(serial);
                (SINGLE, place)
            }
            (count, first) => {
                self.lists.extend([count as u64, first].into_iter().chain(serials));
                (LIST, place)
            }
        };
        self.tags.push(Bucket::tag(key, prefix_bits));
        self.rests.push(rest(key, prefix_bits, kind, value));
    }

    /// [`Self::push`] for postings, if each is an item by itself with a small serial.
    /// Nearly all buckets are like that, and this is several times faster.
    pub fn try_push_plain(&mut self, prefix_bits: u32, postings: &[Posting]) -> bool {
        let serials = postings.iter().fold(0, |all, posting| all | posting.serial);
        if serials >> (64 - VALUE_SHIFT) != 0
            || postings.windows(2).any(|pair| pair[0].key == pair[1].key)
        {
            return false;
        }
        self.tags.extend(postings.iter().map(|posting| Bucket::tag(posting.key, prefix_bits)));
        self.rests.extend(
            postings.iter().map(|&Posting { key, serial }| rest(key, prefix_bits, INLINE, serial)),
        );
        true
    }

    pub fn finish(&mut self) -> &[u64] {
        let count = self.tags.len();
        let cell_bits = cell_bits(count);
        let tags_start = 1 + cell_words(cell_bits);
        self.words.clear();
        self.words.reserve(tags_start + count.div_ceil(2) + count + self.lists.len());
        self.words.resize(tags_start + count.div_ceil(2), 0);
        self.words[0] = u64::from(cell_bits) << 32 | count as u64;
        if cell_bits > 0 {
            let cells: &mut [u32] = bytemuck::cast_slice_mut(&mut self.words[1..tags_start]);
            for (cell, start) in (0..).zip(cells) {
                *start = self.tags.partition_point(|tag| tag >> (32 - cell_bits) < cell) as u32;
            }
        }
        bytemuck::cast_slice_mut(&mut self.words[tags_start..])[..count]
            .copy_from_slice(&self.tags);
        self.tags.clear();
        self.words.append(&mut self.rests);
        self.words.append(&mut self.lists);
        &self.words
    }
}
