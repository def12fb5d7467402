//! A list of byte strings that keeps in a temporary file what does not fit its memory.

use super::paged::Paged;
use crate::Result;

/// Each string comes with `N` numbers.
pub(crate) struct Blobs<const N: usize> {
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
        let mut rest = bytes;
        while !rest.is_empty() {
            let room = self.words.rest_of_page(self.word_count)?.as_flattened_mut();
            let (own, later) = rest.split_at(room.len().min(rest.len()));
            room[..own.len()].copy_from_slice(own);
            (self.word_count, rest) = (self.word_count + own.len().div_ceil(8) as u64, later);
        }
        self.count += 1;
        Ok(())
    }

    pub fn numbers(&mut self, position: usize) -> Result<[u64; N]> {
        self.numbers.at(position as u64).copied()
    }

    pub fn get(&mut self, position: usize) -> Result<(Vec<u8>, [u64; N])> {
        let ([first, length], mut bytes) = (*self.spans.at(position as u64)?, Vec::new());
        while let missing @ 1.. = length as usize - bytes.len() {
            let page = self.words.rest_of_page(first + bytes.len() as u64 / 8)?.as_flattened();
            bytes.extend(&page[..missing.min(page.len())]);
        }
        Ok((bytes, self.numbers(position)?))
    }
}
