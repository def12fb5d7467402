//! A list of byte strings that keeps in a temporary file what does not fit its memory.

use crate::Result;
use crate::spill::Paged;

/// Each string comes with `N` numbers.
pub(super) struct Blobs<const N: usize> {
    /// The strings, each padded to whole words.
    words: Paged<[u8; 8]>,
    word_count: u64,
    /// For each string, its first word and its length.
    spans: Paged<[u64; 2]>,
    numbers: Paged<[u64; N]>,
    count: usize,
}

impl<const N: usize> Blobs<N> {
    pub fn new(memory: usize) -> Self {
        let (words, spans) = (Paged::new(memory / 2), Paged::new(memory / 4));
        Self { words, word_count: 0, spans, numbers: Paged::new(memory / 4), count: 0 }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn push(&mut self, bytes: &[u8], numbers: [u64; N]) -> Result<()> {
        *self.spans.at(self.count as u64)? = [self.word_count, bytes.len() as u64];
        *self.numbers.at(self.count as u64)? = numbers;
        for word in bytes.chunks(8) {
            self.words.at(self.word_count)?[..word.len()].copy_from_slice(word);
            self.word_count += 1;
        }
        self.count += 1;
        Ok(())
    }

    pub fn get(&mut self, position: usize) -> Result<(Vec<u8>, [u64; N])> {
        let ([first, length], mut bytes) = (*self.spans.at(position as u64)?, Vec::new());
        for word in first..first + length.div_ceil(8) {
            bytes.extend(*self.words.at(word)?);
        }
        bytes.truncate(length as usize);
        Ok((bytes, *self.numbers.at(position as u64)?))
    }
}
