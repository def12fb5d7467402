//! The fingerprints by row, interleaved as the kernel scans them.

use std::ops::Range;

use super::buffers::Buffers;
use crate::Result;
use crate::kernel::{LANES, Panel};
use crate::store::{Access, Buffer, Part};

pub struct FingerprintColumn {
    pub part: Part,
    /// Of one fingerprint.
    pub words: usize,
    pub rows: u32,
}

impl FingerprintColumn {
    /// Reads as many of its last words as are asked for.
    #[inline(always)]
    pub fn read(&self, row: u32, fingerprint: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        let first = self.words - fingerprint.len();
        let places = (Panel::place(row as usize, first, self.words)..).step_by(LANES);
        for (at, word) in places.zip(fingerprint) {
            *word = self.part.words(at..at + 1, &mut buffers.column)?[0];
        }
        Ok(())
    }

    pub fn prefetch(&self, row: u32) {
        for word in 0..self.words.min(4) {
            self.part.prefetch(Panel::place(row as usize, word, self.words), 0);
        }
    }

    /// Shows `visit` the tiles that cover `rows`, each with its first row. That may lie before them.
    /// Their `size` is a multiple of [`LANES`].
    pub fn for_each_tile(
        &self,
        rows: Range<u32>,
        size: usize,
        access: Access,
        mut visit: impl FnMut(u32, Panel) -> Result<()>,
    ) -> Result<()> {
        let (end, buffer) = (rows.end.min(self.rows) as usize, &mut Buffer::new(access));
        for first in (rows.start as usize / LANES * LANES..end).step_by(size) {
            let shape = (self.words, size.min(end - first));
            visit(first as u32, self.part.panel(first * self.words, shape, buffer)?)?;
        }
        Ok(())
    }

    /// Shows `visit` all tiles, freshly verified.
    pub fn stream(&self, visit: impl FnMut(u32, Panel) -> Result<()>) -> Result<()> {
        self.for_each_tile(0..self.rows, Panel::tile_size(self.words), Access::Stream, visit)
    }
}
