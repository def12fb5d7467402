//! The id and place of every document read, in a few bytes each.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::notice::Place;
use super::reading::Document;
use super::source::Source;
use crate::AnyId;

const NUMBERED: u8 = 0;
const NUMBER: u8 = 1;
const TEXT: u8 = 2;

#[derive(Default)]
pub struct Labels {
    /// For each document, the kind of its id and then the id as text.
    ids: Vec<u8>,
    ends: Vec<usize>,
    /// 0 for a whole file.
    lines: Vec<u64>,
    /// Each source's place, and the position of its first document.
    sources: Vec<(Place, usize)>,
}

impl Labels {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Takes every document of `sources` from `next`, and returns how many each source had.
    pub fn read<T>(
        &mut self,
        sources: &Arc<[Source]>,
        mut next: impl FnMut() -> crate::Result<Option<Document<T>>>,
    ) -> crate::Result<Vec<usize>> {
        let mut counts = vec![0; sources.len()];
        while let Some(Document { id, is_numbered, place, source, .. }) = next()? {
            if counts[source] == 0 {
                self.sources.push((sources[source].place.clone(), self.len()));
            }
            counts[source] += 1;
            let (kind, text) = match id {
                AnyId::Number(number) => {
                    (if is_numbered { NUMBERED } else { NUMBER }, number.to_string())
                }
                AnyId::Text(text) => (TEXT, text),
            };
            self.ids.push(kind);
            self.ids.extend(text.as_bytes());
            self.ends.push(self.ids.len());
            self.lines.push(place.line.unwrap_or(0));
        }
        Ok(counts)
    }

    fn kind_and_text(&self, position: usize) -> (u8, &[u8]) {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        (self.ids[start], &self.ids[start + 1..self.ends[position]])
    }

    pub fn id(&self, position: usize) -> AnyId {
        let (kind, text) = self.kind_and_text(position);
        let text = String::from_utf8_lossy(text);
        text.parse()
            .ok()
            .filter(|_| kind != TEXT)
            .map_or_else(|| AnyId::Text(text.into()), AnyId::Number)
    }

    pub fn place(&self, position: usize) -> Place {
        let source = self.sources.partition_point(|&(_, first)| first <= position) - 1;
        Place {
            line: Some(self.lines[position]).filter(|&line| line > 0),
            ..self.sources[source].0.clone()
        }
    }

    /// Whether an id alone leads to its document: all differ, and a number that was given for want
    /// of one is its line's, from 0, in the only file.
    pub fn ids_suffice(&self) -> bool {
        let is_plain = |position: usize| match self.kind_and_text(position) {
            (NUMBERED, _) => {
                self.sources.len() == 1
                    && self.id(position) == AnyId::Number(self.lines[position].wrapping_sub(1))
            }
            _ => true,
        };
        let mut hashes =
            Vec::from_iter((0..self.len()).map(|position| xxh3_64(self.kind_and_text(position).1)));
        hashes.sort_unstable();
        (0..self.len()).all(is_plain) && hashes.windows(2).all(|pair| pair[0] != pair[1])
    }
}
