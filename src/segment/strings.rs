//! Strings of bytes, one for each entry. They lie one after another, and numbers say where each ends.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::buffers::StringBuffers;
use super::numbers::{Numbers, Rising};
use crate::Result;
use crate::store::{Part, PartWriter, Sink, Written};

pub struct Strings {
    pub ends: Numbers,
    pub bytes: Part,
}

impl Strings {
    /// A string of more than `most` bytes is damage.
    pub(super) fn get<'a>(
        &'a self,
        entry: u32,
        most: usize,
        buffers: &'a mut StringBuffers,
    ) -> Result<&'a [u8]> {
        let start = match entry.checked_sub(1) {
            Some(previous) => self.ends.get(previous as usize, &mut buffers.ends)? as usize,
            None => 0,
        };
        let end = self.ends.get(entry as usize, &mut buffers.ends)? as usize;
        let Some(length) = end.checked_sub(start).filter(|&length| length <= most) else {
            return Err(self.ends.part.damaged("an id or its data is malformed"));
        };
        let words = self.bytes.words(start / 8..end.div_ceil(8), &mut buffers.bytes)?;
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
    /// The last bytes, which fill no word yet.
    unwritten: Vec<u8>,
}

pub struct WrittenStrings {
    pub last_end: u64,
    pub ends: Written,
    pub bytes: Written,
}

impl StringWriter {
    pub fn new(sink: &Arc<Sink>, expected: usize, memory: usize) -> Self {
        Self {
            sink: sink.clone(),
            expected,
            ends: Rising::new(memory),
            part: None,
            length: 0,
            unwritten: Vec::new(),
        }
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
        let part = self
            .part
            .get_or_insert_with(|| self.sink.writer(guess_words(self.expected, string.len())));
        self.unwritten.extend_from_slice(string);
        let (words, rest) = self.unwritten.as_chunks();
        for &word in words {
            part.push(u64::from_le_bytes(word))?;
        }
        self.unwritten.drain(..self.unwritten.len() - rest.len());
        Ok(())
    }

    pub fn finish(mut self, entries: u32) -> Result<WrittenStrings> {
        // The padding completes a word that has been begun, and no other.
        self.write(&[0; 7])?;
        let bytes = self.part.unwrap_or_else(|| self.sink.writer(0)).finish()?;
        let last_end = self.ends.last;
        let ends = self.ends.finish(entries, &self.sink)?;
        Ok(WrittenStrings { last_end, ends, bytes })
    }
}

/// The words that `count` strings may take. One length says little, so it is trusted only within bounds.
fn guess_words(count: usize, first_length: usize) -> usize {
    const MOST_WORDS: usize = 1 << 20;
    let typical_length = first_length.clamp(32, 1024);
    (count * typical_length / 8).min(MOST_WORDS)
}
