//! One state of the index with its cache, and its entries by serial.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::chunk::{Chunk, ChunkBuilder};
use crate::cache::{Cache, chunk_of, serials_of};
use crate::ring::Ring;
use crate::store::View;
use crate::{Result, Width};

/// Lookups that go straight to the file before it is worth dividing the entries into chunks.
const DIRECT_LOOKUPS: usize = 64;
/// With this little room left, reading ahead for the cache would be in vain.
const NEARLY_FULL: usize = 16 << 10;

pub(crate) struct State {
    pub view: View,
    pub cache: Arc<Cache>,
    lookups: AtomicUsize,
}

impl State {
    pub fn new(view: View, cache: Arc<Cache>) -> Self {
        Self { view, cache, lookups: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        &self.cache.layout.ring
    }

    #[inline]
    pub fn width(&self) -> Width {
        self.view.header.width
    }

    #[inline]
    pub fn entries(&self) -> u64 {
        self.view.header.entries
    }

    pub(super) fn has_room(&self) -> bool {
        self.cache.arena.free_bytes() > NEARLY_FULL
    }

    pub(super) fn chunk_starts(&self) -> Result<&[u64]> {
        let layout = &self.cache.layout;
        if let Some(starts) = layout.chunk_starts.get() {
            return Ok(starts);
        }
        let starts = layout.choose_chunk_starts(&self.view.entry_fences()?);
        Ok(layout.chunk_starts.get_or_init(|| starts))
    }

    pub(super) fn chunk(&self, chunk: usize) -> Result<Chunk<'_>> {
        let (slot, width) = (self.cache.layout.chunk_slot(chunk), self.width());
        if let Some(words) = self.cache.arena.get(slot) {
            return Ok(Chunk::new(words, width));
        }
        let mut builder = ChunkBuilder::new(width);
        self.view.scan_entries(serials_of(self.chunk_starts()?, chunk), |cells| {
            cells
                .chunks_exact(1 + width.words())
                .for_each(|entry| builder.push(entry[0], &entry[1..]));
            Ok(())
        })?;
        let built = builder.finish();
        let stored = self.cache.arena.put(slot, built.words());
        Ok(stored.map_or(built, |words| Chunk::new(words, width)))
    }

    /// Copies the serial's fingerprint, and returns whether it is there.
    pub fn read(&self, serial: u64, fingerprint: &mut [u64]) -> Result<bool> {
        let Cache { layout, arena, .. } = &*self.cache;
        if layout.chunk_starts.get().is_some()
            || self.lookups.fetch_add(1, Ordering::Relaxed) >= DIRECT_LOOKUPS
        {
            let chunk = chunk_of(self.chunk_starts()?, serial);
            if let Some(words) = arena.get(layout.chunk_slot(chunk)) {
                return Ok(Chunk::new(words, self.width()).read(serial, fingerprint));
            }
            if arena.free_bytes() > 4 * layout.chunk_bytes() {
                return Ok(self.chunk(chunk)?.read(serial, fingerprint));
            }
        }
        let mut is_found = false;
        self.view.scan_entries(serial..=serial, |cells| {
            if let Some(words) = cells.get(1..=fingerprint.len()) {
                fingerprint.copy_from_slice(words);
                is_found = true;
            }
            Ok(())
        })?;
        Ok(is_found)
    }

    /// [`Self::read`] for a serial that another chain holds.
    pub fn read_present(&self, serial: u64, fingerprint: &mut [u64]) -> Result<()> {
        match self.read(serial, fingerprint)? {
            true => Ok(()),
            false => Err(self.view.damaged("its tables hold different entries")),
        }
    }
}
