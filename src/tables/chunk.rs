//! Entries with consecutive serials, laid out for the scan.
//!
//! ```text
//! count | serials … | the panel of their fingerprints
//! ```

use std::borrow::Cow;

use crate::Width;
use crate::kernel::{Panel, PanelBuf};

pub(crate) struct Chunk<'a> {
    words: Cow<'a, [u64]>,
    width: Width,
}

impl<'a> Chunk<'a> {
    #[inline]
    pub(super) fn new(words: impl Into<Cow<'a, [u64]>>, width: Width) -> Self {
        Self { words: words.into(), width }
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.words
    }

    /// Ascending.
    #[inline]
    pub fn serials(&self) -> &[u64] {
        &self.words[1..][..self.words[0] as usize]
    }

    #[inline]
    pub fn panel(&self) -> Panel<'_> {
        let count = self.words[0] as usize;
        Panel::new(&self.words[1 + count..], self.width.words(), count)
    }

    /// Copies the serial's fingerprint, and returns whether it is there.
    #[inline]
    pub(super) fn read(&self, serial: u64, fingerprint: &mut [u64]) -> bool {
        let serials = self.serials();
        let if_consecutive = serial.wrapping_sub(*serials.first().unwrap_or(&0)) as usize;
        let index = match serials.get(if_consecutive) == Some(&serial) {
            true => Ok(if_consecutive),
            false => serials.binary_search(&serial),
        };
        index.map(|index| self.panel().read(index, fingerprint)).is_ok()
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
        Chunk::new([&self.words, self.panel.data()].concat(), self.width)
    }
}
