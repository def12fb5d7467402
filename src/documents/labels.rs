//! The id and place of every document read, in a temporary file if need be.

use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use super::notice::Place;
use super::reading::Document;
use super::source::Source;
use crate::load::{Paged, RankedIds};
use crate::parallel::lock;
use crate::{AnyId, Error, Result};

const NUMBER: char = 'n';
const TEXT: char = 't';

pub struct Labels {
    stored: Mutex<Stored>,
    count: usize,
    /// Each source's place, and the position of its first document.
    sources: Vec<(Place, usize)>,
    /// Whether each number that was given for want of an id is its line's, from 0.
    are_line_numbers: Option<bool>,
    memory: usize,
}

struct Stored {
    /// For each document, the kind of its id and then the id as text, padded to whole words.
    ids: Paged<[u8; 8]>,
    words: u64,
    /// For each document: its first word, its bytes, and its line or 0 for a whole file.
    heads: Paged<[u64; 3]>,
}

impl Labels {
    pub fn new(memory: usize) -> Self {
        let stored =
            Mutex::new(Stored { ids: Paged::new(memory), words: 0, heads: Paged::new(memory) });
        Self { stored, count: 0, sources: Vec::new(), are_line_numbers: None, memory }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Takes every document of `sources` from `next`, and returns how many each source had.
    pub fn read<T>(
        &mut self,
        sources: &Arc<[Source]>,
        mut next: impl FnMut() -> Result<Option<Document<T>>>,
    ) -> Result<Vec<usize>> {
        let (mut counts, stored) = (vec![0; sources.len()], &mut *lock(&self.stored));
        while let Some(Document { id, is_numbered, place, source, .. }) = next()? {
            if counts[source] == 0 {
                self.sources.push((sources[source].place.clone(), self.count));
            }
            counts[source] += 1;
            let line = place.line.unwrap_or(0);
            if is_numbered {
                *self.are_line_numbers.get_or_insert(true) &=
                    id == AnyId::Number(line.wrapping_sub(1));
            }
            let text = format!("{}{id}", if matches!(id, AnyId::Text(_)) { TEXT } else { NUMBER });
            *stored.heads.at(self.count as u64)? = [stored.words, text.len() as u64, line];
            for bytes in text.as_bytes().chunks(8) {
                stored.ids.at(stored.words)?[..bytes.len()].copy_from_slice(bytes);
                stored.words += 1;
            }
            self.count += 1;
        }
        Ok(counts)
    }

    fn head(&self, position: usize) -> Result<[u64; 3]> {
        if position >= self.count {
            let cause = format!("there is no document {position} among {}", self.count);
            return Err(Error::InvalidArgument(cause));
        }
        lock(&self.stored).heads.at(position as u64).copied()
    }

    pub fn id(&self, position: usize) -> Result<AnyId> {
        let ([first, length, _], mut bytes) = (self.head(position)?, Vec::new());
        for word in first..first + length.div_ceil(8) {
            bytes.extend(*lock(&self.stored).ids.at(word)?);
        }
        let text = String::from_utf8_lossy(&bytes[..length as usize]);
        let number = text.strip_prefix(NUMBER).and_then(|digits| digits.parse().ok());
        Ok(number.map_or_else(|| AnyId::Text(text[1..].into()), AnyId::Number))
    }

    pub fn place(&self, position: usize) -> Result<Place> {
        let line = Some(self.head(position)?[2]).filter(|&line| line > 0);
        let source = self.sources.partition_point(|&(_, first)| first <= position) - 1;
        Ok(Place { line, ..self.sources[source].0.clone() })
    }

    /// Whether an id alone leads to its document: all differ, and a number that was given for want
    /// of one is its line's in the only file.
    pub fn ids_suffice(&self) -> Result<bool> {
        if self.are_line_numbers.is_some_and(|are| !are || self.sources.len() > 1) {
            return Ok(false);
        }
        let (mut hashes, mut distinct) = (RankedIds::new(self.memory), 0);
        for position in 0..self.count {
            hashes.push(xxh3_64(self.id(position)?.to_string().as_bytes()), AnyId::Number(0))?;
        }
        hashes.drain(usize::MAX, |_, _| -> Result<()> {
            distinct += 1;
            Ok(())
        })?;
        Ok(distinct == self.count)
    }
}
