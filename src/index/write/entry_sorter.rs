//! Brings the rows of a load into the order of their ids. Those of one id stay in their own order,
//! wherever it matters.
//!
//! Rows that are only a number and a fingerprint are sorted as words, which is fastest. The first row
//! that has more turns them all into records of bytes.

use std::io::SeekFrom;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::item::Shape;
use crate::patch::{Patch, PatchBuf};
use crate::store::Header;
use crate::support::spill::{Resources, Sorter, Spill};
use crate::{IdKind, IdRef, Result};

/// Sorting records cannot be cancelled, so it is done in lanes that take a fraction of a second.
const MOST_LANE_BYTES: usize = 64 << 20;
/// Rows of one id that follow each other share a record up to this size.
const MOST_SHARED_BYTES: usize = 16 << 10;

/// Sorts rows within a memory budget. Each has an *origin*, which is a word that comes back with it.
pub struct EntrySorter {
    /// This has all rows, for as long as each is a number and one fingerprint.
    plain: Option<PlainSorter>,
    /// Whether those rows give empty data, on which they all agree. It is `None` before the first.
    plain_rows_erase: Option<bool>,
    records: RecordSorter,
}

impl EntrySorter {
    pub fn new(header: &Header, resources: Resources) -> Self {
        let half = Resources { memory: resources.memory / 2, ..resources.clone() };
        let is_plain = header.ids == IdKind::Number && *header.shape == Shape::default();
        let words = header.width.words();
        Self {
            plain: is_plain.then(|| PlainSorter::new(words, Repeats::LastWins, half)),
            plain_rows_erase: None,
            records: RecordSorter::new(header, resources),
        }
    }

    /// Makes room for so many plain rows, as far as the budget goes.
    pub fn reserve(&mut self, rows: u64) {
        if let Some(plain) = &mut self.plain {
            plain.reserve(rows);
        }
    }

    /// Has all rows of an id come out, though a plain index could make do with the last. Call it first.
    pub fn keep_repeats(&mut self) {
        if let Some(plain) = &mut self.plain {
            plain.keep_repeats();
        }
    }

    /// Whether each id will come out once.
    pub fn has_distinct_ids(&self) -> bool {
        self.plain.as_ref().is_some_and(|plain| plain.repeats != Repeats::Kept)
    }

    /// Of several rows that share all but their fingerprints, only the first one's `origin` may be kept.
    #[inline]
    pub fn push(&mut self, id: IdRef, row: Patch, origin: u64) -> Result<()> {
        let erases = row.data.is_some();
        let is_plain = !row.has_data() && *self.plain_rows_erase.get_or_insert(erases) == erases;
        match (&mut self.plain, id) {
            (Some(plain), IdRef::Number(id)) if is_plain => plain.push(id, row.words, origin),
            _ => self.push_record(id, row, origin),
        }
    }

    fn push_record(&mut self, id: IdRef, row: Patch, origin: u64) -> Result<()> {
        if let Some(mut plain) = self.plain.take() {
            let data = self.data_of_plain_rows();
            plain.sorter.finish()?;
            plain.drain(|id, words, origin| {
                self.records.push(id.into(), Patch { data, ..Patch::bare(words) }, origin)
            })?;
        }
        self.records.push(id, row, origin)
    }

    fn data_of_plain_rows(&self) -> Option<&'static [u8]> {
        (self.plain_rows_erase == Some(true)).then_some(&[])
    }

    /// Ends the input. Call it before [`Self::drain`].
    pub fn sort(&mut self) -> Result<()> {
        if let Some(plain) = &mut self.plain {
            return plain.sorter.finish();
        }
        self.records.close_record()?;
        self.records.sorter.finish()
    }

    /// Shows `visit` the rows in order, each with its origin.
    #[inline]
    pub fn drain(self, mut visit: impl FnMut(IdRef, Patch, u64) -> Result<()>) -> Result<()> {
        let data = self.data_of_plain_rows();
        match self.plain {
            Some(plain) => plain.drain(|id, words, origin| {
                visit(id.into(), Patch { data, ..Patch::bare(words) }, origin)
            }),
            None => self.records.drain(visit),
        }
    }
}

/// What becomes of the plain rows of one id.
#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    LastWins,
    /// They are to be kept, but the ids have risen so far, so there are none.
    NoneYet {
        latest_id: Option<u64>,
    },
    Kept,
}

/// Sorts rows as words: the id, the fingerprint, and with [`Repeats::Kept`] the origin.
struct PlainSorter {
    sorter: Sorter<u64>,
    /// The words of a fingerprint.
    words: usize,
    repeats: Repeats,
    resources: Resources,
}

impl PlainSorter {
    fn new(words: usize, repeats: Repeats, resources: Resources) -> Self {
        let stride = Self::stride(words, repeats);
        let mut sorter = Sorter::new(resources.folder.clone(), resources.memory, stride);
        if repeats == Repeats::Kept {
            sorter = sorter.keeping_equals();
        }
        Self { sorter, words, repeats, resources }
    }

