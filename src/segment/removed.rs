//! The entries of a segment that no longer count: a bitmap in the file, and spans from the journal.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::buffers::Buffers;
use super::owners::Owners;
use crate::Result;
use crate::kernel::set_bits;
use crate::store::{Access, Buffer, Part, Seal, Sink};

/// The words that are taken at a time.
const STEP: usize = 4096;
/// More than any segment has. A count of damaged rows stops here, and so cannot overflow.
const MOST_COUNTED_ROWS: u32 = u32::MAX / 2;

/// Clones are cheap.
#[derive(Clone)]
pub(crate) struct Removed {
    /// A bit for each entry, or empty.
    pub bitmap: Arc<Bitmap>,
    /// From the first entry of each to the entry after its last. They do not touch.
    spans: Arc<BTreeMap<u32, u32>>,
    pub count: Tally,
}

/// It is written apart from its segment, so it has a seal of its own.
pub(crate) struct Bitmap {
    pub part: Part,
    seal: Seal,
}

impl Bitmap {
    pub fn new(part: Part) -> Arc<Self> {
        Arc::new(Self { seal: Seal::around([&part]), part })
    }

    /// Fails unless all that has been read of it so far was as it is stored.
    #[inline]
    pub fn confirm(&self) -> Result<()> {
        self.seal.confirm(|| vec![&self.part])
    }

    #[inline]
    pub fn expire_verified_chunks(&self, now: u64) {
        self.seal.expire_verified_chunks(now, || vec![&self.part]);
    }
}

/// So many entries, which have so many rows.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Tally {
    pub entries: u32,
    pub rows: u32,
}

impl Default for Removed {
    fn default() -> Self {
        Self::new(Bitmap::new(Part::in_memory(Vec::new())), Tally::default())
    }
}

impl Removed {
    pub fn new(bitmap: Arc<Bitmap>, count: Tally) -> Self {
        Self { bitmap, spans: Arc::default(), count }
    }

    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<u32>> {
        self.spans.iter().map(|(&start, &end)| start..end)
    }

    pub fn contains(&self, entry: u32, buffers: &mut Buffers) -> Result<bool> {
        if self.count.entries == 0 {
            return Ok(false);
        }
        let span = self.spans.range(..=entry).next_back();
        if span.is_some_and(|(_, &end)| entry < end) {
            return Ok(true);
        }
        if self.bitmap.part.len() == 0 {
            return Ok(false);
        }
        let index = entry as usize / 64;
        let word = self.bitmap.part.words(index..index + 1, &mut buffers.removed)?[0];
        Ok(word >> (entry % 64) & 1 == 1)
    }

    /// Adds `entries`, after which `count` are removed in all.
    pub fn add(&mut self, entries: Range<u32>, count: Tally) {
        let Range { mut start, mut end } = entries;
        let spans = Arc::make_mut(&mut self.spans);
        // The new span takes in all that it touches.
        while let Some((&old_start, &old_end)) = spans.range(..=end).next_back()
            && old_end >= start
        {
            spans.remove(&old_start);
            start = start.min(old_start);
            end = end.max(old_end);
        }
        spans.insert(start, end);
        self.count = count;
    }

    /// Some words of the bitmap, with the bits of the spans set too.
    fn words(&self, range: Range<usize>, buffer: &mut Buffer) -> Result<Vec<u64>> {
        let mut words = match self.bitmap.part.len() {
            0 => vec![0; range.len()],
            _ => self.bitmap.part.words(range.clone(), buffer)?.to_vec(),
        };
        let low = 64 * range.start as u32;
        let high = 64 * range.end as u32;
        for (&start, &end) in self.spans.range(..high).rev() {
            if end <= low {
                break;
            }
            let bits = start.max(low) - low..end.min(high) - low;
            for index in bits.start / 64..bits.end.div_ceil(64) {
                words[index as usize] |= mask(&bits, index);
            }
        }
        Ok(words)
    }

