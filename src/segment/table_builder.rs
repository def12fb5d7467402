//! Sorts a column into one table.

use std::sync::Arc;

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::Buffers;
use super::column::FingerprintColumn;
use super::layout::Layout;
use super::numbers::NumberWriter;
use super::table::{LIST_END, LIST_STEP, row_bits};
use crate::Result;
use crate::fingerprint::ring::Ring;
use crate::store::{PartWriter, Sink, Written};
use crate::support::progress::Meter;
use crate::support::spill::{Keyed, Piles};

pub struct WrittenTable {
    pub layout: Layout,
    pub posting_count: u32,
    pub directory: Written,
    pub tags: Written,
    pub rows: Written,
    pub lists: Written,
}

/// The `sorter` is empty before and after.
pub fn build_table(
    column: &FingerprintColumn,
    ring: &Ring,
    table: usize,
    sorter: &mut Piles<Keyed>,
    sink: &Arc<Sink>,
    meter: &Meter,
) -> Result<WrittenTable> {
    let layout = Layout::new(column.rows, ring.block_bits(table));
    push_keys(column, ring, table, layout, sorter, meter)?;
    let writer = TableWriter::new(sink, column.rows, layout);
    write_sorted(column, ring, sorter, writer, meter)
}

/// Gives `sorter` each row with its key.
fn push_keys(
    column: &FingerprintColumn,
    ring: &Ring,
    table: usize,
    layout: Layout,
    sorter: &mut Piles<Keyed>,
    meter: &Meter,
) -> Result<()> {
    // A wide key ends in a hash in place of the bits that no table keeps, so that equal fingerprints
    // come together however many share their key.
    let kept_bits = layout.known_key(u32::MAX >> (32 - layout.prefix_bits), u32::MAX);
    let mut fingerprint = vec![0; column.words];
    let mut postings = Vec::new();
    column.stream(|first, tile| {
        postings.clear();
        if let Some(words) = tile.as_words() {
            let rows = first..first + words.len() as u32;
            postings.extend(rows.zip(words).map(|(row, &word)| Keyed {
                key: ring.key(&[word], table),
                serial: u64::from(row),
            }));
        } else {
            postings.extend((0..tile.len()).map(|index| {
                tile.read(index, &mut fingerprint);
                let mut key = ring.key(&fingerprint, table);
                if !ring.keys_are_whole() {
                    key = key & kept_bits | xxh3_64(cast_slice(&fingerprint)) & !kept_bits;
                }
                Keyed { key, serial: u64::from(first) + index as u64 }
            }));
        }
        sorter.extend(&postings)?;
        meter.advance(tile.len())
    })
}

/// Writes one posting for each group of neighbours in `sorter` that have the same fingerprint.
fn write_sorted(
    column: &FingerprintColumn,
    ring: &Ring,
    sorter: &mut Piles<Keyed>,
    mut writer: TableWriter,
    meter: &Meter,
) -> Result<WrittenTable> {
    let mut of_group = vec![0; column.words];
    let mut of_row = vec![0; column.words];
    let mut buffers = Buffers::default();
    sorter.drain(|postings| {
        for &Keyed { key, serial } in postings {
            let row = serial as u32;
            let mut is_equal = writer.group.size > 0 && key == writer.group.key;
            if is_equal && !ring.keys_are_whole() {
                column.read(writer.group.first_row, &mut of_group, &mut buffers)?;
                column.read(row, &mut of_row, &mut buffers)?;
                is_equal = of_group == of_row;
            }
            if !is_equal {
                writer.end_group()?;
            }
            writer.add_to_group(key, row)?;
        }
        meter.advance(postings.len())
    })?;
    writer.finish()
}

/// Rows with equal fingerprints, which become one posting.
#[derive(Default)]
struct Group {
    key: u64,
    size: usize,
    first_row: u32,
}

struct TableWriter {
    layout: Layout,
    row_count: u32,
    directory: PartWriter,
    tags: PartWriter,
    rows: NumberWriter,
    lists: PartWriter,
    slot_count: u64,
    posting_count: u32,
    list_length: usize,
    /// The latest, which may still grow.
    group: Group,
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
            posting_count: 0,
            list_length: 0,
            group: Group::default(),
        }
    }

    #[inline(always)]
    fn add_to_group(&mut self, key: u64, row: u32) -> Result<()> {
        self.group.key = key;
        self.group.size += 1;
        if self.group.size == 1 {
            self.group.first_row = row;
            return Ok(());
        }
        if self.group.size == 2 {
            let list = (self.list_length / LIST_STEP) as u32;
            self.add_posting(self.row_count + list)?;
            self.add_to_list(self.group.first_row)?;
        }
        self.add_to_list(row)
    }

    #[inline(always)]
    fn end_group(&mut self) -> Result<()> {
        match std::mem::take(&mut self.group.size) {
            0 => Ok(()),
            1 => self.add_posting(self.group.first_row),
            size => self.end_list(size),
        }
    }

    /// Adds at least one end mark, and as many as reach to where the next list may start.
    #[inline]
    fn end_list(&mut self, size: usize) -> Result<()> {
        for _ in size % LIST_STEP..LIST_STEP {
            self.add_to_list(LIST_END)?;
        }
        Ok(())
    }

    fn add_to_list(&mut self, row: u32) -> Result<()> {
        self.list_length += 1;
        self.lists.push_half(row)
    }

    #[inline(always)]
    fn add_posting(&mut self, row_or_list: u32) -> Result<()> {
        self.start_slots(self.layout.slot(self.group.key))?;
        self.posting_count += 1;
        self.tags.push_half(self.layout.tag(self.group.key))?;
        self.rows.push(row_or_list.into())
    }

    /// Has the slots that have not begun, up to and including `last`, start at the next posting.
    #[inline(always)]
    fn start_slots(&mut self, last: u64) -> Result<()> {
        while self.slot_count <= last {
            self.directory.push_half(self.posting_count)?;
            self.slot_count += 1;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<WrittenTable> {
        self.end_group()?;
        self.start_slots(self.layout.slots() as u64)?;
        Ok(WrittenTable {
            layout: self.layout,
            posting_count: self.posting_count,
            directory: self.directory.finish()?,
            tags: self.tags.finish()?,
            rows: self.rows.finish()?,
            lists: self.lists.finish()?,
        })
    }
}
