//! One permutation's table: the rows in the order of their keys.
//!
//! ```text
//! key:       prefix | tag: 32 bits | the rest, which only the column has
//! directory: where the items of each prefix start
//! tags:      one for each item; all that a probe reads of most
//! rows:      one for each item: its row, or past the rows the place of its list
//! lists:     the rows of a fingerprint that several entries have, up to an end mark
//! ```
//!
//! The items of one prefix are a *bucket*. Where buckets are large, the directory divides each into
//! *cells* by the first bits of the tag.

use std::ops::Range;
use std::sync::OnceLock;

use super::buffers::Buffers;
use super::numbers::{Numbers, bits_for};
use crate::Result;
use crate::kernel::prefetch_one;
use crate::store::{Buffer, Lease, Part, Words};

/// Lists start at multiples of this.
pub(super) const LIST_STEP: usize = 4;
pub(super) const LIST_END: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub prefix_bits: u32,
    pub cell_bits: u32,
}

impl Layout {
    pub const MAX_CELL_BITS: u32 = 8;
    const PREFIX_BITS: Range<u32> = 8..25;

    /// About 16 rows a bucket; a whole block as the prefix if there are enough for that.
    pub(super) fn new(rows: u32, block_bits: u32) -> Self {
        let most = block_bits.min(Self::PREFIX_BITS.end - 1);
        let prefix_bits = (rows / 12).max(1).ilog2().clamp(Self::PREFIX_BITS.start, most);
        Self { prefix_bits, cell_bits: Self::cell_bits_for(rows as usize >> prefix_bits) }
    }

    pub fn cell_bits_for(items: usize) -> u32 {
        if items < 512 { 0 } else { (items / 20).ilog2().min(Self::MAX_CELL_BITS) }
    }

    pub(super) fn checked(prefix_bits: u64, cell_bits: u64, block_bits: u32) -> Option<Self> {
        let (prefix_bits, cell_bits) = (prefix_bits.try_into().ok()?, cell_bits.try_into().ok()?);
        let own = Self { prefix_bits, cell_bits };
        let is_allowed = Self::PREFIX_BITS.contains(&own.prefix_bits)
            && own.prefix_bits <= block_bits
            && own.cell_bits <= Self::MAX_CELL_BITS.min(31 - own.prefix_bits);
        is_allowed.then_some(own)
    }

    /// The places in the directory, without the one that ends the last.
    pub fn slots(self) -> usize {
        1 << (self.prefix_bits + self.cell_bits)
    }

    pub fn prefix(self, key: u64) -> u32 {
        (key >> (64 - self.prefix_bits)) as u32
    }

    pub fn tag(self, key: u64) -> u32 {
        (key << self.prefix_bits >> 32) as u32
    }

    /// The leading bits of a key that has this prefix and tag, and zeros after them.
    pub fn known_key(self, prefix: u32, tag: u32) -> u64 {
        (u64::from(prefix) << 32 | u64::from(tag)) << (32 - self.prefix_bits)
    }

    /// The slots of a bucket.
    pub fn bucket(self, prefix: u32) -> Range<u32> {
        prefix << self.cell_bits..(prefix + 1) << self.cell_bits
    }
}

/// Lists take at most half a place for each row.
pub(super) fn row_bits(rows: u32) -> u32 {
    bits_for((rows + rows / 2).into())
}

pub(crate) struct Table {
    pub layout: Layout,
    pub(super) item_count: u32,
    pub(super) row_count: u32,
    pub(super) directory: Part,
    pub(super) tags: Part,
    pub(super) rows: Numbers,
    pub(super) lists: Part,
    pub(super) tails: OnceLock<(Words, Lease)>,
}

/// What is left of an item's rows, which ascend.
#[derive(Clone, Copy, Default)]
pub(crate) struct PostingRows {
    /// [`LIST_END`] once all are taken.
    next: u32,
    /// Where the one after that stands in the lists, or 0 if this is no list.
    after: u32,
}

impl PostingRows {
    const NONE: Self = Self { next: LIST_END, after: 0 };

    /// A row with the item's fingerprint, if none has been taken yet.
    pub fn first(self) -> u32 {
        self.next
    }

    pub fn is_list(self) -> bool {
        self.after > 0
    }

    pub fn take(&mut self, table: &Table, buffers: &mut Buffers) -> Result<Option<u32>> {
        let taken = Some(self.next).filter(|&row| row != LIST_END);
        *self =
            if self.is_list() { table.listed(self.after as usize, buffers)? } else { Self::NONE };
        Ok(taken)
    }

