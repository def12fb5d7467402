//! Brings the rows of a load into the order of their ids. Those of one id stay in their own order,
//! wherever it matters.
//!
//! ```text
//! record: id | serial | tag | data's start | its length | attributes | words
//! ```
//!
//! Records order as their bytes do. Data waits apart, so that they stay small.

use std::io::SeekFrom;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::item::{Body, BodyBuf};
use crate::store::Header;
use crate::support::spill::{Resources, Sorter, Spill};
use crate::{IdKind, IdRef, Result};

/// Sorting records cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_RECORD_BYTES: usize = 64 << 20;
/// Rows of one id that follow each other share a record up to this size.
const MOST_SHARED_BYTES: usize = 16 << 10;

pub struct EntrySorter {
    /// While all rows are a number and one fingerprint.
    numbers: Option<Numbers>,
    records: Sorter<Box<[u8]>>,
    /// The latest record, and where its attributes end.
    open: (Vec<u8>, usize),
    serial: u64,
    data: DataLog,
    header: Header,
}

/// Rows as the id, the words, and for [`Repeats::Kept`] the tag.
struct Numbers {
    sorter: Sorter<u64>,
    words: usize,
    repeats: Repeats,
    room: Resources,
}

/// What becomes of the rows of one id.
#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    LastWins,
    /// They are to be kept, but the ids have risen so far, up to this one.
    NoneYet(Option<u64>),
    Kept,
}

impl Numbers {
    fn new(words: usize, repeats: Repeats, room: Resources) -> Self {
        let sorter = |stride| Sorter::new(room.folder.clone(), room.memory, stride);
        let sorter = match repeats {
            Repeats::Kept => sorter(2 + words).keeping_equals(),
            _ => sorter(1 + words),
        };
        Self { sorter, words, repeats, room }
    }

    #[inline]
    fn push(&mut self, id: u64, words: &[u64], tag: u64) -> Result<()> {
        match &mut self.repeats {
            Repeats::LastWins => {}
            Repeats::NoneYet(latest) if *latest < Some(id) => *latest = Some(id),
            _ => return self.push_tagged(id, words, tag),
        }
        self.sorter.push_fingerprint(id, words)
    }

    fn push_tagged(&mut self, id: u64, words: &[u64], tag: u64) -> Result<()> {
        if self.repeats != Repeats::Kept {
            let tagged = Self::new(self.words, Repeats::Kept, self.room.clone());
            let earlier = std::mem::replace(self, tagged);
            earlier.drain(|id, body, tag| self.push_tagged(id, body.words, tag))?;
        }
        let cell = |place: usize| match place.checked_sub(1) {
            None => id,
            Some(word) => words.get(word).copied().unwrap_or(tag),
        };
        self.sorter.extend((0..words.len() + 2).map(cell))
    }

    #[inline]
    fn drain(mut self, mut visit: impl FnMut(u64, Body, u64) -> Result<()>) -> Result<()> {
        self.sorter.finish()?;
        let words = self.words;
        let stride = 1 + words + usize::from(self.repeats == Repeats::Kept);
        self.sorter.read().for_each(|cells| {
            cells.chunks_exact(stride).try_for_each(|row| {
                let tag = row.get(1 + words).copied().unwrap_or(0);
                visit(row[0], Body::bare(&row[1..=words]), tag)
            })
        })
    }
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
        let half = Resources { memory: room.memory / 2, ..room.clone() };
        let is_plain = header.ids == IdKind::Number && *header.shape == Default::default();
        Self {
            records: Sorter::new(half.folder.clone(), half.memory.min(MOST_RECORD_BYTES), 1),
            numbers: is_plain.then(|| Numbers::new(header.width.words(), Repeats::LastWins, half)),
            open: Default::default(),
            serial: 0,
            data: DataLog { file: None, written: 0, latest: Vec::new(), room },
            header: header.clone(),
        }
    }

    /// Makes room for so many plain rows, as far as the budget goes.
    pub fn reserve(&mut self, rows: u64) {
        let cells = rows.saturating_mul(1 + self.header.width.words() as u64);
        self.numbers.iter_mut().for_each(|numbers| numbers.sorter.reserve(cells));
    }

    /// Has all rows of an id come out, though a plain index could make do with the last. Call it first.
    pub fn keep_repeats(&mut self) {
        if let Some(Numbers { repeats: repeats @ Repeats::LastWins, .. }) = &mut self.numbers {
            *repeats = Repeats::NoneYet(None);
        }
    }

    /// Whether each id will come out once.
    pub fn has_distinct_ids(&self) -> bool {
        self.numbers.as_ref().is_some_and(|numbers| numbers.repeats != Repeats::Kept)
    }

    /// `tag` comes back with the row, or with the first of several that share all but their fingerprints.
    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body, tag: u64) -> Result<()> {
        match (&mut self.numbers, id) {
            (Some(numbers), IdRef::Number(id)) if body.data.is_empty() => {
                numbers.push(id, body.words, tag)
            }
            _ => self.push_record(id, body, tag),
        }
    }

    fn push_record(&mut self, id: IdRef, body: Body, tag: u64) -> Result<()> {
        if let Some(numbers) = self.numbers.take() {
            numbers.drain(|id, body, tag| self.push_record(id.into(), body, tag))?;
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
            return numbers.drain(|id, body, tag| visit(id.into(), body, tag));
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
