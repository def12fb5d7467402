//! Entries with consecutive serials, laid out for the scan.
//!
//! ```text
//! count | serials … | the panel of their fingerprints
//! ```
//!
//! Of serials that have no gaps, only the first is stored.

use std::borrow::Cow;

use crate::Width;
use crate::kernel::{Panel, PanelBuf};

pub(crate) struct Chunk<'a> {
    words: Cow<'a, [u64]>,
    width: Width,
    count: usize,
    panel_start: usize,
}

impl<'a> Chunk<'a> {
    #[inline]
    pub(super) fn new(words: impl Into<Cow<'a, [u64]>>, width: Width) -> Self {
        let words = words.into();
        let count = words[0] as usize;
        let panel_start = words.len() - Panel::words_for(width.words(), count);
        Self { words, width, count, panel_start }
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    /// They ascend.
    #[inline]
    pub fn serial(&self, index: usize) -> u64 {
        if self.panel_start == 2 { self.words[1] + index as u64 } else { self.words[1 + index] }
    }

    #[inline]
    pub fn panel(&self) -> Panel<'_> {
        Panel::new(&self.words[self.panel_start..], self.width.words(), self.count)
    }

    /// Copies the serial's fingerprint, and returns whether it is there.
    #[inline]
    pub(super) fn read(&self, serial: u64, fingerprint: &mut [u64]) -> bool {
        let index = match &self.words[1..self.panel_start] {
            &[first] => serial
                .checked_sub(first)
                .filter(|&index| index < self.count as u64)
                .map(|index| index as usize),
            serials => serials.binary_search(&serial).ok(),
        };
        index.map(|index| self.panel().read(index, fingerprint)).is_some()
    }
}

pub(crate) struct ChunkBuilder {
    words: Vec<u64>,
    panel: PanelBuf,
    width: Width,
}

impl ChunkBuilder {
    pub fn new(width: Width) -> Self {
        Self { words: vec![0], panel: PanelBuf::new(width.words()), width }
    }

    #[inline]
    pub fn push(&mut self, serial: u64, fingerprint: &[u64]) {
        self.words.push(serial);
        self.panel.push(fingerprint);
    }

    pub fn finish(mut self) -> Chunk<'static> {
        self.words[0] = self.panel.panel().len() as u64;
        if self.words[1..].is_sorted_by(|a, b| a.checked_add(1) == Some(*b)) {
            self.words.truncate(2);
        }
        Chunk::new([&self.words, self.panel.data()].concat(), self.width)
    }
}
