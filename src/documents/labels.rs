//! The id and place of every document read, in a temporary file if need be.

use std::path::Path;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use super::notice::Place;
use super::read::reading::Document;
use super::read::sources::Sources;
use crate::support::parallel::lock;
use crate::support::spill::Blobs;
use crate::support::spill::RankedIds;
use crate::{AnyId, Error, Result};

pub struct Labels {
    /// Each id, with whether it is text, its source, and its line or 0 for a whole file.
    ids: Mutex<Blobs<3>>,
    /// The input and the reference, each with the position of its first document.
    sides: Vec<(Arc<Sources>, usize)>,
    /// Whether each number that was given for want of an id is its line's, from 0.
    are_line_numbers: Option<bool>,
    /// The side and source of the latest document, and whether any has had another.
    latest_source: Option<(usize, usize)>,
    has_several_sources: bool,
    memory: usize,
    /// The position from which on documents are remembered ones, and their index.
    remembered: Option<(usize, Place)>,
}

impl Labels {
    pub fn new(memory: usize) -> Self {
        let (sides, are_line_numbers, latest_source, has_several_sources) = Default::default();
        let ids = Mutex::new(Blobs::new(2 * memory));
        Self {
            ids,
            sides,
            are_line_numbers,
            latest_source,
            has_several_sources,
            memory,
            remembered: None,
        }
    }

    pub fn len(&self) -> usize {
        lock(&self.ids).len()
    }

    /// The documents from now on come from `sources`.
    pub fn begin(&mut self, sources: &Arc<Sources>) {
        self.sides.push((sources.clone(), self.len()));
    }

    pub fn push<T>(&mut self, document: &Document<T>) -> Result<()> {
        let Document { id, is_numbered, place, source, .. } = document;
        let (line, own) = (place.line.unwrap_or(0), (self.sides.len(), *source));
        if *is_numbered {
            *self.are_line_numbers.get_or_insert(true) &=
                *id == AnyId::Number(line.wrapping_sub(1));
        }
        self.has_several_sources |=
            self.latest_source.replace(own).is_some_and(|other| other != own);
        let (bytes, is_text) = match id {
            AnyId::Number(number) => (bytemuck::bytes_of(number), false),
            AnyId::Text(text) => (text.as_bytes(), true),
        };
        lock(&self.ids).push(bytes, [is_text.into(), *source as u64, line])
    }

    /// Adds a document of `index`. No other kind may follow.
    pub fn push_remembered(&mut self, id: &str, index: &Path) -> Result<()> {
        let position = self.len();
        self.remembered.get_or_insert_with(|| (position, Place::of_file(index)));
        lock(&self.ids).push(id.as_bytes(), [1, 0, 0])
    }

    pub fn remembered(&self) -> std::ops::Range<usize> {
        self.remembered.as_ref().map_or(self.len(), |own| own.0)..self.len()
    }

    fn get(&self, position: usize) -> Result<(Vec<u8>, [u64; 3])> {
        if position >= self.len() {
            let cause = format!("there is no document {position} among {}", self.len());
            return Err(Error::invalid(cause));
        }
        lock(&self.ids).get(position)
    }

    pub fn id(&self, position: usize) -> Result<AnyId> {
        Ok(match self.get(position)? {
            (number, [0, ..]) => AnyId::Number(bytemuck::pod_read_unaligned(&number)),
            (text, _) => AnyId::Text(String::from_utf8_lossy(&text).into()),
        })
    }

    pub fn place(&self, position: usize) -> Result<Place> {
        let (_, [_, source, line]) = self.get(position)?;
        if let Some((_, index)) = self.remembered.as_ref().filter(|own| own.0 <= position) {
            return Ok(index.clone());
        }
        let side = self.sides.partition_point(|&(_, first)| first <= position) - 1;
        let file = self.sides[side].0.get(source as usize)?.place;
        Ok(Place { line: Some(line).filter(|&line| line > 0), ..file })
    }

    /// Whether an id alone leads to its document: all differ, and a number that was given for want
    /// of one is its line's in the only file.
    pub fn ids_suffice(&self) -> Result<bool> {
        if self.are_line_numbers.is_some_and(|are| !are || self.has_several_sources) {
            return Ok(false);
        }
        let (mut hashes, mut distinct) = (RankedIds::new(self.memory), 0);
        for position in 0..self.len() {
            hashes.push(xxh3_64(self.id(position)?.to_string().as_bytes()), 0.into())?;
        }
        hashes.drain(usize::MAX, |_, _| -> Result<()> {
            distinct += 1;
            Ok(())
        })?;
        Ok(distinct == self.len())
    }
}
