//! A commit's tables as the bands of locality-sensitive hashing.

use std::ops::Range;

use super::reader::Reader;
use crate::index::filter::IdRange;
use crate::index::state::vouch::{confirm, vouched};
use crate::search::{Position, for_each_with_block, prefetch_blocks};
use crate::segment::{Buffers, Segment};
use crate::{Plan, Result};

/// Finds the entries that share a block with a fingerprint, and knows them by their packed positions.
/// The index must have number ids, and not be multi.
pub struct Bands {
    reader: Reader,
}

/// For each segment, the entries of a range of ids.
pub struct EntryRanges(Vec<Range<u32>>);

impl Bands {
    pub(in crate::index) fn new(reader: &Reader) -> Self {
        // This plan gives the journal's entries tables too.
        Self { reader: reader.with_plan(Plan::Tables) }
    }

    pub fn entries_of(&self, ids: Range<u64>) -> Result<EntryRanges> {
        let ids = IdRange::new(ids);
        let segments = self.reader.segments()?;
        vouched(segments, || {
            let ranges = segments.iter().map(|live| ids.entries_in(&live.segment));
            Ok(EntryRanges(ranges.collect::<Result<_>>()?))
        })
    }

    /// Starts to fetch what [`Self::sharing`] will read for this query.
    pub fn prefetch(&self, query: &[u64]) -> Result<()> {
        let segments = self.reader.segments()?;
        vouched(segments, || {
            segments.iter().try_for_each(|live| prefetch_blocks(&live.segment, query))
        })
    }

    /// Appends the positions of up to `most` entries `among` these that have the query's block `band`.
    pub fn sharing(
        &self,
        query: &[u64],
        band: usize,
        among: &EntryRanges,
        most: usize,
        found: &mut Vec<u64>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let segments = self.reader.segments()?;
        let end = found.len().saturating_add(most);
        for (number, (live, entries)) in segments.iter().zip(&among.0).enumerate() {
            if entries.is_empty() || found.len() >= end {
                continue;
            }
            for_each_with_block(live.target(number), query, band, buffers, |entry| {
                if entries.contains(&entry) {
                    found.push(Position::new(number, entry).to_bits());
                }
                found.len() < end
            })?;
        }
        confirm(segments)
    }

    fn entry_at(&self, position: u64) -> Result<(&Segment, u32)> {
        let position = Position::from_bits(position);
        Ok((&self.reader.segments()?[position.segment()].segment, position.entry()))
    }

    /// Reads the last words of a fingerprint.
    pub fn read_end(&self, position: u64, words: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        let (segment, entry) = self.entry_at(position)?;
        segment.column.read(entry, words, buffers)?;
        segment.confirm()
    }

    pub fn id(&self, position: u64, buffers: &mut Buffers) -> Result<u64> {
        let (segment, entry) = self.entry_at(position)?;
        let id = segment.ids.get(entry, buffers)?.number().unwrap_or_default();
        segment.confirm()?;
        Ok(id)
    }
}