    /// The words of a row.
    #[inline]
    fn stride(words: usize, repeats: Repeats) -> usize {
        1 + words + usize::from(repeats == Repeats::Kept)
    }

    fn reserve(&mut self, rows: u64) {
        self.sorter.reserve(rows.saturating_mul(1 + self.words as u64));
    }

    fn keep_repeats(&mut self) {
        if self.repeats == Repeats::LastWins {
            self.repeats = Repeats::NoneYet { latest_id: None };
        }
    }

    #[inline]
    fn push(&mut self, id: u64, fingerprint: &[u64], origin: u64) -> Result<()> {
        match &mut self.repeats {
            Repeats::LastWins => {}
            Repeats::NoneYet { latest_id } if *latest_id < Some(id) => *latest_id = Some(id),
            _ => return self.push_with_origin(id, fingerprint, origin),
        }
        self.sorter.push_fingerprint(id, fingerprint)
    }

    fn push_with_origin(&mut self, id: u64, fingerprint: &[u64], origin: u64) -> Result<()> {
        if self.repeats != Repeats::Kept {
            // The earlier rows need a word for their origin too.
            let wider = Self::new(self.words, Repeats::Kept, self.resources.clone());
            let mut earlier = std::mem::replace(self, wider);
            earlier.sorter.finish()?;
            earlier.drain(|id, words, origin| self.push_with_origin(id, words, origin))?;
        }
        // The sorter must get a whole row at once, from an iterator that knows its length.
        let last = fingerprint.len() + 1;
        self.sorter.extend((0..last + 1).map(|index| match index {
            0 => id,
            _ if index == last => origin,
            _ => fingerprint[index - 1],
        }))
    }

    #[inline]
    fn drain(self, mut visit: impl FnMut(u64, &[u64], u64) -> Result<()>) -> Result<()> {
        let words = self.words;
        let stride = Self::stride(words, self.repeats);
        self.sorter.read().for_each(|rows| {
            rows.chunks_exact(stride).try_for_each(|row| {
                let origin = row.get(1 + words).copied().unwrap_or(0);
                visit(row[0], &row[1..=words], origin)
            })
        })
    }
}

/// Sorts any rows as records, which order as their bytes do.
///
/// ```text
/// record: key | serial | origin | data's start | its length | what is given | attributes | fingerprints
/// ```
///
/// Data waits apart, so that the records stay small.
struct RecordSorter {
    sorter: Sorter<Box<[u8]>>,
    /// The latest record, to which further fingerprints may be added.
    open_record: Vec<u8>,
    /// What its first row gives, but for the fingerprints and the bytes of the data.
    open_attributes: Vec<Option<i64>>,
    open_gives_data: bool,
    next_serial: u64,
    data: DataLog,
    header: Header,
}

/// What follows a record's key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RecordHead {
    /// This is big-endian, so that the records of one id stay in their order.
    serial: [u8; 8],
    origin: u64,
    data_start: u64,
    data_bytes: u32,
    gives_data: u16,
    /// A bit for each attribute. Only those that are given follow.
    given_attributes: u16,
}

impl RecordSorter {
    fn new(header: &Header, resources: Resources) -> Self {
        let memory = (resources.memory / 2).min(MOST_LANE_BYTES);
        Self {
            sorter: Sorter::new(resources.folder.clone(), memory, 1),
            open_record: Vec::new(),
            open_attributes: Vec::new(),
            open_gives_data: false,
            next_serial: 0,
            data: DataLog::new(resources),
            header: header.clone(),
        }
    }

    fn push(&mut self, id: IdRef, row: Patch, origin: u64) -> Result<()> {
        let key = encode_key(id);
        if !self.can_share_record(&key, row) {
            self.close_record()?;
            self.start_record(&key, row, origin)?;
        }
        self.open_record.extend_from_slice(cast_slice(row.words));
        Ok(())
    }

    /// Whether a row adds nothing to the open record but its fingerprints.
    fn can_share_record(&self, key: &[u8], row: Patch) -> bool {
        self.header.shape.is_multi
            && !row.has_data()
            && (row.data.is_none() || self.open_gives_data)
            && self.open_record.len() < MOST_SHARED_BYTES
            && self.open_record.starts_with(key)
            && self.open_attributes == row.attributes
    }