    /// Those of `entries` that are removed.
    pub fn count_in(&self, entries: Range<u32>, owners: &Owners) -> Result<Tally> {
        let mut bitmap_buffer = Buffer::new(Access::Stream);
        let mut buffers = Buffers::new(Access::Pass);
        let mut count = Tally::default();
        for step in steps(entries.clone()) {
            for (index, word) in (step.start as u32..).zip(self.words(step, &mut bitmap_buffer)?) {
                let word = word & mask(&entries, index);
                count.entries += word.count_ones();
                count.rows += word.count_ones();
                if owners.extras == 0 {
                    continue;
                }
                for bit in set_bits(word) {
                    let entry = 64 * index + bit as u32;
                    let extras = owners.rows(entry..entry + 1, &mut buffers)?.len() as u32 - 1;
                    count.rows = count.rows.saturating_add(extras).min(MOST_COUNTED_ROWS);
                }
            }
        }
        Ok(count)
    }

    /// Shows `visit` those of a segment's `entries` that it has and `earlier` has not.
    pub fn for_each_since(
        &self,
        earlier: &Self,
        entries: u32,
        mut visit: impl FnMut(u32) -> Result<()>,
    ) -> Result<()> {
        if self.count == earlier.count {
            return Ok(());
        }
        let mut buffer = Buffer::new(Access::Stream);
        let mut earlier_buffer = Buffer::new(Access::Stream);
        for step in steps(0..entries) {
            let words = self.words(step.clone(), &mut buffer)?;
            let earlier_words = earlier.words(step.clone(), &mut earlier_buffer)?;
            for (index, (word, earlier_word)) in step.zip(words.into_iter().zip(earlier_words)) {
                for bit in set_bits(word & !earlier_word) {
                    visit((64 * index + bit) as u32)?;
                }
            }
        }
        Ok(())
    }

    /// Moves the spans into a new bitmap for so many entries.
    pub fn move_spans_to_bitmap(&mut self, entries: u32, sink: &Arc<Sink>) -> Result<()> {
        let mut writer = sink.writer(entries as usize / 64);
        let mut buffer = Buffer::new(Access::Stream);
        for step in steps(0..entries) {
            writer.extend(&self.words(step, &mut buffer)?)?;
        }
        let part = sink.open(writer.finish()?)?;
        *self = Self::new(Bitmap::new(part), self.count);
        Ok(())
    }
}

/// The words that hold `entries`, a [`STEP`] at a time.
fn steps(entries: Range<u32>) -> impl Iterator<Item = Range<usize>> {
    let end = entries.end.div_ceil(64) as usize;
    (entries.start as usize / 64..end).step_by(STEP).map(move |start| start..end.min(start + STEP))
}

/// The bits of a word that stand for some of `entries`.
fn mask(entries: &Range<u32>, word: u32) -> u64 {
    let below = |entry: u32| !u64::MAX.unbounded_shl(entry.saturating_sub(64 * word));
    below(entries.end) & !below(entries.start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::segment::numbers::Numbers;

    #[test]
    fn equals_a_list_of_flags() {
        const ROWS: u32 = 300_000;
        let mut rng = fastrand::Rng::with_seed(8);
        let mut flags = vec![false; ROWS as usize];
        let none = || Numbers { part: Part::in_memory(Vec::new()), bits: 0 };
        let owners = Owners { entries: ROWS, extras: 0, by_row: none(), by_entry: none() };
        let mut removed = Removed::default();
        for round in 0..60 {
            let earlier = removed.clone();
            let start = rng.u32(..ROWS);
            let rows = start..ROWS.min(start + 1 + (rng.u32(..40_000) >> rng.u32(..16)));
            let new = Vec::from_iter(rows.clone().filter(|&row| !flags[row as usize]));
            assert_eq!(
                removed.count_in(rows.clone(), &owners).unwrap().entries as usize,
                rows.len() - new.len()
            );

            for &row in &new {
                flags[row as usize] = true;
            }
            let entries = removed.count.entries + new.len() as u32;
            removed.add(rows.clone(), Tally { entries, rows: entries });
            if round % 7 == 6 {
                removed.move_spans_to_bitmap(ROWS, &Sink::new(None)).unwrap();
            }

            let mut since = Vec::new();
            let note = |row| {
                since.push(row);
                Ok(())
            };
            removed.for_each_since(&earlier, ROWS, note).unwrap();
            assert!(since == new);
            for row in
                [start.saturating_sub(1), start, rows.end - 1, rows.end % ROWS, rng.u32(..ROWS)]
            {
                assert_eq!(
                    removed.contains(row, &mut Buffers::default()).unwrap(),
                    flags[row as usize]
                );
            }
        }
    }
}
