//! The id and location of every document read, in a temporary file if need be.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use super::notice::Location;
use super::read::reading::Document;
use super::read::sources::Sources;
use crate::support::parallel::lock;
use crate::support::spill::{Blobs, RankedIds};
use crate::{AnyId, Error, Result};

/// What leads from a document's position back to the document.
pub struct Labels {
    /// Each id, with the numbers of its [`Label`].
    ids: Mutex<Blobs<3>>,
    /// The files of the input and of the reference, in the order in which they were read.
    sides: Vec<SideRead>,
    /// Whether each number that was given for want of an id is its line's, from 0. It is `None` until
    /// one is given.
    are_line_numbers: Option<bool>,
    latest_origin: Option<Origin>,
    has_several_sources: bool,
    memory: usize,
    remembered: Option<Remembered>,
}

struct SideRead {
    sources: Arc<Sources>,
    /// The position of its first document.
    first: usize,
}

/// The file that a document is from.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    side: usize,
    source: usize,
}

/// The documents that come from an index, which are the last.
struct Remembered {
    /// The position of the first of them.
    first: usize,
    index: Location,
}

/// What is stored beside the bytes of an id.
struct Label {
    is_text: bool,
    source: usize,
    /// It is 0 for a whole file.
    line: u64,
}

impl Label {
    fn to_numbers(&self) -> [u64; 3] {
        [self.is_text.into(), self.source as u64, self.line]
    }

    fn from_numbers([is_text, source, line]: [u64; 3]) -> Self {
        Self { is_text: is_text != 0, source: source as usize, line }
    }
}

impl Labels {
    pub fn new(memory: usize) -> Self {
        Self {
            ids: Mutex::new(Blobs::new(2 * memory)),
            sides: Vec::new(),
            are_line_numbers: None,
            latest_origin: None,
            has_several_sources: false,
            memory,
            remembered: None,
        }
    }

    pub fn len(&self) -> usize {
        lock(&self.ids).len()
    }

    /// The documents from now on come from `sources`.
    pub fn begin(&mut self, sources: &Arc<Sources>) {
        self.sides.push(SideRead { sources: sources.clone(), first: self.len() });
    }

    pub fn push<T>(&mut self, document: &Document<T>) -> Result<()> {
        let line = document.location.line.unwrap_or(0);
        if document.is_numbered {
            let is_line_number = document.id == AnyId::Number(line.wrapping_sub(1));
            *self.are_line_numbers.get_or_insert(true) &= is_line_number;
        }

        let origin = Origin { side: self.sides.len(), source: document.source };
        self.has_several_sources |= self.latest_origin.is_some_and(|latest| latest != origin);
        self.latest_origin = Some(origin);

        let bytes = match &document.id {
            AnyId::Number(number) => bytemuck::bytes_of(number),
            AnyId::Text(text) => text.as_bytes(),
        };
        let is_text = matches!(document.id, AnyId::Text(_));
        let label = Label { is_text, source: document.source, line };
        lock(&self.ids).push(bytes, label.to_numbers())
    }

    /// Adds a document of `index`. No other kind may follow.
    pub fn push_remembered(&mut self, id: &str, index: &Path) -> Result<()> {
        if self.remembered.is_none() {
            self.remembered =
                Some(Remembered { first: self.len(), index: Location::of_file(index) });
        }
        let label = Label { is_text: true, source: 0, line: 0 };
        lock(&self.ids).push(id.as_bytes(), label.to_numbers())
    }

    /// The positions of the remembered documents.
    pub fn remembered(&self) -> Range<usize> {
        let end = self.len();
        self.remembered.as_ref().map_or(end, |remembered| remembered.first)..end
    }

    fn get(&self, position: usize) -> Result<(Vec<u8>, Label)> {
        if position >= self.len() {
            let cause = format!("there is no document {position} among {}", self.len());
            return Err(Error::invalid(cause));
        }
        let (id, numbers) = lock(&self.ids).get(position)?;
        Ok((id, Label::from_numbers(numbers)))
    }

    pub fn id(&self, position: usize) -> Result<AnyId> {
        let (id, label) = self.get(position)?;
        Ok(if label.is_text {
            AnyId::Text(String::from_utf8_lossy(&id).into())
        } else {
            AnyId::Number(bytemuck::pod_read_unaligned(&id))
        })
    }

    pub fn location(&self, position: usize) -> Result<Location> {
        let (_, Label { source, line, .. }) = self.get(position)?;
        if let Some(remembered) = &self.remembered
            && remembered.first <= position
        {
            return Ok(remembered.index.clone());
        }
        let side = self.sides.partition_point(|side| side.first <= position) - 1;
        let file = self.sides[side].sources.get(source)?.location;
        Ok(Location { line: (line > 0).then_some(line), ..file })
    }

    /// Whether an id alone leads to its document: all differ, and a number that was given for want
    /// of one is its line's in the only file.
    pub fn ids_suffice(&self) -> Result<bool> {
        if let Some(are_line_numbers) = self.are_line_numbers
            && (!are_line_numbers || self.has_several_sources)
        {
            return Ok(false);
        }
        Ok(self.count_distinct_ids()? == self.len())
    }

    /// Sorts the hashes of the ids, which may be more than fit in memory.
    fn count_distinct_ids(&self) -> Result<usize> {
        let mut hashes = RankedIds::new(self.memory);
        for position in 0..self.len() {
            hashes.push(xxh3_64(self.id(position)?.to_string().as_bytes()), 0.into())?;
        }
        let mut distinct = 0;
        hashes.drain(usize::MAX, |_, _| -> Result<()> {
            distinct += 1;
            Ok(())
        })?;
        Ok(distinct)
    }
}
