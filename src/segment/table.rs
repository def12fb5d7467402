//! One rotation's table: a *posting* for each fingerprint, in the order of their keys.
//!
//! ```text
//! directory: where the postings of each slot start
//! tags:      one for each posting; all that a probe reads of most
//! rows:      one for each posting: its row, or the number of rows plus the number of its list
//! lists:     the rows of a fingerprint that several entries have, up to an end mark
//! ```

use std::ops::Range;
use std::sync::OnceLock;

use super::buffers::Buffers;
use super::layout::Layout;
use super::numbers::{Numbers, bits_for};
use crate::Result;
use crate::kernel::prefetch_one;
use crate::store::{Buffer, Lease, Part, Words};

/// Lists start at multiples of this.
pub(super) const LIST_STEP: usize = 4;
pub(super) const LIST_END: u32 = u32::MAX;
/// The rows of a list in one chunk of the store.
const ROWS_IN_A_CHUNK: usize = 256;
/// Of a bucket's tags, at least and at most so many words are fetched ahead.
const LEAST_PREFETCHED: usize = 8;
const MOST_PREFETCHED: usize = 256;

/// The bits of a posting's row or list. There is at most one list number for each two rows.
pub(super) fn row_bits(rows: u32) -> u32 {
    bits_for((rows + rows / 2).into())
}

pub(crate) struct Table {
    pub layout: Layout,
    pub(super) posting_count: u32,
    pub(super) row_count: u32,
    pub(super) directory: Part,
    pub(super) tags: Part,
    pub(super) rows: Numbers,
    pub(super) lists: Part,
    pub(super) tails: OnceLock<Tails>,
}

/// The last bits of a table's keys, in memory.
pub(super) struct Tails {
    pub words: Words,
    /// Holds their share of the budget.
    pub _lease: Lease,
}

/// What is left of a posting's rows, which ascend.
#[derive(Clone, Copy, Default)]
pub(crate) struct PostingRows {
    /// [`LIST_END`] once all are taken.
    next: u32,
    /// Where the one after that stands in the lists, or 0 if this is no list.
    after: u32,
}

impl PostingRows {
    const NONE: Self = Self { next: LIST_END, after: 0 };

    /// A row with the posting's fingerprint, if none has been taken yet.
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
        // One more is read, to see what follows. Stopping at the end of a chunk needs no copy.
        let end = (start + 1 + most.min(ROWS_IN_A_CHUNK))
            .min((start + 2).next_multiple_of(ROWS_IN_A_CHUNK))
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
    /// For each posting, the 16 bits of its key after the tag, if those are the last and are preloaded.
    #[inline(always)]
    pub fn tails(&self) -> Option<&[u16]> {
        self.tails.get().map(|tails| bytemuck::cast_slice(&tails.words))
    }

    /// The postings of some consecutive slots.
    #[inline(always)]
    pub fn postings(&self, slots: Range<u32>, buffer: &mut Buffer) -> Result<Range<u32>> {
        let starts = self.directory.halves(slots.start as usize..slots.end as usize + 1, buffer)?;
        let start = starts[0];
        let end = starts[starts.len() - 1];
        if start > end || end > self.posting_count {
            return Err(self.directory.damaged("a directory is out of order"));
        }
        Ok(start..end)
    }

    /// They ascend within a bucket.
    #[inline(always)]
    pub fn tags<'a>(&'a self, postings: Range<u32>, buffer: &'a mut Buffer) -> Result<&'a [u32]> {
        self.tags.halves(postings.start as usize..postings.end as usize, buffer)
    }

    #[inline(always)]
    pub fn rows(&self, posting: u32, buffers: &mut Buffers) -> Result<PostingRows> {
        let value = self.rows.get(posting as usize, &mut buffers.rows)? as u32;
        let Some(list) = value.checked_sub(self.row_count) else {
            return Ok(PostingRows { next: value, after: 0 });
        };
        let rows = self.listed(list as usize * LIST_STEP, buffers)?;
        if !rows.is_list() {
            return Err(self.lists.damaged("a list is empty"));
        }
        Ok(rows)
    }

    /// The rest of a list, from `index` in the lists on.
    fn listed(&self, index: usize, buffers: &mut Buffers) -> Result<PostingRows> {
        self.rows_from(self.lists.halves(index..index + 1, &mut buffers.lists)?[0], index)
    }

    /// The rest of a list that has `row` at `index`.
    fn rows_from(&self, row: u32, index: usize) -> Result<PostingRows> {
        if row == LIST_END {
            return Ok(PostingRows::NONE);
        }
        match u32::try_from(index + 1) {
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
    pub fn prefetch_tag(&self, posting: u32) {
        self.tags.prefetch(posting as usize / 2, 0);
    }

    /// Of a long bucket only the start, from which the CPU goes on by itself.
    pub fn prefetch_tags(&self, postings: Range<u32>) {
        let first_word = postings.start as usize / 2;
        self.tags.will_read(first_word..postings.end.div_ceil(2) as usize);
        // A few tags are loaded under a mask, which waits for its idle lanes too.
        let words = (postings.len() / 2).clamp(LEAST_PREFETCHED, MOST_PREFETCHED);
        self.tags.prefetch(first_word, words);
    }

    /// Its row and its tail.
    #[inline]
    pub fn prefetch_posting(&self, posting: u32) {
        self.rows.prefetch(posting as usize);
        if let Some(tails) = self.tails() {
            prefetch_one(tails.as_ptr().wrapping_add(posting as usize));
        }
    }

    pub fn prefetch_rows(&self, posting: u32) {
        self.rows.prefetch(posting as usize);
    }
}
