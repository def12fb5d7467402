//! Whether a segment's entries are in order, and each table is in order and holds exactly the rows of
//! the column.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::Buffers;
use super::reader::Segment;
use super::table::Table;
use crate::store::{Access, Buffer};
use crate::support::progress::Meter;
use crate::{Error, Result};

/// The postings that are read at a time.
const STEP: u32 = 1 << 12;

/// A set's size and the sum of its members' hashes, whatever their order.
#[derive(Default, PartialEq)]
struct Digest {
    size: u64,
    hash_sum: u64,
}

impl Digest {
    fn add(&mut self, key: u64, row: u32) {
        self.size += 1;
        self.hash_sum = self.hash_sum.wrapping_add(xxh3_64(cast_slice(&[key, row.into()])));
    }
}

impl Segment {
    /// Checks removed ones too, since a search for an id passes over them.
    pub fn check_entries(&self, meter: &Meter) -> Result<()> {
        let out_of_order = || self.damaged("its ids are out of order");
        let mut buffers = Buffers::new(Access::Stream);
        // For what is compared with a read that is still held.
        let mut spare = Buffers::new(Access::Stream);
        let mut last_number = 0;
        let mut row_count = 0;
        let mut data_bytes = 0;
        for entry in 0..self.entries() {
            let number = self.ids.strings.ends.get(entry as usize, &mut buffers.ids.ends)?;
            if number < last_number {
                return Err(out_of_order());
            }
            last_number = number;
            if entry > 0
                && self.ids.get(entry, &mut buffers)? <= self.ids.get(entry - 1, &mut spare)?
            {
                return Err(out_of_order());
            }

            let rows = self.owners.rows(entry..entry + 1, &mut buffers)?;
            row_count = rows.end;
            for row in rows {
                if self.owners.entry(row, &mut spare)? != entry {
                    return Err(self.owners.malformed());
                }
            }
            data_bytes += self.data(entry, &mut buffers)?.len() as u64;
            meter.pulse_at(entry.into())?;
        }

        // The only id of a segment has been compared with none, so it has not been read yet.
        self.ids.get(0, &mut buffers)?;
        let totals_agree = last_number == self.ids.last_number
            && row_count == self.rows()
            && data_bytes == self.data_bytes;
        if totals_agree { Ok(()) } else { Err(out_of_order()) }
    }

    pub fn check_table(&self, number: usize, meter: &Meter) -> Result<()> {
        let expected = self.digest_of_column(number, meter)?;
        if TableWalk::new(self, number, meter).digest()? != expected {
            return Err(self.damaged("its tables hold different entries"));
        }
        Ok(())
    }

    /// Of each row, with as much of its key as that `table` knows.
    fn digest_of_column(&self, table: usize, meter: &Meter) -> Result<Digest> {
        let layout = self.tables[table].layout;
        let mut digest = Digest::default();
        let mut fingerprint = vec![0; self.column.words];
        self.column.stream(|first, tile| {
            for index in 0..tile.len() {
                tile.read(index, &mut fingerprint);
                let key = self.ring.key(&fingerprint, table);
                let known = layout.known_key(layout.prefix(key), layout.tag(key));
                digest.add(known, first + index as u32);
            }
            meter.advance(tile.len())
        })?;
        Ok(digest)
    }
}

/// Goes through a table, checks its order, and sums up what it holds.
struct TableWalk<'a> {
    segment: &'a Segment,
    table: &'a Table,
    meter: &'a Meter<'a>,
    digest: Digest,
    buffers: Buffers,
    /// The fingerprints of a list's first row and of a later one.
    first: Vec<u64>,
    later: Vec<u64>,
}

impl<'a> TableWalk<'a> {
    fn new(segment: &'a Segment, table: usize, meter: &'a Meter<'a>) -> Self {
        Self {
            segment,
            table: &segment.tables[table],
            meter,
            digest: Digest::default(),
            buffers: Buffers::new(Access::Stream),
            first: vec![0; segment.column.words],
            later: vec![0; segment.column.words],
        }
    }

    fn digest(mut self) -> Result<Digest> {
        let table = self.table;
        let layout = table.layout;
        let mut directory_buffer = Buffer::new(Access::Stream);
        let mut tag_buffer = Buffer::new(Access::Stream);
        let mut last_key = 0;
        for slot in 0..layout.slots() as u32 {
            let postings = table.postings(slot..slot + 1, &mut directory_buffer)?;
            for start in postings.clone().step_by(STEP as usize) {
                let tags = table.tags(start..postings.end.min(start + STEP), &mut tag_buffer)?;
                for (posting, &tag) in (start..).zip(tags) {
                    let key = layout.known_key(slot >> layout.sub_bucket_bits, tag);
                    if key < last_key || layout.slot(key) != u64::from(slot) {
                        return Err(self.out_of_order());
                    }
                    last_key = key;
                    self.add_posting(posting, key)?;
                }
            }
        }
        Ok(self.digest)
    }

    /// Its rows must ascend, and all have one fingerprint.
    #[inline]
    fn add_posting(&mut self, posting: u32, key: u64) -> Result<()> {
        let column = &self.segment.column;
        let mut rows = self.table.rows(posting, &mut self.buffers)?;
        if rows.is_list() {
            column.read(rows.first(), &mut self.first, &mut self.buffers)?;
        }

        let mut last_row = None;
        while let Some(row) = rows.take(self.table, &mut self.buffers)? {
            if let Some(last_row) = last_row {
                column.read(row, &mut self.later, &mut self.buffers)?;
                if last_row >= row || self.first != self.later {
                    return Err(self.out_of_order());
                }
            }
            last_row = Some(row);
            self.digest.add(key, row);
            self.meter.pulse_at(self.digest.size)?;
        }

        // Lists that share their rows could otherwise take for ever.
        if self.digest.size > u64::from(column.rows) || last_row.is_none() {
            return Err(self.out_of_order());
        }
        Ok(())
    }

    fn out_of_order(&self) -> Error {
        self.segment.damaged("a table is out of order")
    }
}
