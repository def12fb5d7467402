//! A copy of one side of a join, in which equal fingerprints are one. That keeps ties linear.
//!
//! ```text
//! words: an array for each word of a fingerprint, in the order of the fingerprints' hashes
//! heads: for each fingerprint, its position; or with a mark, where its list starts
//! lists: positions, which ascend; the last of each list has the mark
//! ```
//!
//! A fingerprint's number in these arrays is its *index*. In rare cases two indexes have equal fingerprints.

use std::ops::Range;
use std::sync::Arc;

use super::options::JoinOptions;
use super::source::JoinSource;
use crate::Result;
use crate::search::position::Position;
use crate::store::{Access, Buffer, Part, PartWriter, Seal, Sink, Store};
use crate::support::progress::Meter;
use crate::support::spill::Piles;

const MARK: u64 = 1 << 63;
/// Words that a pass reads at once.
const STEP: usize = 2048;

/// The distinct fingerprints of one side, each with its positions.
pub(super) struct Folded {
    words: Vec<Part>,
    heads: Part,
    lists: Part,
    seal: Seal,
}

/// What is left of one fingerprint's positions.
#[derive(Clone, Copy)]
pub(super) struct Positions(Option<u64>);

impl Positions {
    /// Whether several entries have the fingerprint, and some of them are left.
    pub fn is_list(self) -> bool {
        self.0.is_some_and(|head| head & MARK != 0)
    }
}

impl Folded {
    /// Keeps, of the entries of one segment that have one fingerprint, the first `most_equal`. It lies in
    /// a temporary file unless it [fits](Self::fits).
    pub fn new(
        source: JoinSource,
        most_equal: usize,
        options: &JoinOptions,
        meter: &Meter,
    ) -> Result<Self> {
        let words = source.words;
        let rows = source.rows();
        let fits = Self::fits(rows, words, options.memory);
        let held = if fits { 8 * (words + 1) * rows as usize } else { options.memory / 4 };
        let memory = options.memory - held;
        let mut records = hashed_records(source, memory, meter)?;

        let sink = if fits {
            Sink::new(None)
        } else {
            Sink::new(Some(&Store::for_scratch(&options.settings)?))
        };
        // To a file, this is about the bytes that each array may hold back.
        let expected = if fits { rows as usize } else { options.memory / 16 / (words + 2) };
        let expected_listed = if fits { 0 } else { expected };
        let mut writer = FoldWriter::new(&sink, words, expected, expected_listed, most_equal);

        let position_mask = (1 << source.position_bits()) - 1;
        records.drain(|records| {
            for record in records.chunks_exact(1 + words) {
                writer.push(Position::from_bits(record[0] & position_mask), &record[1..])?;
            }
            meter.advance(0)
        })?;
        writer.finish(&sink)
    }

    /// Whether so many `rows` of so many `words` take at most half of the `memory`.
    pub fn fits(rows: u64, words: usize, memory: usize) -> bool {
        8 * (words as u64 + 1) * rows <= memory as u64 / 2
    }

    pub fn len(&self) -> u64 {
        self.heads.len() as u64
    }

    /// The words of one fingerprint.
    pub fn words(&self) -> usize {
        self.words.len()
    }

    pub fn has_lists(&self) -> bool {
        self.lists.len() > 0
    }

    /// What it takes of the process's private memory.
    pub fn bytes(&self) -> usize {
        let in_memory = self.parts().filter(|part| part.is_in_memory());
        in_memory.map(|part| 8 * part.len()).sum()
    }

    /// Fails unless all that has been read of it so far was as it was written.
    pub fn confirm(&self) -> Result<()> {
        self.seal.confirm(|| self.parts().collect())
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.words.iter().chain([&self.heads, &self.lists])
    }

    /// Shows `visit` one word of each of some fingerprints, a piece at a time, with the piece's offset
    /// among them.
    #[inline]
    pub fn for_each_piece(
        &self,
        word: usize,
        indexes: Range<u64>,
        mut visit: impl FnMut(u32, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let buffer = &mut Buffer::new(Access::Pass);
        let start = indexes.start as usize;
        let end = indexes.end as usize;
        for first in (start..end).step_by(STEP) {
            let piece = self.words[word].words(first..end.min(first + STEP), buffer)?;
            visit((first - start) as u32, piece)?;
        }
        Ok(())
    }

    pub fn reader(&self) -> Reader<'_> {
        let words = self.words.iter().map(|_| Buffer::default()).collect();
        Reader { folded: self, words, heads: Buffer::default(), lists: Buffer::default() }
    }

    pub fn prefetch_words(&self, index: u64) {
        self.words.iter().for_each(|part| part.prefetch(index as usize, 0));
    }

    pub fn prefetch_head(&self, index: u64) {
        self.heads.prefetch(index as usize, 0);
    }
}

