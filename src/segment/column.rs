//! The fingerprints by row, interleaved as the kernel scans them.

use std::ops::Range;

use super::buffers::Buffers;
use crate::kernel::{LANES, Panel};
use crate::store::{Access, Buffer, Part};
use crate::{Error, Result};

/// Each word of a row lies in another cache line, and only so many are fetched ahead.
const PREFETCHED_WORDS: usize = 4;

pub struct FingerprintColumn {
    pub part: Part,
    /// Of one fingerprint.
    pub words: usize,
    pub rows: u32,
}

impl FingerprintColumn {
    /// Reads a row's last words, as many as `fingerprint` has room for.
    #[inline(always)]
    pub fn read(&self, row: u32, fingerprint: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        let first = self.words - fingerprint.len();
        let offsets = (Panel::place(row as usize, first, self.words)..).step_by(LANES);
        for (offset, word) in offsets.zip(fingerprint) {
            *word = self.part.words(offset..offset + 1, &mut buffers.column)?[0];
        }
        Ok(())
    }

    pub fn prefetch(&self, row: u32) {
        for word in 0..self.words.min(PREFETCHED_WORDS) {
            self.part.prefetch(Panel::place(row as usize, word, self.words), 0);
        }
    }

    /// Shows `visit` the tiles that cover `rows`, each with its first row. That may lie before them.
    /// Their `size` is a multiple of [`LANES`].
    pub fn for_each_tile<E: From<Error>>(
        &self,
        rows: Range<u32>,
        size: usize,
        access: Access,
        mut visit: impl FnMut(u32, Panel) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = rows.start as usize / LANES * LANES;
        let end = rows.end.min(self.rows) as usize;
        let mut buffer = Buffer::new(access);
        for first in (start..end).step_by(size) {
            let count = size.min(end - first);
            let panel = self.part.panel(first * self.words, self.words, count, &mut buffer)?;
            visit(first as u32, panel)?;
        }
        Ok(())
    }

    /// Shows `visit` all tiles, freshly verified.
    pub fn stream(&self, visit: impl FnMut(u32, Panel) -> Result<()>) -> Result<()> {
        self.for_each_tile(0..self.rows, Panel::tile_size(self.words), Access::Stream, visit)
    }
}
