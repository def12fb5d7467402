//! Every text's estimates and profile, by position, in a temporary file.

use std::io::SeekFrom;
use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};

use super::profile::{Gist, Profile};
use super::sketch::Sketch;
use crate::support::spill::Spill;
use crate::{Result, Width};

/// Sketches are written once they fill this many bytes.
const WRITE_BYTES: usize = 256 << 10;
/// So many summaries are cached whatever the budget.
const LEAST_CACHED: usize = 1024;

/// What ranks a candidate: the estimates of the whole text and by values, and its gist.
pub struct Summary<'a>(pub &'a [u64]);

impl Summary<'_> {
    #[inline]
    fn estimate_words(&self) -> usize {
        (self.0.len() - Gist::WORDS) / 2
    }

    #[inline]
    pub fn whole(&self) -> &[u64] {
        &self.0[..self.estimate_words()]
    }

    #[inline]
    pub fn by_values(&self) -> &[u64] {
        &self.0[self.estimate_words()..][..self.estimate_words()]
    }

    #[inline]
    pub fn gist(&self) -> Gist {
        Gist::of(&self.0[2 * self.estimate_words()..])
    }
}

/// A text's words in the file are its two estimates and then its profile, so they start with its summary.
pub struct SketchFile {
    file: Spill,
    unwritten: Vec<u64>,
    /// Where each text's words start in the file, and where the last end. A text without words has none.
    starts: Vec<u64>,
    summary_words: usize,
    /// As many summaries as fit the budget, each after its position plus one. A position has
    /// one slot here, which it shares with others once they do not all fit.
    cached: Vec<u64>,
    /// How many slots `cached` may have.
    capacity: usize,
}

impl SketchFile {
    pub fn new(folder: &Path, width: Width, memory: usize) -> Result<Self> {
        let summary_words = 2 * width.words() + Gist::WORDS;
        Ok(Self {
            file: Spill::new(folder)?,
            unwritten: Vec::new(),
            starts: vec![0],
            summary_words,
            cached: Vec::new(),
            capacity: (memory / 8 / (1 + summary_words)).max(LEAST_CACHED),
        })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Takes the next text, which has no sketch if it has no words.
    pub fn push(&mut self, sketch: Option<&Sketch>) -> Result<()> {
        let position = self.len();
        let start = self.unwritten.len();
        if position < self.capacity {
            self.cached.resize((position + 1) * (1 + self.summary_words), 0);
        }
        if let Some(Sketch { profile, whole, by_values, .. }) = sketch {
            self.unwritten.extend(&whole.estimate);
            self.unwritten.extend(&by_values.as_ref().unwrap_or(whole).estimate);
            self.unwritten.extend(&profile.words);

            let slot = self.slot_start(position);
            self.cached[slot] = position as u64 + 1;
            self.cached[slot + 1..][..self.summary_words]
                .copy_from_slice(&self.unwritten[start..][..self.summary_words]);
        }
        self.starts.push(self.starts[position] + (self.unwritten.len() - start) as u64);
        if 8 * self.unwritten.len() >= WRITE_BYTES { self.flush() } else { Ok(()) }
    }

    /// Call it before reading.
    pub fn flush(&mut self) -> Result<()> {
        self.file.write_bytes(SeekFrom::End(0), cast_slice(&self.unwritten))?;
        self.unwritten.clear();
        self.unwritten.shrink_to(WRITE_BYTES / 4);
        Ok(())
    }

    /// Where a position's slot starts in `cached`.
    #[inline]
    fn slot_start(&self, position: usize) -> usize {
        let slot = if position < self.capacity { position } else { position % self.capacity };
        slot * (1 + self.summary_words)
    }

    #[inline]
    pub fn summary(&mut self, position: usize) -> Result<Summary<'_>> {
        let slot = self.slot_start(position);
        let (owner, summary) = self.cached[slot..][..1 + self.summary_words].split_at_mut(1);
        if owner[0] != position as u64 + 1 {
            self.file.read_bytes(8 * self.starts[position], cast_slice_mut(summary))?;
            owner[0] = position as u64 + 1;
        }
        Ok(Summary(summary))
    }

    pub fn read_profile(&self, position: usize, profile: &mut Profile) -> Result<()> {
        let start = self.starts[position] + (self.summary_words - Gist::WORDS) as u64;
        profile.words.resize((self.starts[position + 1] - start) as usize, 0);
        self.file.read_bytes(8 * start, cast_slice_mut(&mut profile.words))
    }
}
