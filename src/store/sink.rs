//! Writing parts, to memory or to a file.
//!
//! Slabs are committed in steps as they come, but stay invisible until a manifest lists them. So
//! building a segment holds up other writes only briefly.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;

use super::boundary::Guarded;
use super::database::Store;
use super::hold::Hold;
use super::part::Part;
use super::slab::{
    BLOCK_WORDS, Extent, HEAD_BYTES, MAGIC, STORED_WORDS, Slabs, checksum, tree_name,
};
use crate::Result;
use crate::kernel::prefer_huge_pages;
use crate::support::parallel::lock;

const HEAD_WORDS: usize = HEAD_BYTES / 8;
/// Another write may have to wait for a step of this size.
const MOST_STEP_BYTES: usize = 16 << 20;

/// Threads may write different parts at once.
pub(crate) struct Sink {
    /// `None` for memory.
    hold: Option<Arc<Hold>>,
    uncommitted: Mutex<Vec<Vec<u64>>>,
}

/// A part that cannot be read until its sink [opens](Sink::open) it.
pub(crate) enum Written {
    Memory(Vec<u64>),
    File(Extent),
}

impl Sink {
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

    fn take_slab(&self, slab: Vec<u64>) -> Result<()> {
        let Some(hold) = &self.hold else { return Ok(()) };
        let mut slabs = lock(&self.uncommitted);
        slabs.push(slab);
        // Once half of redb's cache is dirty, it writes pages twice.
        let step = (hold.store.cache_bytes / 3).min(MOST_STEP_BYTES);
        if slabs.iter().map(|slab| 8 * slab.len()).sum::<usize>() < step {
            return Ok(());
        }
        let full = std::mem::take(&mut *slabs);
        drop(slabs);
        commit_slabs(hold, full)
    }

    /// No other thread may be writing.
    pub fn open(&self, written: Written) -> Result<Part> {
        let (mut extent, hold) = match (written, &self.hold) {
            (Written::Memory(words), _) => return Ok(Part::in_memory(words)),
            (Written::File(extent), Some(hold)) => (extent, hold),
            (Written::File(_), None) => unreachable!("a sink opens only its own parts"),
        };
        commit_slabs(hold, std::mem::take(&mut *lock(&self.uncommitted)))?;
        hold.store.place(&mut extent)?;
        let medium = &hold.store.medium;
        let mut part = Part::in_file(medium, extent, medium.length()?)?;
        part.hold = Some(hold.clone());
        Ok(part)
    }
}

fn commit_slabs(hold: &Hold, mut slabs: Vec<Vec<u64>>) -> Result<()> {
    if slabs.is_empty() {
        return Ok(());
    }
    hold.store.drop_earlier_orphans()?;
    hold.has_drafts.store(true, Ordering::Relaxed);
    slabs.sort_by_key(|slab| (slab[1], slab[2]));
    let transaction = hold.store.begin_write()?;
    hold.store.call(|| {
        for own in slabs.chunk_by_mut(|a, b| a[1] == b[1]) {
            let mut tree = Guarded::new(transaction.open_table(Slabs::new(&tree_name(own[0][1])))?);
            for slab in own.iter_mut().map(std::mem::take) {
                tree.insert(slab[2], cast_slice(&slab))?;
            }
        }
        Ok(())
    })?;
    hold.store.commit(transaction)
}

pub(crate) struct PartWriter {
    sink: Arc<Sink>,
    /// `None` for memory.
    extent: Option<Extent>,
    /// All words for memory, and else those that are in no block yet.
    words: Vec<u64>,
    slab: Vec<u64>,
    /// The first half of the next word.
    half: Option<u32>,
}

impl PartWriter {
    #[inline]
    pub fn push(&mut self, word: u64) -> Result<()> {
        self.words.push(word);
        if self.words.len() == BLOCK_WORDS { self.seal_blocks() } else { Ok(()) }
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
        self.seal_blocks()
    }

    fn seal_blocks(&mut self) -> Result<()> {
        let Some(extent) = &mut self.extent else { return Ok(()) };
        let slab_words = HEAD_WORDS + extent.slab_blocks as usize * STORED_WORDS;
        for block in self.words.chunks_exact(BLOCK_WORDS) {
            let number = extent.words / BLOCK_WORDS;
            if self.slab.is_empty() {
                self.slab.reserve_exact(slab_words);
                self.slab.extend([MAGIC, extent.seed, extent.locate(number).0 as u64]);
            }
            self.slab.extend_from_slice(block);
            self.slab.push(checksum(extent.seed, number, block));
            extent.words += BLOCK_WORDS;
            if self.slab.len() == slab_words {
                self.sink.take_slab(std::mem::take(&mut self.slab))?;
            }
        }
        self.words.drain(..self.words.len() / BLOCK_WORDS * BLOCK_WORDS);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Written> {
        self.words.extend(self.half.map(u64::from));
        let Some(sealed) = self.extent.as_ref().map(|extent| extent.words) else {
            return Ok(Written::Memory(self.words));
        };
        let words = sealed + self.words.len();
        self.words.resize(self.words.len().next_multiple_of(BLOCK_WORDS), 0);
        self.seal_blocks()?;
        if !self.slab.is_empty() {
            self.sink.take_slab(self.slab)?;
        }
        let extent = self.extent.filter(|_| words > 0);
        Ok(Written::File(extent.map_or(Extent::EMPTY, |extent| Extent { words, ..extent })))
    }
}
