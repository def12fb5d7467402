//! An immutable array of words, with three sources of the same bytes: a copy in memory, the map,
//! and positioned reads. Whichever it is, no word is handed out before its chunk is verified.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytemuck::cast_slice;

use super::budget::{Budget, Lease};
use super::hold::Hold;
use super::mapping::{FileMap, Words};
use super::medium::Medium;
use super::slab::{
    CHUNK_WORDS, Extent, STORED_CHUNK_BYTES, STORED_CHUNK_WORDS, SlabId, checksum, number_offset,
    seed_offset,
};
use crate::kernel::{Panel, prefetch_one};
use crate::{Error, Result};

/// What a pass reads at once without the map.
const CHUNKS_AHEAD: usize = 32;
const STREAM_STEP_WORDS: usize = 4 * CHUNKS_AHEAD * CHUNK_WORDS;
const WORDS_IN_CACHE_LINE: usize = 8;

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
    /// `None` unless `words` are whole chunks that were read from the file.
    origin: Option<Origin>,
}

/// Where a buffer's words were read from.
#[derive(Clone, Copy)]
struct Origin {
    seed: u64,
    first_word: usize,
}

impl Buffer {
    pub fn new(access: Access) -> Self {
        Self { access, ..Self::default() }
    }
}

/// The chunks that some words lie in.
#[inline(always)]
fn chunks_around(words: &Range<usize>) -> Range<usize> {
    words.start / CHUNK_WORDS..words.end.div_ceil(CHUNK_WORDS)
}

/// A part's words in memory.
struct MemoryCopy {
    words: Words,
    /// `None` unless it was preloaded.
    _lease: Option<Lease>,
}

/// The map that a part lies in.
struct Mapped {
    map: Arc<FileMap>,
    verified: ChunkMarks,
}

/// An immutable array of words.
pub(crate) struct Part {
    copy: OnceLock<MemoryCopy>,
    mapped: Option<Mapped>,
    extent: Extent,
    /// `None` for a part that is in memory alone.
    medium: Option<Arc<Medium>>,
    /// For a part that this process has written.
    hold: Option<Arc<Hold>>,
}

impl Part {
    pub fn in_memory(words: Vec<u64>) -> Self {
        let extent = Extent { words: words.len(), ..Extent::EMPTY };
        let copy = OnceLock::from(MemoryCopy { words: Words::on_heap(words), _lease: None });
        Self { copy, mapped: None, extent, medium: None, hold: None }
    }

    /// `extent` must have its places.
    pub(super) fn in_file(medium: &Arc<Medium>, extent: Extent, file_bytes: u64) -> Result<Self> {
        let end = match extent.end() {
            Some(end) if end <= file_bytes && 8 * extent.words as u64 <= file_bytes => end,
            _ => return Err(Error::damaged(&medium.path, "it ends too soon")),
        };
        let map = medium.map_to(end, file_bytes);
        let mapped = map.map(|map| Mapped { map, verified: ChunkMarks::new(extent.chunks()) });
        Ok(Self { copy: OnceLock::new(), mapped, extent, medium: Some(medium.clone()), hold: None })
    }

    /// Keeps it in the file although no manifest lists it yet.
    pub(super) fn held_by(self, hold: Arc<Hold>) -> Self {
        Self { hold: Some(hold), ..self }
    }

    /// From now on it stays in the file only while a manifest lists it, as do all parts of its sink.
    pub(super) fn release_hold(&self) {
        if let Some(hold) = &self.hold {
            hold.release();
        }
    }

    pub fn extent(&self) -> &Extent {
        &self.extent
    }

    pub(super) fn map(&self) -> Option<&Arc<FileMap>> {
        self.mapped.as_ref().map(|mapped| &mapped.map)
    }

    pub(super) fn medium(&self) -> Option<&Arc<Medium>> {
        self.medium.as_ref()
    }

