//! Writes all of a segment that goes by entry: ids, owners, data and attributes.

use std::sync::Arc;

use super::numbers::Rising;
use super::strings::{StringWriter, WrittenStrings};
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

pub struct WrittenEntries {
    pub first_id: u64,
    pub ids: WrittenStrings,
    pub extras: u32,
    pub by_row: Written,
    pub by_entry: Written,
    pub data: WrittenStrings,
    pub attributes: Vec<Written>,
}

impl EntryWriter {
    pub fn new(sink: &Arc<Sink>, expected: usize, attributes: usize, memory: usize) -> Self {
        Self {
            entries: 0,
            extras: 0,
            first_id: 0,
            ids: StringWriter::new(sink, expected, memory / 2),
            by_row: Rising::new(memory / 4),
            by_entry: Rising::new(memory / 4),
            data: StringWriter::new(sink, expected, memory / 2),
            attributes: (0..attributes).map(|_| sink.writer(expected)).collect(),
        }
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body, rows: u32) -> Result<()> {
        let entry = self.entries;
        match id {
            IdRef::Number(number) if entry == 0 => self.first_id = number,
            IdRef::Number(number) => {
                let gap = number - self.first_id - u64::from(entry);
                self.ids.ends.put(entry, gap)?;
            }
            IdRef::Text(text) => self.ids.push(entry, text.as_bytes())?,
        }

        if self.extras > 0 || rows > 1 {
            let before = self.extras;
            self.extras += rows - 1;
            for extras in before..self.extras + 1 {
                let row = entry + extras;
                self.by_row.put(row, extras.into())?;
            }
            self.by_entry.put(entry, self.extras.into())?;
        }

        for (column, &value) in self.attributes.iter_mut().zip(body.attributes) {
            column.push(value as u64)?;
        }
        self.entries += 1;
        self.data.push(entry, body.data)
    }

    pub fn finish(self, sink: &Arc<Sink>) -> Result<WrittenEntries> {
        Ok(WrittenEntries {
            first_id: self.first_id,
            extras: self.extras,
            ids: self.ids.finish(self.entries)?,
            data: self.data.finish(self.entries)?,
            by_row: self.by_row.finish(self.entries + self.extras, sink)?,
            by_entry: self.by_entry.finish(self.entries, sink)?,
            attributes: self
                .attributes
                .into_iter()
                .map(PartWriter::finish)
                .collect::<Result<_>>()?,
        })
    }
}
