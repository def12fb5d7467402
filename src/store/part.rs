//! An immutable array of words, with three sources of the same bytes: a copy in memory, the map,
//! and positioned reads. Whichever it is, no word is handed out before its block is verified.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytemuck::cast_slice;

use super::budget::{Budget, Lease};
use super::hold::Hold;
use super::mapping::{FileMap, Words};
use super::medium::Medium;
use super::slab::{BLOCK_WORDS, Extent, STORED_BYTES, STORED_WORDS, checksum};
use crate::kernel::{Panel, prefetch_one};
use crate::{Error, Result};

/// What a pass reads at once without the map.
const BLOCKS_AHEAD: usize = 32;

/// How a reader goes through a part.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Access {
    #[default]
    Random,
    /// In order, for a search.
    Pass,
    /// In order and never through the map, so that what is copied or checked has just been verified.
    Stream,
}

/// Room for words that do not lie in one piece in memory. It keeps its last read of the file.
#[derive(Default)]
pub(crate) struct Buffer {
    pub access: Access,
    words: Vec<u64>,
    /// The seed of the part that `words` were read from, and their position there.
    origin: Option<(u64, usize)>,
}

impl Buffer {
    pub fn new(access: Access) -> Self {
        Self { access, ..Self::default() }
    }
}

#[inline(always)]
fn is_set(bits: &[AtomicU64], bit: usize) -> bool {
    bits[bit / 64].load(Ordering::Relaxed) >> (bit % 64) & 1 == 1
}

pub(crate) struct Part {
    copy: OnceLock<(Words, Option<Lease>)>,
    /// With one bit for each block that has been verified in it.
    map: Option<(Arc<FileMap>, Box<[AtomicU64]>)>,
    extent: Extent,
    /// `None` for a part that is in memory alone.
    medium: Option<Arc<Medium>>,
    /// For a part that this process has written.
    pub(super) hold: Option<Arc<Hold>>,
}

impl Part {
    pub fn in_memory(words: Vec<u64>) -> Self {
        let extent = Extent { words: words.len(), ..Extent::EMPTY };
        let copy = OnceLock::from((Words::Heap(words), None));
        Self { copy, map: None, extent, medium: None, hold: None }
    }

