//! A list of byte strings that keeps in a temporary file what does not fit its memory.

use bytemuck::{Pod, Zeroable};

use super::paged::Paged;
use crate::Result;

/// Each string comes with `N` numbers.
pub(crate) struct Blobs<const N: usize> {
    /// The strings, each padded to whole words.
    words: Paged<[u8; 8]>,
    word_count: u64,
    spans: Paged<Span>,
    numbers: Paged<[u64; N]>,
    count: usize,
}

/// Where a string lies.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Span {
    first_word: u64,
    bytes: u64,
}

impl<const N: usize> Blobs<N> {
    pub fn new(memory: usize) -> Self {
        Self {
            words: Paged::new(memory / 2),
            word_count: 0,
            spans: Paged::new(memory / 4),
            numbers: Paged::new(memory / 4),
            count: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn push(&mut self, bytes: &[u8], numbers: [u64; N]) -> Result<()> {
        *self.spans.at(self.count as u64)? =
            Span { first_word: self.word_count, bytes: bytes.len() as u64 };
        *self.numbers.at(self.count as u64)? = numbers;

        let mut rest = bytes;
        while !rest.is_empty() {
            let room = self.words.rest_of_page(self.word_count)?.as_flattened_mut();
            let (piece, later) = rest.split_at(room.len().min(rest.len()));
            room[..piece.len()].copy_from_slice(piece);
            self.word_count += piece.len().div_ceil(8) as u64;
            rest = later;
        }
        self.count += 1;
        Ok(())
    }

    pub fn numbers(&mut self, index: usize) -> Result<[u64; N]> {
        self.numbers.at(index as u64).copied()
    }

    /// A string and its numbers.
    pub fn get(&mut self, index: usize) -> Result<(Vec<u8>, [u64; N])> {
        let span = *self.spans.at(index as u64)?;
        let length = span.bytes as usize;
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let missing = length - bytes.len();
            let page =
                self.words.rest_of_page(span.first_word + bytes.len() as u64 / 8)?.as_flattened();
            bytes.extend(&page[..missing.min(page.len())]);
        }
        Ok((bytes, self.numbers(index)?))
    }
}
