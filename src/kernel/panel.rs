//! Fingerprints interleaved for the scan.
//!
//! ```text
//! group 0: word 0 of 32 fingerprints | word 1 of the same | … ; group 1: …
//! ```
//!
//! Each such word of a group is a *line*. A vector's lanes are then different fingerprints, so nothing
//! is summed across them, and at any width the scan reads memory in order. The last group is padded.

use std::ops::Range;

/// The fingerprints in a group.
pub const LANES: usize = 32;
/// The words of a tile, which stays in the CPU's first cache while many queries are compared to it.
const TILE_WORDS: usize = 2048;

type Line = [u64; LANES];

/// A view of `count` interleaved fingerprints, each of so many `words`.
#[derive(Clone, Copy)]
pub(crate) struct Panel<'a> {
    data: &'a [u64],
    words: usize,
    count: usize,
    /// The lines of `data` that come before the first group.
    first_line: usize,
    /// After every `1 << gap_shift` lines, `data` has one word that is no part of the panel.
    gap_shift: u32,
}

impl<'a> Panel<'a> {
    const NO_GAPS: u32 = usize::BITS - 1;

    /// `data` is that of a [`PanelBuf`] of `count` fingerprints, each of so many `words`.
    #[inline]
    pub fn new(data: &'a [u64], words: usize, count: usize) -> Self {
        Self { data, words, count, first_line: 0, gap_shift: Self::NO_GAPS }
    }

    /// For data that is stored in chunks of `chunk_words`, each followed by one word that is not part
    /// of it. The panel begins after `skipped_words` of the first chunk.
    #[inline]
    pub fn in_chunks(self, chunk_words: usize, skipped_words: usize) -> Self {
        Self { first_line: skipped_words / LANES, gap_shift: (chunk_words / LANES).ilog2(), ..self }
    }

    /// Where a word of the fingerprint at `index` is in the data of a [`PanelBuf`].
    #[inline]
    pub fn place(index: usize, word: usize, words: usize) -> usize {
        (index / LANES * words + word) * LANES + index % LANES
    }

    /// The fingerprints in a tile.
    #[inline]
    pub fn tile_size(words: usize) -> usize {
        (TILE_WORDS / LANES / words).max(1) * LANES
    }

    /// The length of the data of a [`PanelBuf`].
    #[inline]
    pub fn words_for(words: usize, count: usize) -> usize {
        count.next_multiple_of(LANES) * words
    }

    #[inline]
    pub fn len(self) -> usize {
        self.count
    }

    #[inline]
    pub fn read(self, index: usize, fingerprint: &mut [u64]) {
        let first = index / LANES * self.words;
        for (word, value) in fingerprint.iter_mut().enumerate() {
            *value = self.line(first + word)[index % LANES];
        }
    }

    /// Copies all its fingerprints to `target`, each `stride` words after the last. The padding comes too.
    pub fn read_all(self, target: &mut [u64], stride: usize) {
        for (first, first_line) in self.groups(self.words) {
            for word in 0..self.words {
                for (lane, &value) in self.line(first_line + word).iter().enumerate() {
                    target[(first + lane) * stride + word] = value;
                }
            }
        }
    }

    /// The fingerprints, if each is one word and nothing lies between them.
    #[inline]
    pub fn as_words(self) -> Option<&'a [u64]> {
        let is_plain = self.words == 1 && self.gap_shift == Self::NO_GAPS;
        is_plain.then(|| &self.data[self.first_line * LANES..][..self.count])
    }

    /// Some of its fingerprints, from the start of a group. The range may go past its end.
    #[inline]
    pub fn rows(self, rows: Range<usize>) -> Self {
        let first_line = self.first_line + rows.start / LANES * self.words;
        Self { first_line, count: rows.end.min(self.count).saturating_sub(rows.start), ..self }
    }

    /// Its tiles of `size` fingerprints, a multiple of [`LANES`], each with the index of its first.
    pub fn tiles(self, size: usize) -> impl Iterator<Item = (usize, Self)> {
        (0..self.count).step_by(size).map(move |first| (first, self.rows(first..first + size)))
    }

    #[inline(always)]
    pub(super) fn line(self, number: usize) -> &'a Line {
        let number = self.first_line + number;
        let start = number * LANES + (number >> self.gap_shift);
        self.data[start..start + LANES].try_into().expect("the range is one line long")
    }

    /// For each group: the index of its first fingerprint, and the number of its first line. The
    /// caller passes the panel's `words`, which it may know as a constant.
    #[inline(always)]
    pub(super) fn groups(self, words: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count.div_ceil(LANES)).map(move |group| (group * LANES, group * words))
    }
}

/// A panel that can change.
#[derive(Clone)]
pub(crate) struct PanelBuf {
    data: Vec<u64>,
    words: usize,
    count: usize,
}

impl PanelBuf {
    pub fn new(words: usize) -> Self {
        Self { data: Vec::new(), words, count: 0 }
    }

    #[inline]
    pub fn panel(&self) -> Panel<'_> {
        Panel::new(&self.data, self.words, self.count)
    }

    pub fn data(&self) -> &[u64] {
        &self.data
    }

    #[inline]
    pub fn push(&mut self, fingerprint: &[u64]) {
        if self.count.is_multiple_of(LANES) {
            self.data.resize(self.data.len() + LANES * self.words, 0);
        }
        for (word, &value) in fingerprint.iter().enumerate() {
            self.data[Panel::place(self.count, word, self.words)] = value;
        }
        self.count += 1;
    }

    pub fn clear(&mut self) {
        self.data.clear();
        self.count = 0;
    }
}
