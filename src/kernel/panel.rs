//! Fingerprints interleaved for the scan.
//!
//! ```text
//! group 0: word 0 of 32 fingerprints | word 1 of the same | … ; group 1: …
//! ```
//!
//! A vector's lanes are then different fingerprints, so nothing is summed across them, and at any
//! width the scan reads memory in order. The last group is padded.

/// The fingerprints in a group.
pub const LANES: usize = 32;
/// The words of a tile, which stays in the CPU's first cache while many queries are compared to it.
const TILE_WORDS: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Panel<'a> {
    data: &'a [u64],
    words: usize,
    count: usize,
}

impl<'a> Panel<'a> {
    /// `data` is that of a [`PanelBuf`] of `count` fingerprints, each of so many `words`.
    #[inline]
    pub fn new(data: &'a [u64], words: usize, count: usize) -> Self {
        Self { data, words, count }
    }

    /// Where a word of the fingerprint at `index` is in such `data`.
    #[inline]
    pub fn place(index: usize, word: usize, words: usize) -> usize {
        (index / LANES * words + word) * LANES + index % LANES
    }

    /// The fingerprints in a tile.
    #[inline]
    pub fn tile_size(words: usize) -> usize {
        (TILE_WORDS / LANES / words).max(1) * LANES
    }

    /// The length of such `data`.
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
        for (word, value) in fingerprint.iter_mut().enumerate() {
            *value = self.data[Panel::place(index, word, self.words)];
        }
    }

    /// The fingerprints, if each is one word.
    #[inline]
    pub fn as_words(self) -> Option<&'a [u64]> {
        (self.words == 1).then(|| &self.data[..self.count])
    }

    /// Each tile, with the position of its first fingerprint.
    pub fn tiles(self) -> impl Iterator<Item = (usize, Self)> {
        let size = Self::tile_size(self.words);
        (0..).step_by(size).zip(self.data.chunks(size * self.words)).map(move |(first, data)| {
            (first, Self { data, count: size.min(self.count - first), ..self })
        })
    }

    /// Each group, with the position of its first fingerprint. The caller passes the panel's
    /// `words`, which it may know as a constant.
    #[inline]
    pub(super) fn groups(self, words: usize) -> impl Iterator<Item = (usize, &'a [[u64; LANES]])> {
        let groups = self.data.as_chunks().0.chunks_exact(words);
        groups.enumerate().map(|(group, lanes)| (group * LANES, lanes))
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
