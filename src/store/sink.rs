//! Writing parts, to memory or to a file.
//!
//! Slabs are committed in steps as they come, but stay invisible until a manifest lists them. So
//! building a segment holds up other writes only briefly.

use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;

use super::boundary::Guarded;
use super::database::Store;
use super::hold::Hold;
use super::part::Part;
use super::slab::{
    CHUNK_WORDS, Extent, HEAD_WORDS, STORED_CHUNK_WORDS, SlabId, Slabs, checksum, tree_name,
};
use crate::Result;
use crate::kernel::prefer_huge_pages;
use crate::support::parallel::lock;

/// Another write may have to wait for a step of this size.
const MAX_STEP_BYTES: usize = 16 << 20;

/// Where new parts go. Threads may write different parts at once.
pub(crate) struct Sink {
    /// `None` for memory.
    hold: Option<Arc<Hold>>,
    uncommitted: Mutex<Vec<Slab>>,
}

/// A finished slab that waits for its commit.
struct Slab {
    id: SlabId,
    /// Its head and its chunks.
    words: Vec<u64>,
}

/// A part that cannot be read until its sink [opens](Sink::open) it.
pub(crate) enum Written {
    Memory(Vec<u64>),
    File(Extent),
}

impl Sink {
    /// Without a store, the parts stay in memory.
    pub fn new(store: Option<&Arc<Store>>) -> Arc<Self> {
        let hold = store.map(|store| Hold::new(store, []));
        Arc::new(Self { hold, uncommitted: Mutex::default() })
    }

    pub fn is_memory(&self) -> bool {
        self.hold.is_none()
    }

    /// `expected_words` is only a hint.
    pub fn writer(self: &Arc<Self>, expected_words: usize) -> PartWriter {
        let extent = self.hold.as_ref().map(|hold| Extent::new(hold.new_seed(), expected_words));
        let words = Vec::with_capacity(if extent.is_none() { expected_words } else { 0 });
        prefer_huge_pages(&words);
        PartWriter { sink: self.clone(), extent, words, slab: Vec::new(), half: None }
    }

    pub fn copy(self: &Arc<Self>, part: &Part) -> Result<Written> {
        let mut writer = self.writer(part.len());
        part.stream(|_, words| writer.extend(words))?;
        writer.finish()
    }

    /// Keeps a slab, and commits all that it has once they make a step.
    fn add_slab(&self, words: Vec<u64>) -> Result<()> {
        let Some(hold) = &self.hold else { return Ok(()) };
        let id = SlabId::in_head(&words[..HEAD_WORDS]).expect("a slab starts with its head");
        let mut slabs = lock(&self.uncommitted);
        slabs.push(Slab { id, words });

        // Once half of redb's cache is dirty, it writes pages twice.
        let step = (hold.store.cache_bytes / 3).min(MAX_STEP_BYTES);
        if slabs.iter().map(|slab| 8 * slab.words.len()).sum::<usize>() < step {
            return Ok(());
        }
        let full = std::mem::take(&mut *slabs);
        drop(slabs);
        commit_slabs(hold, full)
    }

    /// Makes a written part readable. No other thread may be writing.
    pub fn open(&self, written: Written) -> Result<Part> {
        let (mut extent, hold) = match (written, &self.hold) {
            (Written::Memory(words), _) => return Ok(Part::in_memory(words)),
            (Written::File(extent), Some(hold)) => (extent, hold),
            (Written::File(_), None) => unreachable!("a sink opens only its own parts"),
        };
        commit_slabs(hold, std::mem::take(&mut *lock(&self.uncommitted)))?;
        hold.store.fill_in_places(&mut extent)?;
        let medium = &hold.store.medium;
        let part = Part::in_file(medium, extent, medium.length()?)?;
        Ok(part.held_by(hold.clone()))
    }
}

fn commit_slabs(hold: &Hold, mut slabs: Vec<Slab>) -> Result<()> {
    if slabs.is_empty() {
        return Ok(());
    }
    hold.store.drop_earlier_orphans()?;
    hold.note_drafts();

    slabs.sort_by_key(|slab| slab.id);
    let transaction = hold.store.begin_write()?;
    hold.store.call(|| {
        for slabs_of_part in slabs.chunk_by_mut(|a, b| a.id.seed == b.id.seed) {
            let name = tree_name(slabs_of_part[0].id.seed);
            let mut tree = Guarded::new(transaction.open_table(Slabs::new(&name))?);
            for slab in slabs_of_part {
                // Each is freed as soon as redb has its copy.
                let words = std::mem::take(&mut slab.words);
                tree.insert(slab.id.number, cast_slice(&words))?;
            }
        }
        Ok(())
    })?;
    hold.store.commit(transaction)
}

/// Writes one part, from its first word to its last.
pub(crate) struct PartWriter {
    sink: Arc<Sink>,
    /// `None` for memory.
    extent: Option<Extent>,
    /// All words for memory, and else those that are in no chunk yet.
    words: Vec<u64>,
    /// The slab that is being filled.
    slab: Vec<u64>,
    /// The first half of the next word.
    half: Option<u32>,
}

impl PartWriter {
    #[inline]
    pub fn push(&mut self, word: u64) -> Result<()> {
        self.words.push(word);
        if self.words.len() == CHUNK_WORDS { self.store_whole_chunks() } else { Ok(()) }
    }

    /// For a part that is an array of `u32`.
    #[inline]
    pub fn push_half(&mut self, value: u32) -> Result<()> {
        match self.half.take() {
            Some(low) => return self.push(u64::from(value) << 32 | u64::from(low)),
            None => self.half = Some(value),
        }
        Ok(())
    }

    pub fn extend(&mut self, words: &[u64]) -> Result<()> {
        self.words.extend_from_slice(words);
        self.store_whole_chunks()
    }

    /// Moves the whole chunks among its words into slabs, each with its checksum.
    fn store_whole_chunks(&mut self) -> Result<()> {
        let Some(extent) = &mut self.extent else { return Ok(()) };
        let slab_words = HEAD_WORDS + extent.slab_chunks as usize * STORED_CHUNK_WORDS;
        for chunk in self.words.chunks_exact(CHUNK_WORDS) {
            let number = extent.words / CHUNK_WORDS;
            if self.slab.is_empty() {
                self.slab.reserve_exact(slab_words);
                let id = SlabId { seed: extent.seed, number: extent.slab_of(number) as u64 };
                self.slab.extend(id.head());
            }
            self.slab.extend_from_slice(chunk);
            self.slab.push(checksum(extent.seed, number, chunk));
            extent.words += CHUNK_WORDS;
            if self.slab.len() == slab_words {
                self.sink.add_slab(std::mem::take(&mut self.slab))?;
            }
        }
        self.words.drain(..self.words.len() / CHUNK_WORDS * CHUNK_WORDS);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Written> {
        self.words.extend(self.half.map(u64::from));
        let Some(stored_words) = self.extent.as_ref().map(|extent| extent.words) else {
            return Ok(Written::Memory(self.words));
        };
        let words = stored_words + self.words.len();
        self.words.resize(self.words.len().next_multiple_of(CHUNK_WORDS), 0);
        self.store_whole_chunks()?;
        if !self.slab.is_empty() {
            self.sink.add_slab(self.slab)?;
        }
        match self.extent {
            Some(extent) if words > 0 => Ok(Written::File(Extent { words, ..extent })),
            _ => Ok(Written::File(Extent::EMPTY)),
        }
    }
}
