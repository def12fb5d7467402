use super::state::State;
use crate::cache::Cache;
use crate::{Result, parallel};

impl State {
    /// Fills the cache, as far as the budget allows.
    pub fn preload(&self, threads: usize) -> Result<()> {
        // Wide fingerprints are mostly scanned, so their chunks have first call on the room.
        if self.width().bits() > 256 {
            self.preload_chunks(threads)?;
        }
        self.preload_buckets(threads)?;
        self.preload_chunks(threads)
    }

    fn preload_buckets(&self, threads: usize) -> Result<()> {
        let Cache { layout, arena, .. } = &*self.cache;
        let ranges = self.ranges(|table| layout.prefix_bits(table));
        let fill = |unit: usize| {
            let (table, prefixes) = ranges[unit].clone();
            let is_cached = |prefix| arena.get(layout.bucket_slot(table, prefix)).is_some();
            if !self.has_room() || prefixes.clone().all(is_cached) {
                return Ok(());
            }
            self.read_buckets(table, layout.prefix_bits(table), prefixes, |prefix, words| {
                arena.put(layout.bucket_slot(table, prefix), words);
                Ok(())
            })
        };
        parallel::map(threads, ranges.len(), fill).map(drop)
    }

    fn preload_chunks(&self, threads: usize) -> Result<()> {
        let fill = |chunk| if self.has_room() { self.chunk(chunk).map(drop) } else { Ok(()) };
        parallel::map(threads, self.chunk_starts()?.len(), fill).map(drop)
    }
}