    /// Takes up to `most` rows of a list. After the last it is a list no more.
    pub fn take_many<'a>(
        &mut self,
        table: &'a Table,
        most: usize,
        buffers: &'a mut Buffers,
    ) -> Result<&'a [u32]> {
        let start = self.after as usize - 1;
        // One more is read, to see what follows. The end of a block needs no copy.
        let end = (start + 1 + most.min(256))
            .min((start + 2).next_multiple_of(256))
            .min(2 * table.lists.len());
        let values = table.lists.halves(start..end, &mut buffers.lists)?;
        let count =
            values.iter().position(|&row| row >= table.row_count).unwrap_or(values.len() - 1);
        *self = table.rows_from(values[count], start + count)?;
        if count == 0 {
            return Err(table.lists.damaged("a list has no end"));
        }
        Ok(&values[..count])
    }
}

impl Table {
    /// For each item, the 16 bits of its key after the tag, if those are the last and are preloaded.
    #[inline(always)]
    pub fn tails(&self) -> Option<&[u16]> {
        self.tails.get().map(|tails| bytemuck::cast_slice(&tails.0))
    }

    /// The items of some consecutive slots.
    #[inline(always)]
    pub fn items(&self, slots: Range<u32>, buffer: &mut Buffer) -> Result<Range<u32>> {
        let starts = self.directory.halves(slots.start as usize..slots.end as usize + 1, buffer)?;
        match (starts[0], starts[starts.len() - 1]) {
            (start, end) if start <= end && end <= self.item_count => Ok(start..end),
            _ => Err(self.directory.damaged("a directory is out of order")),
        }
    }

    /// They ascend within a bucket.
    #[inline(always)]
    pub fn tags<'a>(&'a self, items: Range<u32>, buffer: &'a mut Buffer) -> Result<&'a [u32]> {
        self.tags.halves(items.start as usize..items.end as usize, buffer)
    }

    #[inline(always)]
    pub fn rows(&self, item: u32, buffers: &mut Buffers) -> Result<PostingRows> {
        let value = self.rows.get(item as usize, &mut buffers.rows)? as u32;
        let Some(list) = value.checked_sub(self.row_count) else {
            return Ok(PostingRows { next: value, after: 0 });
        };
        match self.listed(list as usize * LIST_STEP, buffers)? {
            rows if rows.is_list() => Ok(rows),
            _ => Err(self.lists.damaged("a list is empty")),
        }
    }

    fn listed(&self, place: usize, buffers: &mut Buffers) -> Result<PostingRows> {
        self.rows_from(self.lists.halves(place..place + 1, &mut buffers.lists)?[0], place)
    }

    /// The rest of a list that has `row` at `place`.
    fn rows_from(&self, row: u32, place: usize) -> Result<PostingRows> {
        match u32::try_from(place + 1) {
            _ if row == LIST_END => Ok(PostingRows::NONE),
            Ok(after) if row < self.row_count => Ok(PostingRows { next: row, after }),
            _ => Err(self.lists.damaged("a list names a row that is not there")),
        }
    }

    /// Whether a read may have to wait for the disk.
    #[inline]
    pub fn is_cold(&self) -> bool {
        !self.tags.is_in_memory()
    }

    #[inline]
    pub fn prefetch_slot(&self, slot: u32) {
        self.directory.prefetch(slot as usize / 2, 0);
    }

    #[inline]
    pub fn prefetch_tag(&self, item: u32) {
        self.tags.prefetch(item as usize / 2, 0);
    }

    /// Of a long bucket only the start, from which the CPU goes on by itself.
    pub fn prefetch_tags(&self, items: Range<u32>) {
        self.tags.will_read(items.start as usize / 2..items.end.div_ceil(2) as usize);
        // A short list is loaded under a mask, which waits for its idle lanes too.
        self.tags.prefetch(items.start as usize / 2, (items.len() / 2).clamp(8, 256));
    }

    /// Its row and its tail.
    #[inline]
    pub fn prefetch_item(&self, item: u32) {
        self.rows.prefetch(item as usize);
        self.tails().inspect(|tails| prefetch_one(tails.as_ptr().wrapping_add(item as usize)));
    }

    pub fn prefetch_rows(&self, item: u32) {
        self.rows.prefetch(item as usize);
    }
}
