//! The postings of one prefix, laid out for the kernel.
//!
//! ```text
//! shape | cells: u32 … | tags: u32 … | rests: 1 to 8 bytes … | lists: u64 …
//! ```
//!
//! An item is one fingerprint with all of its serials. Its *tag* is the 32 bits after the prefix,
//! and is all that a probe reads of most items. Its *rest* holds the key's last bits and the serial,
//! in as few bytes as the bucket needs. If any item has several serials or a huge one, every rest has
//! a *kind* too, which may make its value a place in the lists. In a large bucket, *cell* `c` is the position of the first tag
//! that starts with the bits `c`, which lets a probe lengthen its prefix.

use std::ops::{Deref, Range};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, must_cast};

use crate::kernel::{Kernel, Pattern, Survivor, prefetch, prefetch_one};
use crate::store::Posting;

const KIND_BITS: u8 = 2;
/// The rest's value is the serial.
const INLINE: u64 = 0;
/// The value is the place of one serial, too large to be inline.
const SINGLE: u64 = 1;
/// The value is the place of a count, which that many serials follow.
const LIST: u64 = 2;

const LEAST_FOR_CELLS: usize = 512;

/// A bucket's first word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shape {
    count: u32,
    cell_bits: u8,
    rest_bytes: u8,
    /// The bits of a key that come after the prefix and the tag.
    tail_bits: u8,
    /// 0 or [`KIND_BITS`].
    kind_bits: u8,
}

impl Shape {
    #[inline]
    fn tags_start(self) -> usize {
        if self.cell_bits == 0 { 1 } else { (1 << self.cell_bits) / 2 + 2 }
    }

    /// In bytes.
    #[inline]
    fn rest_start(self, index: usize) -> usize {
        8 * self.tags_start() + 4 * self.count as usize + index * usize::from(self.rest_bytes)
    }

    /// Leaves room to read the last rest as a whole word.
    #[inline]
    fn lists_start(self) -> usize {
        (self.rest_start(self.count as usize) + 8 - usize::from(self.rest_bytes)).div_ceil(8)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Bucket<'a> {
    shape: Shape,
    words: &'a [u64],
}

/// An item's key without its last bits, and where in the bucket those are.
#[derive(Clone, Copy)]
pub(crate) struct PartialKey {
    head: u64,
    rest_start: usize,
    tail_mask: u32,
}

#[inline]
fn word_at(words: &[u64], byte: usize) -> u64 {
    u64::from_le(bytemuck::pod_read_unaligned(&cast_slice(words)[byte..][..8]))
}

impl PartialKey {
    #[inline]
    pub(super) fn complete(self, bucket: &[u64]) -> u64 {
        self.head | word_at(bucket, self.rest_start) & u64::from(self.tail_mask)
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

impl<'a> Bucket<'a> {
    pub const MAX_CELL_BITS: u32 = 8;

    #[inline]
    pub fn new(words: &'a [u64]) -> Self {
        Self { shape: must_cast(words[0]), words }
    }

    /// The words that a probe reads first: the cells if there are any, and else the tags.
    pub(super) fn head_words(&self) -> usize {
        if self.shape.cell_bits > 0 {
            self.shape.tags_start()
        } else {
            // A masked load waits for the cache lines of its idle lanes too.
            self.shape.rest_start(0).div_ceil(8).max(1 + 8)
        }
    }

    #[inline]
    pub fn tag(key: u64, prefix_bits: u32) -> u32 {
        (key << prefix_bits >> 32) as u32
    }

    #[inline]
    pub fn tags(&self) -> &'a [u32] {
        &cast_slice(&self.words[self.shape.tags_start()..])[..self.shape.count as usize]
    }

    #[inline]
    fn partial_key(&self, index: usize, prefix: u32) -> PartialKey {
        let tail_bits = self.shape.tail_bits;
        PartialKey {
            head: (u64::from(prefix) << 32 | u64::from(self.tags()[index])) << tail_bits,
            rest_start: self.shape.rest_start(index),
            tail_mask: (1 << tail_bits) - 1,
        }
    }

    /// Starts loading the rest of an item, and notes what is known of its key meanwhile.
    #[inline]
    pub fn prefetch_key(&self, index: usize, prefix: u32) -> PartialKey {
        let key = self.partial_key(index, prefix);
        let rest = self.words.as_ptr().wrapping_byte_add(key.rest_start);
        prefetch_one(rest);
        prefetch_one(rest.wrapping_byte_add(7));
        key
    }

    #[inline]
    pub fn key(&self, index: usize, prefix: u32) -> u64 {
        self.partial_key(index, prefix).complete(self.words)
    }

    #[inline]
    pub fn serials(&self, index: usize) -> Serials<'a> {
        let Shape { rest_bytes, tail_bits, kind_bits, .. } = self.shape;
        let rest =
            word_at(self.words, self.shape.rest_start(index)) & u64::MAX >> (64 - 8 * rest_bytes);
        let (kind, value) =
            (rest >> tail_bits & ((1 << kind_bits) - 1), rest >> (tail_bits + kind_bits));
        let listed = || &self.words[self.shape.lists_start() + value as usize..];
        match kind {
            INLINE => Serials::One(value),
            SINGLE => Serials::One(listed()[0]),
            _ => Serials::Many(&listed()[1..][..listed()[0] as usize]),
        }
    }

