//! Whether a table is in order and holds exactly the rows of its column.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use super::buffers::Buffers;
use super::reader::Segment;
use crate::Result;
use crate::store::{Access, Buffer};
use crate::support::progress::Meter;

/// The items that are read at a time.
const STEP: u32 = 1 << 12;

/// A set's size and the sum of its members' hashes, whatever their order.
#[derive(Default, PartialEq)]
struct Digest(u64, u64);

impl Digest {
    fn add(&mut self, key: u64, row: u32) {
        *self = Self(self.0 + 1, self.1.wrapping_add(xxh3_64(cast_slice(&[key, row.into()]))));
    }
}

impl Segment {
    /// Removed ones too, since a search for an id passes over them.
    pub fn check_entries(&self, meter: &Meter) -> Result<()> {
        let [own, earlier] = &mut [Access::Stream; 2].map(Buffers::new);
        let (mut last_number, mut rows, mut data_bytes) = (0, 0..0, 0);
        for entry in 0..self.entries() {
            let number = self.ids.strings.ends.get(entry as usize, &mut own.ids[0])?;
            if number < std::mem::replace(&mut last_number, number)
                || entry > 0 && self.ids.get(entry, own)? <= self.ids.get(entry - 1, earlier)?
            {
                return Err(self.damaged("its ids are out of order"));
            }
            rows = self.owners.rows(entry..entry + 1, own)?;
            for row in rows.clone() {
                if self.owners.entry(row, earlier)? != entry {
                    return Err(self.owners.malformed());
                }
            }
            data_bytes += self.data(entry, own)?.len() as u64;
            meter.pulse_at(entry.into())?;
        }
        self.ids.get(0, own)?;
        match (last_number, rows.end, data_bytes)
            == (self.ids.last_number, self.rows(), self.data_bytes)
        {
            true => Ok(()),
            false => Err(self.damaged("its ids are out of order")),
        }
    }

    pub fn check_table(&self, number: usize, meter: &Meter) -> Result<()> {
        let (layout, mut expected) = (self.tables[number].layout, Digest::default());
        let fingerprint = &mut vec![0; self.column.words];
        self.column.stream(|first, tile| {
            for index in 0..tile.len() {
                tile.read(index, fingerprint);
                let key = self.ring.key(fingerprint, number);
                let known = layout.known_key(layout.prefix(key), layout.tag(key));
                expected.add(known, first + index as u32);
            }
            meter.advance(tile.len())
        })?;
        match self.digest_of_table(number, meter)? == expected {
            true => Ok(()),
            false => Err(self.damaged("its tables hold different entries")),
        }
    }

    fn digest_of_table(&self, number: usize, meter: &Meter) -> Result<Digest> {
        let (table, mut digest, mut last_key) = (&self.tables[number], Digest::default(), 0);
        let (layout, [directory, tags]) = (table.layout, &mut [Access::Stream; 2].map(Buffer::new));
        let buffers = &mut Buffers::new(Access::Stream);
        let (first, other) = (&mut vec![0; self.column.words], &mut vec![0; self.column.words]);
        let disorder = || self.damaged("a table is out of order");
        for slot in 0..layout.slots() as u32 {
            let items = table.items(slot..slot + 1, directory)?;
            for start in items.clone().step_by(STEP as usize) {
                for (item, &tag) in
                    (start..).zip(table.tags(start..items.end.min(start + STEP), tags)?)
                {
                    let key = layout.known_key(slot >> layout.cell_bits, tag);
                    let own_slot = key >> (64 - layout.prefix_bits - layout.cell_bits);
                    if key < std::mem::replace(&mut last_key, key) || own_slot != u64::from(slot) {
                        return Err(disorder());
                    }
                    let (mut rows, mut last_row) = (table.rows(item, buffers)?, None);
                    if rows.is_list() {
                        self.column.read(rows.first(), first, buffers)?;
                    }
                    while let Some(row) = rows.take(table, buffers)? {
                        if let Some(last_row) = last_row.replace(row) {
                            self.column.read(row, other, buffers)?;
                            if last_row >= row || first != other {
                                return Err(disorder());
                            }
                        }
                        digest.add(key, row);
                        meter.pulse_at(digest.0)?;
                    }
                    // Lists that share their rows could otherwise take for ever.
                    if digest.0 > u64::from(self.rows()) || last_row.is_none() {
                        return Err(disorder());
                    }
                }
            }
        }
        Ok(digest)
    }
}
