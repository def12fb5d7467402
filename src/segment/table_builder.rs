//! Sorts a column into one table.

use std::sync::Arc;

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::Buffers;
use super::column::FingerprintColumn;
use super::numbers::NumberWriter;
use super::table::{LIST_END, LIST_STEP, Layout, row_bits};
use crate::Result;
use crate::fingerprint::ring::Ring;
use crate::store::{PartWriter, Sink, Written};
use crate::support::progress::Meter;
use crate::support::spill::{Piles, Posting};

/// Returns the number of items, and the directory, tags, rows and lists.
pub fn build_table(
    column: &FingerprintColumn,
    (ring, table, layout): (&Ring, usize, Layout),
    postings: &mut Piles<Posting>,
    sink: &Arc<Sink>,
    meter: &Meter,
) -> Result<(u32, [Written; 4])> {
    let (mut own, mut other) = (vec![0; column.words], vec![0; column.words]);
    // A wide key ends in a hash in place of the bits that no table keeps, so that equal fingerprints
    // come together however many share their key.
    let kept_bits = layout.known_key(u32::MAX >> (32 - layout.prefix_bits), u32::MAX);
    let mut of_tile = Vec::new();
    column.stream(|first, tile| {
        let posting = |index: usize| {
            tile.read(index, &mut own);
            let key = match ring.key(&own, table) {
                key if ring.keys_are_whole() => key,
                key => key & kept_bits | xxh3_64(cast_slice(&own)) & !kept_bits,
            };
            Posting { key, serial: u64::from(first) + index as u64 }
        };
        let narrow =
            |(row, &word)| Posting { key: ring.key(&[word], table), serial: u64::from(row) };
        of_tile.clear();
        match tile.as_words() {
            Some(all) => of_tile.extend((first..first + all.len() as u32).zip(all).map(narrow)),
            None => of_tile.extend((0..tile.len()).map(posting)),
        }
        postings.extend(&of_tile)?;
        meter.advance(tile.len())
    })?;

    let (mut writer, buffer) =
        (TableWriter::new(sink, column.rows, layout), &mut Buffers::default());
    postings.drain(|postings| {
        for &Posting { key, serial } in postings {
            let mut is_equal = writer.equal > 0 && key == writer.key;
            if is_equal && !ring.keys_are_whole() {
                column.read(writer.first_row, &mut own, buffer)?;
                column.read(serial as u32, &mut other, buffer)?;
                is_equal = own == other;
            }
            if !is_equal {
                writer.end_group()?;
            }
            writer.add_to_group(key, serial as u32)?;
        }
        meter.advance(postings.len())
    })?;
    writer.finish()
}

struct TableWriter {
    layout: Layout,
    row_count: u32,
    directory: PartWriter,
    tags: PartWriter,
    rows: NumberWriter,
    lists: PartWriter,
    slot_count: u64,
    item_count: u32,
    list_length: usize,
    /// The latest group of equal fingerprints: its key, its size, and its first row.
    key: u64,
    equal: usize,
    first_row: u32,
}

impl TableWriter {
    fn new(sink: &Arc<Sink>, row_count: u32, layout: Layout) -> Self {
        Self {
            layout,
            row_count,
            directory: sink.writer(layout.slots() / 2 + 1),
            tags: sink.writer(row_count as usize / 2 + 1),
            rows: NumberWriter::new(sink, row_count as usize, row_bits(row_count)),
            lists: sink.writer(row_count as usize / 64),
            slot_count: 0,
            item_count: 0,
            list_length: 0,
            key: 0,
            equal: 0,
            first_row: 0,
        }
    }

    #[inline(always)]
    fn add_to_group(&mut self, key: u64, row: u32) -> Result<()> {
        (self.key, self.equal) = (key, self.equal + 1);
        if self.equal == 1 {
            self.first_row = row;
            return Ok(());
        } else if self.equal == 2 {
            self.add_item(self.row_count + (self.list_length / LIST_STEP) as u32)?;
            self.add_to_list(self.first_row)?;
        }
        self.add_to_list(row)
    }

    #[inline(always)]
    fn end_group(&mut self) -> Result<()> {
        match std::mem::take(&mut self.equal) {
            0 => Ok(()),
            1 => self.add_item(self.first_row),
            count => (count % LIST_STEP..LIST_STEP).try_for_each(|_| self.add_to_list(LIST_END)),
        }
    }

    fn add_to_list(&mut self, row: u32) -> Result<()> {
        self.list_length += 1;
        self.lists.push_half(row)
    }

    #[inline(always)]
    fn add_item(&mut self, value: u32) -> Result<()> {
        self.start_slots(self.key >> (64 - self.layout.prefix_bits - self.layout.cell_bits))?;
        self.item_count += 1;
        self.tags.push_half(self.layout.tag(self.key))?;
        self.rows.push(value.into())
    }

    #[inline(always)]
    fn start_slots(&mut self, last: u64) -> Result<()> {
        while self.slot_count <= last {
            self.directory.push_half(self.item_count)?;
            self.slot_count += 1;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(u32, [Written; 4])> {
        self.end_group()?;
        self.start_slots(self.layout.slots() as u64)?;
        let Self { directory, tags, rows, lists, .. } = self;
        let parts = [directory.finish()?, tags.finish()?, rows.finish()?, lists.finish()?];
        Ok((self.item_count, parts))
    }
}