    /// Whether a pattern reads only a few cells.
    #[inline]
    fn narrows(&self, pattern: &Pattern) -> bool {
        self.shape.cell_bits > 0 && pattern.slack <= 1
    }

    fn cells_near(&self, pattern: &Pattern) -> impl Iterator<Item = Range<usize>> {
        let own = (pattern.tag >> (32 - u32::from(self.shape.cell_bits))) as usize;
        let cell = move |flip: u32| own ^ (1 << flip >> 1);
        let cells: &[u32] = cast_slice(&self.words[1..]);
        let span = |cell: usize| cells[cell] as usize..cells[cell + 1] as usize;
        (0..u32::from(self.shape.cell_bits) * u32::from(pattern.slack) + 1).map(cell).map(span)
    }

    /// Starts loading the tags of the cells that `pattern` reads.
    #[inline]
    pub fn prefetch_cells(&self, pattern: &Pattern) {
        if self.narrows(pattern) {
            self.cells_near(pattern).for_each(|span| prefetch(&self.tags()[span]));
        }
    }

    /// Appends the items that match a pattern, and returns how many comparisons that took.
    #[inline(always)]
    pub fn sift(&self, kernel: Kernel, patterns: &[Pattern], out: &mut Vec<Survivor>) -> usize {
        if self.shape.cell_bits > 0 && patterns.iter().all(|pattern| self.narrows(pattern)) {
            return self.sift_cells(kernel, patterns, out);
        }
        kernel.sift(self.tags(), patterns, out);
        self.tags().len() * patterns.len()
    }

    fn sift_cells(&self, kernel: Kernel, patterns: &[Pattern], out: &mut Vec<Survivor>) -> usize {
        let mut compared = 0;
        for pattern in patterns {
            for span in self.cells_near(pattern) {
                let earlier = out.len();
                kernel.sift(&self.tags()[span.clone()], &[*pattern], out);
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
    /// Each item's key, with its value and kind in the place of a serial.
    items: Vec<Posting>,
    lists: Vec<u64>,
    words: Vec<u64>,
}

impl BucketBuilder {
    #[inline]
    pub fn push(&mut self, key: u64, mut serials: impl ExactSizeIterator<Item = u64>) {
        let place = self.lists.len() as u64;
        let (kind, value) = match (serials.len(), serials.next().unwrap_or(0)) {
            // A tail has at most 24 bits.
            (1, serial) if serial >> (40 - KIND_BITS) == 0 => (INLINE, serial),
            (1, serial) => {
                self.lists.push(serial);
                (SINGLE, place)
            }
            (count, first) => {
                self.lists.extend([count as u64, first].into_iter().chain(serials));
                (LIST, place)
            }
        };
        self.items.push(Posting { key, serial: value << KIND_BITS | kind });
    }

    /// The bucket of the items pushed since the last.
    pub fn finish(&mut self, prefix_bits: u32) -> &[u64] {
        let values = self.items.iter().fold(0, |all, item| all | item.serial);
        write(&mut self.words, &self.items, values, prefix_bits, KIND_BITS);
        self.items.clear();
        self.words.append(&mut self.lists);
        &self.words
    }

    /// The bucket of `postings`, if each is an item by itself with a serial that fits its rest.
    /// Nearly all buckets are like that, and this is several times faster.
    pub fn plain(&mut self, prefix_bits: u32, postings: &[Posting]) -> Option<&[u64]> {
        let serials = postings.iter().fold(0, |all, posting| all | posting.serial);
        let has_equal =
            postings.windows(2).fold(false, |any, pair| any | (pair[0].key == pair[1].key));
        if has_equal || serials.leading_zeros() < 32 - prefix_bits {
            return None;
        }
        write(&mut self.words, postings, serials, prefix_bits, 0);
        Some(&self.words)
    }
}

/// Everything but the lists. `values` has each bit that is set in any item's value.
fn write(words: &mut Vec<u64>, items: &[Posting], values: u64, prefix_bits: u32, kind_bits: u8) {
    let (count, tail_bits) = (items.len(), 32 - prefix_bits);
    let cell_bits =
        if count < LEAST_FOR_CELLS { 0 } else { (count / 20).ilog2().min(Bucket::MAX_CELL_BITS) };
    let rest_bytes = (tail_bits + u64::BITS - values.leading_zeros()).div_ceil(8).max(1) as usize;
    let shape = Shape {
        count: count as u32,
        cell_bits: cell_bits as u8,
        rest_bytes: rest_bytes as u8,
        tail_bits: tail_bits as u8,
        kind_bits,
    };
    words.resize(shape.lists_start(), 0);
    words[0] = must_cast(shape);
    let (cells, later) = words[1..].split_at_mut(shape.tags_start() - 1);
    let (tags, rests) = cast_slice_mut::<_, u32>(later).split_at_mut(count);
    tags.iter_mut().zip(items).for_each(|(tag, item)| *tag = Bucket::tag(item.key, prefix_bits));
    for (cell, start) in (0..).zip(cast_slice_mut::<_, u32>(cells)) {
        *start = tags.partition_point(|tag| tag >> (32 - cell_bits) < cell) as u32;
    }
    let rests: &mut [u8] = cast_slice_mut(rests);
    for (index, Posting { key, serial: value }) in items.iter().enumerate() {
        let rest = value << tail_bits | key & ((1 << tail_bits) - 1);
        rests[index * rest_bytes..][..8].copy_from_slice(&rest.to_le_bytes());
    }
}
