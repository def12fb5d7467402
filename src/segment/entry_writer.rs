//! Writes all of a segment that goes by entry: ids, owners, data and attributes.

use std::sync::Arc;

use super::numbers::Rising;
use super::strings::StringWriter;
use crate::item::Body;
use crate::store::{PartWriter, Sink, Written};
use crate::{IdRef, Result};

pub struct EntryWriter {
    pub entries: u32,
    extras: u32,
    first_id: u64,
    ids: StringWriter,
    by_row: Rising,
    by_entry: Rising,
    data: StringWriter,
    attributes: Vec<PartWriter>,
}

/// What stands before the tables in a segment's listing, and what after them.
pub struct EntryParts {
    pub ids: ([u64; 2], [Written; 2]),
    pub items: ([u64; 2], Vec<Written>),
}

impl EntryWriter {
    pub fn new(sink: &Arc<Sink>, expected: usize, attributes: usize, memory: usize) -> Self {
        let [ids, data] = [(); 2].map(|()| StringWriter::new(sink, expected, memory / 2));
        let [by_row, by_entry] = [memory / 4; 2].map(Rising::new);
        let attributes = (0..attributes).map(|_| sink.writer(expected)).collect();
        Self { entries: 0, extras: 0, first_id: 0, ids, by_row, by_entry, data, attributes }
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body, rows: u32) -> Result<()> {
        let entry = self.entries;
        match id {
            IdRef::Number(number) if entry == 0 => self.first_id = number,
            IdRef::Number(own) => {
                self.ids.ends.put(entry, own - self.first_id - u64::from(entry))?
            }
            IdRef::Text(text) => self.ids.push(entry, text.as_bytes())?,
        }
        if self.extras > 0 || rows > 1 {
            let before = self.extras;
            self.extras += rows - 1;
            (before..=self.extras).try_for_each(|own| self.by_row.put(entry + own, own.into()))?;
            self.by_entry.put(entry, self.extras.into())?;
        }
        for (column, &value) in self.attributes.iter_mut().zip(body.attributes) {
            column.push(value as u64)?;
        }
        self.entries += 1;
        self.data.push(entry, body.data)
    }

    pub fn finish(self, sink: &Arc<Sink>) -> Result<EntryParts> {
        let (last_number, ids) = self.ids.finish(self.entries)?;
        let (data_bytes, data) = self.data.finish(self.entries)?;
        let by_row = self.by_row.finish(self.entries + self.extras, sink)?;
        let mut parts = vec![by_row, self.by_entry.finish(self.entries, sink)?];
        parts.extend(data);
        for column in self.attributes {
            parts.push(column.finish()?);
        }
        let items = ([self.extras.into(), data_bytes], parts);
        Ok(EntryParts { ids: ([self.first_id, last_number], ids), items })
    }
}