    /// Writes all of a record but its fingerprints.
    fn start_record(&mut self, key: &[u8], row: Patch, origin: u64) -> Result<()> {
        let data = row.data.unwrap_or_default();
        let bit_if_given =
            |(column, value): (u16, &Option<i64>)| u16::from(value.is_some()) << column;
        let head = RecordHead {
            serial: self.next_serial.to_be_bytes(),
            origin,
            data_start: self.data.push(data)?,
            data_bytes: data.len() as u32,
            gives_data: row.data.is_some().into(),
            given_attributes: (0..).zip(row.attributes).map(bit_if_given).sum(),
        };
        self.next_serial += 1;
        self.open_record.extend_from_slice(key);
        self.open_record.extend_from_slice(bytes_of(&head));
        for value in row.attributes.iter().flatten() {
            self.open_record.extend_from_slice(bytes_of(value));
        }
        row.attributes.clone_into(&mut self.open_attributes);
        self.open_gives_data = row.data.is_some();
        Ok(())
    }

    /// Reads what follows a record's key, and returns its origin.
    #[inline]
    fn read_row(&self, record: &[u8], row: &mut PatchBuf) -> Result<u64> {
        let (head, mut rest) = record.split_at(size_of::<RecordHead>());
        let head: RecordHead = pod_read_unaligned(head);

        row.attributes.clear();
        for column in 0..self.header.shape.attributes.len() {
            let is_given = head.given_attributes >> column & 1 == 1;
            let bytes = if is_given { rest.split_off(..size_of::<i64>()) } else { None };
            row.attributes.push(bytes.map(pod_read_unaligned));
        }
        // The words are copied, since they may not be aligned.
        row.words.resize(rest.len() / 8, 0);
        cast_slice_mut(&mut row.words).copy_from_slice(rest);

        if head.gives_data == 0 {
            row.omit_data();
        } else {
            let data = row.give_data();
            data.resize(head.data_bytes as usize, 0);
            self.data.read(head.data_start, data)?;
        }
        Ok(head.origin)
    }

    fn close_record(&mut self) -> Result<()> {
        if !self.open_record.is_empty() {
            self.sorter.push(self.open_record[..].into())?;
            self.open_record.clear();
        }
        Ok(())
    }

    #[inline]
    fn drain(self, mut visit: impl FnMut(IdRef, Patch, u64) -> Result<()>) -> Result<()> {
        let mut text = Vec::new();
        let mut row = PatchBuf::default();
        let mut visit_record = |record: &[u8]| {
            let (key, rest) = record.split_at(key_length(record, self.header.ids));
            let origin = self.read_row(rest, &mut row)?;
            match self.header.ids {
                IdKind::Number => {
                    let number = u64::from_be_bytes(pod_read_unaligned(key));
                    visit(IdRef::Number(number), row.get(), origin)
                }
                IdKind::Text => {
                    decode_text_key(key, &mut text);
                    visit(IdRef::Text(&String::from_utf8_lossy(&text)), row.get(), origin)
                }
            }
        };
        self.sorter
            .read()
            .for_each(|records| records.iter().try_for_each(|record| visit_record(record)))
    }
}

/// An id as bytes that order as it does, whatever follows them.
fn encode_key(id: IdRef) -> Vec<u8> {
    match id {
        IdRef::Number(number) => number.to_be_bytes().to_vec(),
        // UTF-8 has no byte 0xff, so adding 1 to each frees 0 to mark the end.
        IdRef::Text(text) => text.bytes().map(|byte| byte + 1).chain([0]).collect(),
    }
}

/// The length of the key that starts a record.
#[inline]
fn key_length(record: &[u8], kind: IdKind) -> usize {
    match kind {
        IdKind::Number => size_of::<u64>(),
        IdKind::Text => record.iter().take_while(|&&byte| byte != 0).count() + 1,
    }
}

#[inline]
fn decode_text_key(key: &[u8], text: &mut Vec<u8>) {
    let without_end = &key[..key.len() - 1];
    text.clear();
    text.extend(without_end.iter().map(|byte| byte - 1));
}

/// The rows' data, one after another: in a file, and the latest in memory.
struct DataLog {
    file: Option<Spill>,
    /// The bytes in the file.
    written: u64,
    latest: Vec<u8>,
    resources: Resources,
}

impl DataLog {
    fn new(resources: Resources) -> Self {
        Self { file: None, written: 0, latest: Vec::new(), resources }
    }

    /// Appends a row's data, and returns where it starts.
    fn push(&mut self, data: &[u8]) -> Result<u64> {
        if !data.is_empty() && self.latest.len() + data.len() > self.resources.memory / 8 {
            self.spill()?;
        }
        let start = self.written + self.latest.len() as u64;
        self.latest.extend_from_slice(data);
        Ok(start)
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(Spill::new(&self.resources.folder)?),
        };
        file.write_bytes(SeekFrom::End(0), &self.latest)?;
        self.written += self.latest.len() as u64;
        self.latest.clear();
        Ok(())
    }

    /// Reads one row's data, which lies wholly in the file or wholly in memory.
    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        if let Some(offset) = start.checked_sub(self.written) {
            out.copy_from_slice(&self.latest[offset as usize..][..out.len()]);
        } else if let Some(file) = &self.file
            && !out.is_empty()
        {
            file.read_bytes(start, out)?;
        }
        Ok(())
    }
}
