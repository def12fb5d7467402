//! Every text's fingerprint and features, by position, in a temporary file.

use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};

use super::blocks::Sketch;
use crate::spill::Spill;
use crate::{Result, Width};

const WRITE_BYTES: usize = 256 << 10;

pub struct Sketches {
    file: Spill,
    unwritten: Vec<u64>,
    /// Where each text's words start in the file, and where the last end. A text without words has none.
    starts: Vec<u64>,
    words: usize,
    /// As many fingerprints as fit the budget, each after its position plus one. A position has
    /// one place here, which it shares with others once they do not all fit.
    cached: Vec<u64>,
    capacity: usize,
}

impl Sketches {
    pub fn new(folder: &Path, width: Width, memory: usize) -> Result<Self> {
        let (words, (unwritten, cached)) = (width.words(), Default::default());
        let capacity = (memory / 8 / (1 + words)).max(1024);
        Ok(Self { file: Spill::new(folder)?, unwritten, starts: vec![0], words, cached, capacity })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn push(&mut self, sketch: Option<&Sketch>) -> Result<()> {
        let (position, mut end) = (self.len(), self.starts[self.len()]);
        if position < self.capacity {
            self.cached.resize((position + 1) * (1 + self.words), 0);
        }
        if let Some(Sketch { shingles, fingerprint, .. }) = sketch {
            let place = self.place(position);
            place[0] = position as u64 + 1;
            place[1..].copy_from_slice(fingerprint);
            self.unwritten.extend(fingerprint);
            self.unwritten.extend(&shingles.features);
            end += (self.words + shingles.features.len()) as u64;
        }
        self.starts.push(end);
        if 8 * self.unwritten.len() >= WRITE_BYTES { self.flush() } else { Ok(()) }
    }

    /// Call it before reading.
    pub fn flush(&mut self) -> Result<()> {
        self.file.write_bytes(std::io::SeekFrom::End(0), cast_slice(&self.unwritten))?;
        self.unwritten.clear();
        self.unwritten.shrink_to(WRITE_BYTES / 4);
        Ok(())
    }

    #[inline]
    fn place(&mut self, position: usize) -> &mut [u64] {
        let slot = if position < self.capacity { position } else { position % self.capacity };
        &mut self.cached[slot * (1 + self.words)..][..1 + self.words]
    }

    #[inline]
    pub fn fingerprint(&mut self, position: usize) -> Result<&[u64]> {
        if self.place(position)[0] != position as u64 + 1 {
            let mut words = vec![position as u64 + 1; 1 + self.words];
            self.file.read_bytes(8 * self.starts[position], cast_slice_mut(&mut words[1..]))?;
            self.place(position).copy_from_slice(&words);
        }
        Ok(&self.place(position)[1..])
    }

    pub fn feature_count(&self, position: usize) -> usize {
        (self.starts[position + 1] - self.starts[position]) as usize - self.words
    }

    pub fn read_features(&self, position: usize, features: &mut Vec<u64>) -> Result<()> {
        features.resize(self.feature_count(position), 0);
        self.file
            .read_bytes(8 * (self.starts[position] + self.words as u64), cast_slice_mut(features))
    }
}
