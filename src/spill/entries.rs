//! Brings the rows of a load into the order of their ids. Those of one id stay in their own order.
//!
//! ```text
//! record: id | serial | tag | data's start | its length | attributes | words
//! ```
//!
//! Records order as their bytes do. Data waits apart, so that they stay small.

use std::io::SeekFrom;

use bytemuck::{cast_slice, cast_slice_mut};

use super::file::Spill;
use super::sorter::{Resources, Sorter};
use crate::item::{Body, BodyBuf};
use crate::store::Header;
use crate::{IdKind, IdRef, Result};

/// Sorting records cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_RECORD_BYTES: usize = 64 << 20;
/// Rows of one id that follow each other share a record up to this size.
const MOST_SHARED_BYTES: usize = 16 << 10;

pub(crate) struct EntrySorter {
    /// While all rows are a number and one fingerprint, of which the last wins: the id, and the words.
    numbers: Option<Sorter<u64>>,
    records: Sorter<Box<[u8]>>,
    /// The latest record, and where its attributes end.
    open: (Vec<u8>, usize),
    serial: u64,
    data: DataLog,
    header: Header,
}

/// The rows' data, one after another: in a file, and the latest in memory.
struct DataLog {
    file: Option<Spill>,
    written: u64,
    latest: Vec<u8>,
    room: Resources,
}

impl DataLog {
    /// Returns where it starts.
    fn push(&mut self, data: &[u8]) -> Result<u64> {
        if self.latest.len() + data.len() > self.room.memory / 8 && !data.is_empty() {
            let file = self.file.take().map_or_else(|| Spill::new(&self.room.folder), Ok)?;
            self.file.insert(file).write_bytes(SeekFrom::End(0), &self.latest)?;
            self.written += self.latest.len() as u64;
            self.latest.clear();
        }
        self.latest.extend_from_slice(data);
        Ok(self.written + (self.latest.len() - data.len()) as u64)
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        match (start.checked_sub(self.written), &self.file) {
            (Some(start), _) => out.copy_from_slice(&self.latest[start as usize..][..out.len()]),
            (None, Some(file)) if !out.is_empty() => file.read_bytes(start, out)?,
            _ => {}
        }
        Ok(())
    }
}

impl EntrySorter {
    pub fn new(header: &Header, room: Resources) -> Self {
        let (memory, folder) = (room.memory / 2, || room.folder.clone());
        let is_plain = header.ids == IdKind::Number && *header.shape == Default::default();
        Self {
            numbers: is_plain.then(|| Sorter::new(folder(), memory, 1 + header.width.words())),
            records: Sorter::new(folder(), memory.min(MOST_RECORD_BYTES), 1),
            open: Default::default(),
            serial: 0,
            data: DataLog { file: None, written: 0, latest: Vec::new(), room },
            header: header.clone(),
        }
    }

    /// Makes room for so many plain rows, as far as the budget goes.
    pub fn reserve(&mut self, rows: u64) {
        let cells = rows.saturating_mul(1 + self.header.width.words() as u64);
        self.numbers.iter_mut().for_each(|numbers| numbers.reserve(cells));
    }

    /// Whether each id will come out once.
    pub fn has_distinct_ids(&self) -> bool {
        self.numbers.is_some()
    }

    /// `tag` comes back with the row, or with the first of several that share all but their fingerprints.
    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body, tag: u64) -> Result<()> {
        match (&mut self.numbers, id) {
            (Some(numbers), IdRef::Number(id)) if body.data.is_empty() => {
                numbers.push_entry(id, body.words)
            }
            _ => self.push_record(id, body, tag),
        }
    }

    fn push_record(&mut self, id: IdRef, body: Body, tag: u64) -> Result<()> {
        if let Some(numbers) = self.numbers.take() {
            let words = self.header.width.words();
            drain_numbers(numbers, words, |id, body, tag| self.push_record(id, body, tag))?;
        }
        let key = match id {
            IdRef::Number(number) => number.to_be_bytes().to_vec(),
            // UTF-8 has no byte 0xff, which frees 0 to mark the end.
            IdRef::Text(text) => text.bytes().map(|byte| byte + 1).chain([0]).collect(),
        };
        let (open, head) = &self.open;
        let goes_on =
            self.header.shape.is_multi && body.data.is_empty() && open.len() < MOST_SHARED_BYTES;
        if !(goes_on
            && open.starts_with(&key)
            && open[..*head].ends_with(cast_slice(body.attributes)))
        {
            self.end_record()?;
            let numbers =
                [self.serial.to_be(), tag, self.data.push(body.data)?, body.data.len() as u64];
            self.open.0.extend(key);
            self.open.0.extend_from_slice(cast_slice(&numbers));
            self.open.0.extend_from_slice(cast_slice(body.attributes));
            (self.open.1, self.serial) = (self.open.0.len(), self.serial + 1);
        }
        self.open.0.extend_from_slice(cast_slice(body.words));
        Ok(())
    }

    fn end_record(&mut self) -> Result<()> {
        if !self.open.0.is_empty() {
            self.records.push(self.open.0[..].into())?;
            self.open.0.clear();
        }
        Ok(())
    }

    #[inline]
    pub fn drain(mut self, mut visit: impl FnMut(IdRef, Body, u64) -> Result<()>) -> Result<()> {
        if let Some(numbers) = self.numbers {
            return drain_numbers(numbers, self.header.width.words(), visit);
        }
        self.end_record()?;
        let (mut text, mut words, mut body) = (Vec::new(), Vec::<u64>::new(), BodyBuf::default());
        self.records.drain(usize::MAX, |record| {
            let end = record
                .iter()
                .position(|&byte| byte == 0)
                .filter(|_| self.header.ids == IdKind::Text);
            let (key, rest) = record.split_at(end.map_or(8, |end| end + 1));
            words.resize(rest.len() / 8, 0);
            cast_slice_mut(&mut words).copy_from_slice(rest);
            let (attributes, fingerprints) =
                words[4..].split_at(self.header.shape.attributes.len());
            body.data.resize(words[3] as usize, 0);
            self.data.read(words[2], &mut body.data)?;
            let body =
                Body { words: fingerprints, attributes: cast_slice(attributes), data: &body.data };
            let Some(end) = end else {
                return visit(
                    u64::from_be(bytemuck::pod_read_unaligned(key)).into(),
                    body,
                    words[1],
                );
            };
            text.clear();
            text.extend(key[..end].iter().map(|byte| byte - 1));
            visit(IdRef::Text(&String::from_utf8_lossy(&text)), body, words[1])
        })
    }
}

#[inline]
fn drain_numbers(
    mut numbers: Sorter<u64>,
    words: usize,
    mut visit: impl FnMut(IdRef, Body, u64) -> Result<()>,
) -> Result<()> {
    numbers.finish()?;
    numbers.read().for_each(|cells| {
        cells
            .chunks_exact(1 + words)
            .try_for_each(|own| visit(own[0].into(), Body::bare(&own[1..]), 0))
    })
}