    /// Whether each slab that has a verified chunk in the map still starts with its own head.
    pub(super) fn are_read_slabs_in_place(&self) -> bool {
        let Some(Mapped { map, verified }) = &self.mapped else { return true };
        self.extent.places.iter().enumerate().all(|(slab, &place)| {
            let first = slab * self.extent.slab_chunks as usize;
            // Looking at a slab that was never read might wait for the disk.
            if !verified.has_any_near(first..first + self.extent.chunks_in(slab)) {
                return true;
            }
            let found = SlabId {
                seed: map.word_now(seed_offset(place)),
                number: map.word_now(number_offset(place)),
            };
            found == SlabId { seed: self.extent.seed, number: slab as u64 }
        })
    }

    /// Has each chunk in the map verified again at its next use.
    pub(super) fn drop_marks(&self) {
        if let Some(mapped) = &self.mapped {
            mapped.verified.clear();
        }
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
        self.mapped.is_none() && !self.is_in_memory()
    }

    #[cold]
    pub fn damaged(&self, detail: &str) -> Error {
        match &self.medium {
            Some(medium) => Error::damaged(&medium.path, detail),
            None => Error::damaged(Path::new("(temporary index)"), detail),
        }
    }

    /// The words in `range`, verified. They are in `buffer` unless they lie in one piece in memory.
    #[inline(always)]
    pub fn words<'a>(&'a self, range: Range<usize>, buffer: &'a mut Buffer) -> Result<&'a [u64]> {
        match self.copy.get().and_then(|copy| copy.words.get(range.clone())) {
            Some(words) => Ok(words),
            None => match self.verified_in_place(&range, buffer.access) {
                Some(words) => Ok(words),
                None => self.in_the_file(range, buffer),
            },
        }
    }

    /// The usual case without a copy: words of one mapped chunk that has been verified.
    #[inline(always)]
    fn verified_in_place(&self, range: &Range<usize>, access: Access) -> Option<&[u64]> {
        let Mapped { map, verified } = self.mapped.as_ref()?;
        let chunk = range.start / CHUNK_WORDS;
        let is_in_place = access != Access::Stream
            && range.start < range.end
            && range.end <= self.len().min((chunk + 1) * CHUNK_WORDS)
            && verified.has(chunk);
        if !is_in_place {
            return None;
        }
        let offset = self.extent.offset_of(chunk) + 8 * (range.start % CHUNK_WORDS) as u64;
        Some(map.words(offset, range.len()))
    }

