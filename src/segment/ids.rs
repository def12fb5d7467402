//! The ids by row, which ascend.
//!
//! A number id is the first id, plus its row, plus its *gap*: how many numbers have been skipped so
//! far. Consecutive ids have no gaps and take no space. Text ids lie one after another, and their
//! numbers say where each ends.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::buffers::Buffers;
use super::numbers::{Numbers, Rising};
use crate::store::{Part, PartWriter, Sink, Written};
use crate::{IdKind, IdRef, MAX_ID_BYTES, Result};

pub struct Ids {
    pub kind: IdKind,
    pub rows: u32,
    pub first: u64,
    /// The last of the numbers, which is the largest.
    pub last_number: u64,
    pub numbers: Numbers,
    pub texts: Part,
}

impl Ids {
    /// For number ids.
    #[inline(always)]
    pub fn number(&self, row: u32, buffers: &mut Buffers) -> Result<u64> {
        let gap = self.numbers.get(row as usize, &mut buffers.numbers)?;
        Ok(self.first.wrapping_add(row.into()).wrapping_add(gap))
    }

    fn bytes<'a>(&'a self, row: u32, buffers: &'a mut Buffers) -> Result<&'a [u8]> {
        let mut end_of = |row: u32| self.numbers.get(row as usize, &mut buffers.numbers);
        let start = row.checked_sub(1).map_or(Ok(0), &mut end_of)? as usize;
        let end = end_of(row)? as usize;
        let length = end.checked_sub(start).filter(|&length| length <= MAX_ID_BYTES);
        let length = length.ok_or_else(|| self.texts.damaged("an id is malformed"))?;
        let words = self.texts.words(start / 8..end.div_ceil(8), &mut buffers.texts)?;
        Ok(&cast_slice(words)[start % 8..][..length])
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, row: u32, buffers: &'a mut Buffers) -> Result<IdRef<'a>> {
        if self.kind == IdKind::Number {
            return self.number(row, buffers).map(IdRef::Number);
        }
        let text = str::from_utf8(self.bytes(row, buffers)?);
        text.map(IdRef::Text).map_err(|_| self.texts.damaged("an id is malformed"))
    }

    /// The first row whose id is not below `id`. Where `near` is not past that row, the search
    /// widens from there, which is quick for ids that come in order.
    pub fn seek(&self, id: IdRef, near: Option<u32>, buffers: &mut Buffers) -> Result<u32> {
        let (mut low, mut high) = (near.unwrap_or(0), self.rows);
        if let IdRef::Number(number) = id {
            let ahead = number.saturating_sub(self.first);
            high = ahead.min(high.into()) as u32;
            low = low.max(ahead.saturating_sub(self.last_number).min(high.into()) as u32);
        }
        let mut step = if near.is_some() { 0 } else { u32::MAX };
        while low < high {
            let row = low + step.min((high - low) / 2);
            let is_below = match id {
                IdRef::Number(number) => self.number(row, buffers)? < number,
                IdRef::Text(text) => self.bytes(row, buffers)? < text.as_bytes(),
            };
            (low, high) = if is_below { (row + 1, high) } else { (low, row) };
            step = step.saturating_mul(2) | 1;
        }
        Ok(low)
    }
}

pub struct IdWriter {
    first: u64,
    rows: u64,
    numbers: Rising,
    texts: PartWriter,
    text_bytes: u64,
    /// Those that fill no word yet.
    bytes: Vec<u8>,
}

impl IdWriter {
    pub fn new(sink: &Arc<Sink>, expected_text_bytes: usize, memory: usize) -> Self {
        let (numbers, texts) = (Rising::new(memory), sink.writer(expected_text_bytes / 8));
        Self { first: 0, rows: 0, numbers, texts, text_bytes: 0, bytes: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, id: IdRef) -> Result<()> {
        self.rows += 1;
        match id {
            IdRef::Number(number) => {
                if self.rows == 1 {
                    self.first = number;
                }
                self.numbers.push(number - self.first - (self.rows - 1))
            }
            IdRef::Text(text) => {
                self.bytes.extend_from_slice(text.as_bytes());
                self.text_bytes += text.len() as u64;
                self.write_whole_words()?;
                self.numbers.push(self.text_bytes)
            }
        }
    }

    fn write_whole_words(&mut self) -> Result<()> {
        let (words, rest) = self.bytes.as_chunks();
        words.iter().try_for_each(|&word| self.texts.push(u64::from_le_bytes(word)))?;
        self.bytes.drain(..self.bytes.len() - rest.len());
        Ok(())
    }

    /// The first id and the last number; the numbers and the texts.
    pub fn finish(mut self, sink: &Arc<Sink>) -> Result<([u64; 2], [Written; 2])> {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.write_whole_words()?;
        let (numbers, last_number) = self.numbers.finish(sink)?;
        Ok(([self.first, last_number], [numbers, self.texts.finish()?]))
    }
}
