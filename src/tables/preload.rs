use std::sync::atomic::{AtomicUsize, Ordering};

use super::bucket::Bucket;
use super::postings::Share;
use super::reader::{Reader, USUAL_BUCKET_BYTES};
use super::state::State;
use crate::cache::{Kind, NAME_GROUP};
use crate::mapping::Admission;
use crate::work::parallel;
use crate::work::progress::Meter;
use crate::{IdKind, Result};

/// Where keys are whole and the entries take more than this, the tables answer all but queries for
/// thousands of hits, and a copy of the entries would be a fifth of the cache lying idle.
const MOST_IDLE_BYTES: usize = 32 << 20;
/// Groups of names in a unit of work.
const GROUPS: u64 = 256;

/// Evicts what the arena held before, but stops before it would evict its own work.
struct Preloader<'a> {
    state: &'a State,
    threads: usize,
    meter: &'a Meter<'a>,
    loaded_bytes: AtomicUsize,
}

impl State {
    /// Fills the cache, as far as the budget allows.
    pub fn preload(&self, threads: usize, meter: &Meter) -> Result<()> {
        let preloader =
            Preloader { state: self, threads, meter, loaded_bytes: AtomicUsize::new(0) };
        // Wide fingerprints are mostly scanned, so their chunks have first call on the room.
        let is_scanned = self.width().bits() > 256 || self.ring().tables() == 0;
        let is_idle =
            self.ring().keys_are_whole() && self.cache.layout.bytes(Kind::Chunk) > MOST_IDLE_BYTES;
        if is_scanned {
            preloader.chunks()?;
        }
        preloader.buckets()?;
        if !is_scanned && !is_idle {
            preloader.chunks()?;
        }
        if self.view.header.ids == IdKind::Text {
            preloader.names()?;
        }
        self.review_coldness();
        Ok(())
    }
}

impl Preloader<'_> {
    /// Counts an item, and returns whether it fits.
    fn admits(&self, words: &[u64]) -> bool {
        self.loaded_bytes.fetch_add(8 + size_of_val(words), Ordering::Relaxed);
        self.has_room()
    }

    fn has_room(&self) -> bool {
        self.loaded_bytes.load(Ordering::Relaxed) < self.state.cache.usable_bytes()
    }

    fn run(&self, units: usize, fill: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        let step = |unit| {
            self.meter.advance(1)?;
            if self.has_room() { fill(unit) } else { Ok(()) }
        };
        parallel::map(self.threads, units, step).map(drop)
    }

    /// Does nothing if the slot has the item already.
    fn put(&self, slot: usize, words: &[u64], head: usize) {
        let pinned = self.state.cache.slots.pin();
        if self.admits(words) && pinned.get(slot).is_none_or(|held| held[0] != words[0]) {
            pinned.put(slot, words, head, Admission::Evicting);
        }
    }

    /// Whether all `slots` are filled, and if so counts them.
    fn skips(&self, mut slots: impl Iterator<Item = usize> + Clone) -> bool {
        let pinned = self.state.cache.slots.pin();
        let are_filled = slots.clone().all(|slot| pinned.has(slot));
        are_filled && slots.all(|slot| pinned.get(slot).is_some_and(|words| self.admits(words)))
    }

    fn buckets(&self) -> Result<()> {
        let layout = &self.state.cache.layout;
        let ranges = self.state.ranges(|table| layout.prefix_bits(table));
        self.run(ranges.len(), |unit| {
            let (table, prefixes) = ranges[unit].clone();
            if self.skips(prefixes.clone().map(|prefix| layout.bucket_slot(table, prefix))) {
                return Ok(());
            }
            let keep = |Share { prefix, piece }, words: &[u64]| {
                let slot = layout.bucket_slot(table, prefix);
                match piece {
                    None => self.put(slot, words, Bucket::new(words).head_words()),
                    Some(0) if self.has_room() => {
                        Reader::new(self.state).pin().fill_large(table, prefix)?;
                        self.skips([slot].into_iter());
                    }
                    Some(_) => {}
                }
                Ok(())
            };
            let most = self.state.postings_in(USUAL_BUCKET_BYTES);
            self.state.read_buckets((table, layout.prefix_bits(table)), prefixes, most, keep)
        })
    }

    fn chunks(&self) -> Result<()> {
        self.run(self.state.chunk_starts()?.len(), |chunk| {
            let slot = self.state.cache.layout.chunk_slot(chunk);
            if !self.skips([slot].into_iter()) {
                self.put(slot, self.state.read_chunk(chunk)?.words(), 0);
            }
            Ok(())
        })
    }

    fn names(&self) -> Result<()> {
        // The chunks' starts follow the serials that are in use, however sparse those are.
        let mut starts = Vec::from_iter(
            self.state.chunk_starts()?.iter().map(|start| start / NAME_GROUP / GROUPS * GROUPS),
        );
        starts.dedup();
        self.run(starts.len(), |unit| {
            let last = starts.get(unit + 1).map_or(u64::MAX / NAME_GROUP, |next| next - 1);
            self.state.read_names(starts[unit]..=last, |words| {
                self.put(self.state.cache.layout.name_slot(words[0]), words, 0)
            })
        })
    }
}