    /// `count` fingerprints of so many `words`, which lie as in a panel from the word `start` on. In the map
    /// they stay where they are, between their checksums.
    pub fn panel<'a>(
        &'a self,
        start: usize,
        words: usize,
        count: usize,
        buffer: &'a mut Buffer,
    ) -> Result<Panel<'a>> {
        let range = start..start + Panel::words_for(words, count);
        let chunks = chunks_around(&range);
        let is_in_place = !self.is_in_memory()
            && buffer.access != Access::Stream
            && (range.start < range.end && range.end <= self.len())
            && self.extent.slab_of(chunks.start) == self.extent.slab_of(chunks.end - 1);
        let mapped = match &self.mapped {
            Some(mapped) if is_in_place => mapped,
            _ => return Ok(Panel::new(self.words(range, buffer)?, words, count)),
        };

        for chunk in chunks.clone().filter(|&chunk| !mapped.verified.has(chunk)) {
            self.mapped_chunk(mapped, chunk, buffer.access)?;
        }
        let offset = self.extent.offset_of(chunks.start);
        let stored = mapped.map.words(offset, chunks.len() * STORED_CHUNK_WORDS);
        Ok(Panel::new(stored, words, count).in_chunks(CHUNK_WORDS, start % CHUNK_WORDS))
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
        if let Some(copy) = self.copy.get() {
            return Some(copy.words.as_ptr().wrapping_add(word));
        }
        let mapped = self.mapped.as_ref().filter(|_| word < self.len())?;
        let chunk = mapped.map.address(self.extent.offset_of(word / CHUNK_WORDS));
        Some(chunk.wrapping_add(word % CHUNK_WORDS))
    }

    /// Asks the CPU to start loading a word, and so many `more`. A miss at a slab's end does no harm.
    #[inline(always)]
    pub fn prefetch(&self, word: usize, more: usize) {
        let Some(first) = self.address(word) else { return };
        (0..more)
            .step_by(WORDS_IN_CACHE_LINE)
            .for_each(|word| prefetch_one(first.wrapping_add(word)));
        prefetch_one(first.wrapping_add(more));
    }

    /// While the disk is being waited for, asks the system for words that will surely be read, so that
    /// several such waits overlap.
    pub fn will_read(&self, words: Range<usize>) {
        let Some(Mapped { map, verified }) = &self.mapped else { return };
        if !map.is_cold() {
            return;
        }
        let chunks = chunks_around(&words);
        if words.end <= self.len() && !chunks.is_empty() && !verified.has(chunks.start) {
            let bytes = chunks.len().min(CHUNKS_AHEAD) * STORED_CHUNK_BYTES;
            map.read_ahead(self.extent.offset_of(chunks.start), bytes);
        }
    }

    /// The slow path of [`Self::words`], which verifies chunks, joins them, or reads them.
    fn in_the_file<'a>(&'a self, range: Range<usize>, buffer: &'a mut Buffer) -> Result<&'a [u64]> {
        if range.start > range.end || range.end > self.len() {
            return Err(self.damaged("a position lies outside its array"));
        }
        if range.is_empty() {
            return Ok(&[]);
        }

        let chunks = chunks_around(&range);
        let access = buffer.access;
        let mapped = match &self.mapped {
            Some(mapped) if access != Access::Stream => mapped,
            _ => {
                let first_word = self.read_unless_buffered(chunks, buffer)?;
                return Ok(&buffer.words[range.start - first_word..][..range.len()]);
            }
        };
        if chunks.len() == 1 {
            let stored = self.mapped_chunk(mapped, chunks.start, access)?;
            return Ok(&stored[range.start % CHUNK_WORDS..][..range.len()]);
        }

        // Checksums lie between the chunks, so their words are copied together.
        buffer.origin = None;
        buffer.words.clear();
        for chunk in chunks {
            let first = chunk * CHUNK_WORDS;
            let wanted = range.start.saturating_sub(first)..CHUNK_WORDS.min(range.end - first);
            buffer.words.extend_from_slice(&self.mapped_chunk(mapped, chunk, access)?[wanted]);
        }
        Ok(&buffer.words)
    }

    /// A chunk in the map, followed by its checksum. It is verified unless it is marked.
    #[inline(always)]
    fn mapped_chunk<'a>(
        &self,
        Mapped { map, verified }: &'a Mapped,
        chunk: usize,
        access: Access,
    ) -> Result<&'a [u64]> {
        let stored = map.words(self.extent.offset_of(chunk), STORED_CHUNK_WORDS);
        if !verified.has(chunk) {
            if access == Access::Pass {
                self.read_ahead(map, chunk);
            }
            map.first_touch(chunk, || self.verify(chunk, stored))?;
            verified.set(chunk);
        }
        Ok(stored)
    }

    /// At the start of a slab, asks the system for it and the next.
    fn read_ahead(&self, map: &FileMap, chunk: usize) {
        if self.extent.index_in_slab(chunk) == 0 {
            let first = self.extent.slab_of(chunk);
            for (slab, &place) in self.extent.places.iter().enumerate().skip(first).take(2) {
                map.read_ahead(place, self.extent.chunks_in(slab) * STORED_CHUNK_BYTES);
            }
        }
    }

    #[inline(never)]
    fn verify(&self, chunk: usize, stored: &[u64]) -> Result<()> {
        // A chunk is seldom cached at its first use, and the hash alone overlaps few of its misses.
        stored.iter().step_by(WORDS_IN_CACHE_LINE).for_each(|word| prefetch_one(word));
        let is_sound =
            checksum(self.extent.seed, chunk, &stored[..CHUNK_WORDS]) == stored[CHUNK_WORDS];
        if is_sound { Ok(()) } else { Err(self.damaged("a chunk fails its checksum")) }
    }

    /// Makes the buffer hold `chunks`, and returns which word of the part it starts with.
    fn read_unless_buffered(&self, mut chunks: Range<usize>, buffer: &mut Buffer) -> Result<usize> {
        let seed = self.extent.seed;
        if let Some(origin) = buffer.origin
            && origin.seed == seed
        {
            let end = origin.first_word + buffer.words.len();
            let buffered = origin.first_word / CHUNK_WORDS..end / CHUNK_WORDS;
            if buffered.start <= chunks.start && chunks.end <= buffered.end {
                return Ok(origin.first_word);
            }
            let goes_on = (buffered.start..=buffered.end).contains(&chunks.start);
            if goes_on && buffer.access != Access::Random {
                chunks.end = chunks.end.max(chunks.start + CHUNKS_AHEAD).min(self.extent.chunks());
            }
        }

        // A read that fails must not leave its words for the next.
        buffer.origin = None;
        let first_word = chunks.start * CHUNK_WORDS;
        self.read(chunks, &mut buffer.words)?;
        buffer.origin = Some(Origin { seed, first_word });
        Ok(first_word)
    }

    /// Replaces `words` with those of `chunks`, read from the file and verified.
    fn read(&self, chunks: Range<usize>, words: &mut Vec<u64>) -> Result<()> {
        let Some(medium) = &self.medium else { return Ok(()) };
        words.resize(chunks.len() * STORED_CHUNK_WORDS, 0);
        let mut done = 0;
        while done < chunks.len() {
            let next = chunks.start + done;
            let slab = self.extent.slab_of(next);
            let left_in_slab = self.extent.chunks_in(slab) - self.extent.index_in_slab(next);
            let count = left_in_slab.min(chunks.len() - done);
            let room = &mut words[done * STORED_CHUNK_WORDS..][..count * STORED_CHUNK_WORDS];
            medium.read(self.extent.offset_of(next), room)?;
            done += count;
        }

        // Each chunk is verified, and then moved over the checksums before it.
        for (index, chunk) in chunks.clone().enumerate() {
            let start = index * STORED_CHUNK_WORDS;
            self.verify(chunk, &words[start..][..STORED_CHUNK_WORDS])?;
            words.copy_within(start..start + CHUNK_WORDS, index * CHUNK_WORDS);
        }
        words.truncate(chunks.len() * CHUNK_WORDS);
        Ok(())
    }

    /// Shows `visit` all words in turn, freshly verified, with the number of words before them.
    pub fn stream(&self, mut visit: impl FnMut(usize, &[u64]) -> Result<()>) -> Result<()> {
        let mut buffer = Buffer::new(Access::Stream);
        for start in (0..self.len()).step_by(STREAM_STEP_WORDS) {
            let end = self.len().min(start + STREAM_STEP_WORDS);
            visit(start, self.words(start..end, &mut buffer)?)?;
        }
        Ok(())
    }

    /// Copies it to memory, if the budget has room. `pulse` can cancel that.
    pub fn preload(&self, budget: &Arc<Budget>, pulse: impl Fn() -> Result<()>) -> Result<()> {
        if self.is_in_memory() {
            return Ok(());
        }
        let Some((mut copy, lease)) = budget.words(self.len()) else { return Ok(()) };
        self.stream(|start, words| {
            copy.as_mut()[start..][..words.len()].copy_from_slice(words);
            pulse()
        })?;
        self.copy.get_or_init(|| MemoryCopy { words: copy, _lease: Some(lease) });
        Ok(())
    }
}

/// One bit for each chunk of a part, which threads may set at once.
struct ChunkMarks(Box<[AtomicU64]>);

impl ChunkMarks {
    fn new(chunks: usize) -> Self {
        Self(bytemuck::zeroed_slice_box(chunks.div_ceil(64)))
    }

    #[inline(always)]
    fn has(&self, chunk: usize) -> bool {
        self.0[chunk / 64].load(Ordering::Relaxed) >> (chunk % 64) & 1 == 1
    }

    /// Whether any of `chunks` is marked, or another whose bit is in the same word as one of theirs.
    fn has_any_near(&self, chunks: Range<usize>) -> bool {
        let words = &self.0[chunks.start / 64..chunks.end.div_ceil(64)];
        words.iter().any(|word| word.load(Ordering::Relaxed) != 0)
    }

    #[inline(always)]
    fn set(&self, chunk: usize) {
        self.0[chunk / 64].fetch_or(1 << (chunk % 64), Ordering::Relaxed);
    }

    fn clear(&self) {
        for word in &self.0 {
            // Words that were never set take no memory until they are written to.
            if word.load(Ordering::Relaxed) != 0 {
                word.store(0, Ordering::Relaxed);
            }
        }
    }
}