    /// `extent` has its places, and `length` is the file's.
    pub(super) fn in_file(medium: &Arc<Medium>, extent: Extent, length: u64) -> Result<Self> {
        let end = extent.end().filter(|&end| end <= length && 8 * extent.words as u64 <= length);
        let end = end.ok_or_else(|| Error::damaged(&medium.path, "it ends too soon"))?;
        let verified = || bytemuck::zeroed_slice_box(extent.blocks().div_ceil(64));
        let map = medium.map_to(end, length).map(|map| (map, verified()));
        Ok(Self { copy: OnceLock::new(), map, extent, medium: Some(medium.clone()), hold: None })
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    pub(super) fn map(&self) -> Option<&Arc<FileMap>> {
        self.map.as_ref().map(|(map, _)| map)
    }

    pub(super) fn medium(&self) -> Option<&Arc<Medium>> {
        self.medium.as_ref()
    }

    /// Whether each slab that has a verified block in the map still starts with its own head.
    pub(super) fn are_read_slabs_in_place(&self) -> bool {
        let Some((map, verified)) = &self.map else { return true };
        let Extent { seed, slab_blocks, ref places, .. } = self.extent;
        places.iter().enumerate().all(|(slab, &place)| {
            let first = slab * slab_blocks as usize;
            let marks = &verified[first / 64..(first + self.extent.blocks_in(slab)).div_ceil(64)];
            // Looking at the others might wait for the disk.
            marks.iter().all(|word| word.load(Ordering::Relaxed) == 0)
                || [map.word_now(place - 16), map.word_now(place - 8)] == [seed, slab as u64]
        })
    }

    /// Has each block in the map verified again at its next use.
    pub(super) fn drop_marks(&self) {
        let marks = self.map.iter().flat_map(|(_, verified)| verified);
        // Words that were never set take no memory until they are written to.
        let set = marks.filter(|word| word.load(Ordering::Relaxed) != 0);
        set.for_each(|word| word.store(0, Ordering::Relaxed));
    }

    /// In words.
    pub fn len(&self) -> usize {
        self.extent.words
    }

    #[inline]
    pub fn is_in_memory(&self) -> bool {
        self.copy.get().is_some()
    }

    /// Whether every access is a system call.
    #[inline]
    pub fn is_read_each_time(&self) -> bool {
        self.map.is_none() && !self.is_in_memory()
    }

    #[cold]
    pub fn damaged(&self, detail: &str) -> Error {
        let path = self.medium.as_ref().map_or("(temporary index)".as_ref(), |own| &*own.path);
        Error::damaged(path, detail)
    }

    #[inline(always)]
    pub fn words<'a>(&'a self, range: Range<usize>, buffer: &'a mut Buffer) -> Result<&'a [u64]> {
        match self.copy.get().and_then(|copy| copy.0.get(range.clone())) {
            Some(words) => Ok(words),
            None => match self.verified_in_place(&range, buffer.access) {
                Some(words) => Ok(words),
                None => self.in_the_file(range, buffer),
            },
        }
    }

    /// The usual case without a copy: words of one mapped block that has been verified.
    #[inline(always)]
    fn verified_in_place(&self, range: &Range<usize>, access: Access) -> Option<&[u64]> {
        let ((map, verified), block) = (self.map.as_ref()?, range.start / BLOCK_WORDS);
        let is_in_place = access != Access::Stream
            && range.start < range.end
            && range.end <= self.len().min((block + 1) * BLOCK_WORDS)
            && is_set(verified, block);
        let offset = || self.extent.offset_of(block) + 8 * (range.start % BLOCK_WORDS) as u64;
        is_in_place.then(|| map.words(offset(), range.len()))
    }

    /// `count` fingerprints of so many `words`, which lie as in a panel from the word `start` on. In the map
    /// they stay where they are, between their checksums.
    pub fn panel<'a>(
        &'a self,
        start: usize,
        (words, count): (usize, usize),
        buffer: &'a mut Buffer,
    ) -> Result<Panel<'a>> {
        let range = start..start + Panel::words_for(words, count);
        let blocks = range.start / BLOCK_WORDS..range.end.div_ceil(BLOCK_WORDS);
        let is_in_place = !self.is_in_memory()
            && buffer.access != Access::Stream
            && (range.start < range.end && range.end <= self.len())
            && self.extent.locate(blocks.start).0 == self.extent.locate(blocks.end - 1).0;
        let Some(mapped @ (map, verified)) = self.map.as_ref().filter(|_| is_in_place) else {
            return Ok(Panel::new(self.words(range, buffer)?, words, count));
        };
        for block in blocks.clone().filter(|&block| !is_set(verified, block)) {
            self.mapped_block(mapped, block, buffer.access)?;
        }
        let stored = map.words(self.extent.offset_of(blocks.start), blocks.len() * STORED_WORDS);
        Ok(Panel::new(stored, words, count).in_blocks(BLOCK_WORDS, start % BLOCK_WORDS))
    }

    /// The part as an array of `u32`.
    #[inline(always)]
    pub fn halves<'a>(&'a self, range: Range<usize>, buffer: &'a mut Buffer) -> Result<&'a [u32]> {
        let words = self.words(range.start / 2..range.end.div_ceil(2), buffer)?;
        Ok(&cast_slice(words)[range.start % 2..][..range.len()])
    }

    /// Where a word lies in memory, if it does. Only good for prefetching.
    #[inline(always)]
    fn address(&self, word: usize) -> Option<*const u64> {
        if let Some((copy, _)) = self.copy.get() {
            return Some(copy.as_ptr().wrapping_add(word));
        }
        let (map, _) = self.map.as_ref().filter(|_| word < self.len())?;
        let block = map.address(self.extent.offset_of(word / BLOCK_WORDS));
        Some(block.wrapping_add(word % BLOCK_WORDS))
    }

    /// Asks the CPU to start loading a word, and so many `more`. A miss at a slab's end does no harm.
    #[inline(always)]
    pub fn prefetch(&self, word: usize, more: usize) {
        let Some(first) = self.address(word) else { return };
        (0..more).step_by(8).for_each(|word| prefetch_one(first.wrapping_add(word)));
        prefetch_one(first.wrapping_add(more));
    }

    /// While the disk is being waited for, asks the system for words that will surely be read, so that
    /// several such waits overlap.
    pub fn will_read(&self, words: Range<usize>) {
        let Some((map, verified)) = self.map.as_ref().filter(|own| own.0.is_cold()) else { return };
        let blocks = words.start / BLOCK_WORDS..words.end.div_ceil(BLOCK_WORDS);
        if words.end <= self.len() && !blocks.is_empty() && !is_set(verified, blocks.start) {
            let bytes = blocks.len().min(BLOCKS_AHEAD) * STORED_BYTES;
            map.read_ahead(self.extent.offset_of(blocks.start), bytes);
        }
    }

    fn in_the_file<'a>(&'a self, range: Range<usize>, buffer: &'a mut Buffer) -> Result<&'a [u64]> {
        if range.start > range.end || range.end > self.len() {
            return Err(self.damaged("a position lies outside its array"));
        } else if range.is_empty() {
            return Ok(&[]);
        }
        let blocks = range.start / BLOCK_WORDS..range.end.div_ceil(BLOCK_WORDS);
        let (skipped, access) = (range.start % BLOCK_WORDS, buffer.access);
        let Some(map) = self.map.as_ref().filter(|_| access != Access::Stream) else {
            let start = self.read_unless_held(blocks, buffer)?;
            return Ok(&buffer.words[range.start - start..][..range.len()]);
        };
        if blocks.len() == 1 {
            return Ok(&self.mapped_block(map, blocks.start, access)?[skipped..][..range.len()]);
        }
        buffer.origin = None;
        buffer.words.clear();
        for block in blocks {
            let first = block * BLOCK_WORDS;
            let wanted = range.start.saturating_sub(first)..BLOCK_WORDS.min(range.end - first);
            buffer.words.extend_from_slice(&self.mapped_block(map, block, access)?[wanted]);
        }
        Ok(&buffer.words)
    }

    #[inline(always)]
    fn mapped_block<'a>(
        &self,
        (map, verified): &'a (Arc<FileMap>, Box<[AtomicU64]>),
        block: usize,
        access: Access,
    ) -> Result<&'a [u64]> {
        let stored = map.words(self.extent.offset_of(block), STORED_WORDS);
        if !is_set(verified, block) {
            if access == Access::Pass {
                self.read_ahead(map, block);
            }
            map.first_touch(block, || self.verify(block, stored))?;
            verified[block / 64].fetch_or(1 << (block % 64), Ordering::Relaxed);
        }
        Ok(stored)
    }

    /// At the start of a slab, asks the system for it and the next.
    fn read_ahead(&self, map: &FileMap, block: usize) {
        if let (first, 0) = self.extent.locate(block) {
            for (slab, &place) in self.extent.places.iter().enumerate().skip(first).take(2) {
                map.read_ahead(place, self.extent.blocks_in(slab) * STORED_BYTES);
            }
        }
    }

    #[inline(never)]
    fn verify(&self, block: usize, stored: &[u64]) -> Result<()> {
        // A block is seldom cached at its first use, and the hash alone overlaps few of its misses.
        stored.iter().step_by(8).for_each(|word| prefetch_one(word));
        match checksum(self.extent.seed, block, &stored[..BLOCK_WORDS]) == stored[BLOCK_WORDS] {
            true => Ok(()),
            false => Err(self.damaged("a block fails its checksum")),
        }
    }

    /// Makes the buffer hold `blocks`, and returns the position of its first word.
    fn read_unless_held(&self, mut blocks: Range<usize>, buffer: &mut Buffer) -> Result<usize> {
        let mut is_next = false;
        if let Some((_, start)) = buffer.origin.filter(|origin| origin.0 == self.extent.seed) {
            let held = start / BLOCK_WORDS..(start + buffer.words.len()) / BLOCK_WORDS;
            if held.start <= blocks.start && blocks.end <= held.end {
                return Ok(start);
            }
            is_next = (held.start..=held.end).contains(&blocks.start);
        }
        if is_next && buffer.access != Access::Random {
            blocks.end = blocks.end.max(blocks.start + BLOCKS_AHEAD).min(self.extent.blocks());
        }
        buffer.origin = None;
        self.read(blocks.clone(), &mut buffer.words)?;
        Ok(buffer.origin.insert((self.extent.seed, blocks.start * BLOCK_WORDS)).1)
    }

    /// Replaces `words` with those of `blocks`, read from the file and verified.
    fn read(&self, blocks: Range<usize>, words: &mut Vec<u64>) -> Result<()> {
        let Some(medium) = &self.medium else { return Ok(()) };
        words.resize(blocks.len() * STORED_WORDS, 0);
        let mut done = 0;
        while done < blocks.len() {
            let (slab, position) = self.extent.locate(blocks.start + done);
            let count = (self.extent.blocks_in(slab) - position).min(blocks.len() - done);
            let room = &mut words[done * STORED_WORDS..][..count * STORED_WORDS];
            medium.read(self.extent.offset_of(blocks.start + done), room)?;
            done += count;
        }
        for (position, block) in blocks.clone().enumerate() {
            let start = position * STORED_WORDS;
            self.verify(block, &words[start..][..STORED_WORDS])?;
            words.copy_within(start..start + BLOCK_WORDS, position * BLOCK_WORDS);
        }
        words.truncate(blocks.len() * BLOCK_WORDS);
        Ok(())
    }

    /// Shows `visit` all words in turn, freshly verified.
    pub fn stream(&self, mut visit: impl FnMut(usize, &[u64]) -> Result<()>) -> Result<()> {
        let (buffer, step) = (&mut Buffer::new(Access::Stream), 4 * BLOCKS_AHEAD * BLOCK_WORDS);
        (0..self.len()).step_by(step).try_for_each(|start| {
            visit(start, self.words(start..self.len().min(start + step), buffer)?)
        })
    }

    /// Copies it to memory, if the budget has room. `pulse` can cancel that.
    pub fn preload(&self, budget: &Arc<Budget>, pulse: impl Fn() -> Result<()>) -> Result<()> {
        let room = (!self.is_in_memory()).then(|| budget.words(self.len()));
        let Some((mut copy, lease)) = room.flatten() else { return Ok(()) };
        self.stream(|start, words| {
            copy.as_mut()[start..][..words.len()].copy_from_slice(words);
            pulse()
        })?;
        self.copy.get_or_init(|| (copy, Some(lease)));
        Ok(())
    }
}
