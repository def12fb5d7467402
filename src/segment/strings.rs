//! Strings of bytes, one for each entry. They lie one after another, and numbers say where each ends.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::numbers::{Numbers, Rising};
use crate::Result;
use crate::store::{Buffer, Part, PartWriter, Sink, Written};

pub struct Strings {
    pub ends: Numbers,
    pub bytes: Part,
}

impl Strings {
    /// A string of more than `most` bytes is damage.
    pub fn get<'a>(
        &'a self,
        entry: u32,
        most: usize,
        [ends, bytes]: &'a mut [Buffer; 2],
    ) -> Result<&'a [u8]> {
        let mut end_of = |entry: u32| self.ends.get(entry as usize, ends);
        let start = entry.checked_sub(1).map_or(Ok(0), &mut end_of)? as usize;
        let end = end_of(entry)? as usize;
        let length = end.checked_sub(start).filter(|&length| length <= most);
        let length =
            length.ok_or_else(|| self.ends.part.damaged("an id or its data is malformed"))?;
        let words = self.bytes.words(start / 8..end.div_ceil(8), bytes)?;
        Ok(&cast_slice(words)[start % 8..][..length])
    }
}

pub struct StringWriter {
    sink: Arc<Sink>,
    /// How many strings there may be, which with the first one's length sizes the slabs.
    expected: usize,
    pub ends: Rising,
    part: Option<PartWriter>,
    length: u64,
    /// Those that fill no word yet.
    bytes: Vec<u8>,
}

impl StringWriter {
    pub fn new(sink: &Arc<Sink>, expected: usize, memory: usize) -> Self {
        let (sink, ends) = (sink.clone(), Rising::new(memory));
        Self { sink, expected, ends, part: None, length: 0, bytes: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, entry: u32, string: &[u8]) -> Result<()> {
        if !string.is_empty() {
            self.length += string.len() as u64;
            self.write(string)?;
        }
        self.ends.put(entry, self.length)
    }

    fn write(&mut self, string: &[u8]) -> Result<()> {
        let guess = (self.expected * string.len().clamp(32, 1024) / 8).min(1 << 20);
        let part = self.part.get_or_insert_with(|| self.sink.writer(guess));
        self.bytes.extend_from_slice(string);
        let (words, rest) = self.bytes.as_chunks();
        words.iter().try_for_each(|&word| part.push(u64::from_le_bytes(word)))?;
        self.bytes.drain(..self.bytes.len() - rest.len());
        Ok(())
    }

    /// The last of the ends; the ends and the bytes.
    pub fn finish(mut self, entries: u32) -> Result<(u64, [Written; 2])> {
        self.write(&[0; 7])?;
        let bytes = self.part.unwrap_or_else(|| self.sink.writer(0)).finish()?;
        Ok((self.ends.last, [self.ends.finish(entries, &self.sink)?, bytes]))
    }
}