/// A record for each row: the first bits of its fingerprint's hash with its position, and the fingerprint.
fn hashed_records(source: JoinSource, memory: usize, meter: &Meter) -> Result<Piles<u64>> {
    let stride = 1 + source.words;
    let hash_mask = u64::MAX << source.position_bits();
    let mut piles = Piles::new(std::env::temp_dir().into(), memory, stride, source.rows() as usize);
    let hash = |hash: u64, &word: &u64| {
        (hash.rotate_left(29) ^ word ^ word >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    };
    source.for_each_batch(|records| {
        for record in records.chunks_exact_mut(stride) {
            record[0] |= record[1..].iter().fold(0, hash) & hash_mask;
        }
        piles.extend(records)?;
        meter.advance(0)
    })?;
    Ok(piles)
}

/// Writes the arrays from rows that come in the order of their hashes.
struct FoldWriter {
    words: Vec<PartWriter>,
    heads: PartWriter,
    lists: PartWriter,
    /// The length of `lists`.
    listed: u64,
    /// The latest fingerprint.
    fingerprint: Vec<u64>,
    /// The latest position of that fingerprint, which is not written yet.
    latest: Option<Position>,
    /// Whether it has had several positions, so that its head is written.
    is_list: bool,
    /// How many of those are in the segment of the latest.
    equal_in_segment: usize,
    most_equal: usize,
}

impl FoldWriter {
    /// Each array may hold so many `expected` words back, but the lists so many `expected_listed`.
    fn new(
        sink: &Arc<Sink>,
        words: usize,
        expected: usize,
        expected_listed: usize,
        most_equal: usize,
    ) -> Self {
        Self {
            words: (0..words).map(|_| sink.writer(expected)).collect(),
            heads: sink.writer(expected),
            lists: sink.writer(expected_listed),
            listed: 0,
            fingerprint: vec![0; words],
            latest: None,
            is_list: false,
            equal_in_segment: 0,
            most_equal,
        }
    }

    fn finish(mut self, sink: &Arc<Sink>) -> Result<Folded> {
        self.end_fingerprint()?;
        let open = |writer: PartWriter| sink.open(writer.finish()?);
        let words = self.words.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        let heads = open(self.heads)?;
        let lists = open(self.lists)?;
        let seal = Seal::around(words.iter().chain([&heads, &lists]));
        Ok(Folded { words, heads, lists, seal })
    }

    #[inline(always)]
    fn push(&mut self, position: Position, fingerprint: &[u64]) -> Result<()> {
        if let Some(latest) = self.latest
            && self.fingerprint.iter().eq(fingerprint)
        {
            return self.push_equal(latest, position);
        }
        self.end_fingerprint()?;
        for ((part, known), &word) in
            self.words.iter_mut().zip(&mut self.fingerprint).zip(fingerprint)
        {
            part.push(word)?;
            *known = word;
        }
        self.latest = Some(position);
        self.equal_in_segment = 1;
        Ok(())
    }

    fn push_equal(&mut self, latest: Position, position: Position) -> Result<()> {
        if latest.segment() != position.segment() {
            self.equal_in_segment = 0;
        }
        if position == latest || self.equal_in_segment >= self.most_equal {
            return Ok(());
        }
        if !std::mem::replace(&mut self.is_list, true) {
            self.heads.push(self.listed | MARK)?;
        }
        self.latest = Some(position);
        self.equal_in_segment += 1;
        self.listed += 1;
        self.lists.push(latest.to_bits())
    }

    #[inline(always)]
    fn end_fingerprint(&mut self) -> Result<()> {
        let Some(latest) = self.latest.take() else { return Ok(()) };
        if std::mem::take(&mut self.is_list) {
            self.listed += 1;
            self.lists.push(latest.to_bits() | MARK)
        } else {
            self.heads.push(latest.to_bits())
        }
    }
}

/// One thread's access to single fingerprints and their positions.
pub(super) struct Reader<'a> {
    folded: &'a Folded,
    words: Vec<Buffer>,
    heads: Buffer,
    lists: Buffer,
}

#[inline(always)]
fn word_at(part: &Part, index: u64, buffer: &mut Buffer) -> Result<u64> {
    Ok(part.words(index as usize..index as usize + 1, buffer)?[0])
}

impl Reader<'_> {
    #[inline]
    pub fn read(&mut self, index: u64, fingerprint: &mut [u64]) -> Result<()> {
        for ((word, part), buffer) in
            fingerprint.iter_mut().zip(&self.folded.words).zip(&mut self.words)
        {
            *word = word_at(part, index, buffer)?;
        }
        Ok(())
    }

    /// A number that two fingerprints share only if one entry alone has both.
    #[inline(always)]
    pub fn owner(&mut self, index: u64) -> Result<u64> {
        word_at(&self.folded.heads, index, &mut self.heads)
    }

    #[inline(always)]
    pub fn positions(&mut self, index: u64) -> Result<Positions> {
        self.owner(index).map(|head| Positions(Some(head)))
    }

    #[inline(always)]
    pub fn first_position(&mut self, index: u64) -> Result<Position> {
        let mut positions = self.positions(index)?;
        self.next(&mut positions).map(Option::unwrap_or_default)
    }

    /// Takes the next of `positions`.
    #[inline(always)]
    pub fn next(&mut self, positions: &mut Positions) -> Result<Option<Position>> {
        let Some(head) = positions.0.filter(|_| positions.is_list()) else {
            return Ok(positions.0.take().map(Position::from_bits));
        };
        let listed = word_at(&self.folded.lists, head & !MARK, &mut self.lists)?;
        positions.0 = (listed & MARK == 0).then_some(head + 1);
        Ok(Some(Position::from_bits(listed & !MARK)))
    }
}
