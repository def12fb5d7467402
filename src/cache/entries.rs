//! The entries table: fingerprints by row, for lookups and the linear scan.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use super::layout::{BLOCK_ENTRIES, block_of, rows_of};
use super::tables::Tables;
use crate::Result;
use crate::fingerprint::Words;
use crate::kernel::Planes;
use crate::store::Table;

/// Lookups that go straight to the file before it is worth dividing the table into blocks.
const DIRECT_LOOKUPS: usize = 64;

/// Consecutive entries by column: all rows, then each word of all fingerprints.
pub(crate) struct EntryBlock<'a> {
    words: Cow<'a, [u64]>,
    count: usize,
}

impl<'a> EntryBlock<'a> {
    #[inline]
    fn new(words: Cow<'a, [u64]>, width: usize) -> Self {
        Self { count: words.len() / (1 + width), words }
    }

    #[inline]
    pub fn rows(&self) -> &[u64] {
        &self.words[..self.count]
    }

    #[inline]
    pub fn planes(&self) -> Planes<'_> {
        let column = |index: usize| self.words.get(index * self.count..(index + 1) * self.count);
        std::array::from_fn(|word| column(1 + word).unwrap_or_default())
    }

    #[inline]
    pub fn fingerprint(&self, index: usize) -> Words {
        std::array::from_fn(|word| *self.words.get((1 + word) * self.count + index).unwrap_or(&0))
    }

    #[inline]
    fn find(&self, row: u64) -> Option<Words> {
        let rows = self.rows();
        let if_consecutive = row.checked_sub(*rows.first()?)? as usize;
        let index = match rows.get(if_consecutive) == Some(&row) {
            true => if_consecutive,
            false => rows.binary_search(&row).ok()?,
        };
        Some(self.fingerprint(index))
    }
}

impl Tables {
    fn block_starts(&self) -> Result<&[u64]> {
        let layout = &self.cache.layout;
        if let Some(starts) = layout.block_starts.get() {
            return Ok(starts);
        }
        let starts = layout.choose_block_starts(&self.view.entry_fences()?);
        Ok(layout.block_starts.get_or_init(|| starts))
    }

    /// Blocks are numbered in the order of their rows.
    pub fn block_count(&self) -> Result<usize> {
        Ok(self.block_starts()?.len())
    }

    pub fn block(&self, block: usize) -> Result<EntryBlock<'_>> {
        let (slot, width) = (self.cache.layout.block_slot(block), self.ring().words());
        if let Some(words) = self.cache.shelf.get(slot) {
            return Ok(EntryBlock::new(words.into(), width));
        }
        let mut columns = vec![Vec::new(); 1 + width];
        self.view.scan(
            Table::Entries,
            rows_of(self.block_starts()?, block),
            |run, positions| {
                for (column, values) in columns.iter_mut().enumerate() {
                    values.extend(positions.clone().map(|position| run.get(column, position)));
                }
                Ok(())
            },
        )?;
        let words = columns.concat();
        Ok(EntryBlock::new(
            self.cache.shelf.put(slot, &words).map_or(words.into(), Cow::from),
            width,
        ))
    }

    pub fn get(&self, row: u64) -> Result<Option<Words>> {
        let (layout, width) = (&self.cache.layout, self.ring().words());
        if layout.block_starts.get().is_some()
            || self.lookups.fetch_add(1, Ordering::Relaxed) >= DIRECT_LOOKUPS
        {
            let block = block_of(self.block_starts()?, row);
            if let Some(words) = self.cache.shelf.get(layout.block_slot(block)) {
                return Ok(EntryBlock::new(words.into(), width).find(row));
            }
            if self.cache.shelf.free_bytes() > 4 * BLOCK_ENTRIES as usize * 8 * (1 + width) {
                return Ok(self.block(block)?.find(row));
            }
        }
        let mut found = None;
        self.view.scan(Table::Entries, row..=row, |run, positions| {
            for position in positions {
                let word = |word| if word < width { run.get(1 + word, position) } else { 0 };
                found = Some(std::array::from_fn(word));
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The fingerprint of a row that another table holds.
    pub fn fingerprint_of(&self, row: u64) -> Result<Words> {
        self.get(row)?.ok_or_else(|| self.view.damaged("its tables hold different entries"))
    }
}
