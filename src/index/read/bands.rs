//! A commit's tables as the bands of locality-sensitive hashing.

use std::ops::Range;

use super::reader::Reader;
use crate::index::filter::IdRange;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::vouch::{confirm, vouched};
use crate::search::{Position, for_each_with_block, prefetch_blocks};
use crate::segment::{Buffers, Segment};
use crate::{Plan, Result};

/// For an index with number ids that is not multi. Entries are known by their positions.
pub struct Bands(Reader);

/// For each segment, the entries of a range of ids.
pub struct Among(Vec<Range<u32>>);

impl Bands {
    pub(in crate::index) fn new(snapshot: &Reader) -> Self {
        Self(snapshot.with_plan(Plan::Tables))
    }

    pub fn among(&self, ids: Range<u64>) -> Result<Among> {
        let ids = IdRange::new(ids);
        let entries = |member: &LiveSegment| ids.entries_in(&member.segment);
        let members = self.0.members()?;
        vouched(members, || members.iter().map(entries).collect::<Result<_>>().map(Among))
    }

    pub fn prefetch(&self, query: &[u64]) -> Result<()> {
        let members = self.0.members()?;
        let prefetch = |member: &LiveSegment| prefetch_blocks(&member.segment, query);
        vouched(members, || members.iter().try_for_each(prefetch))
    }

    /// Appends the entries that have the query's block `band`, and stops at `most`.
    pub fn sharing(
        &self,
        (query, band): (&[u64], usize),
        among: &Among,
        most: usize,
        found: &mut Vec<u64>,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let end = found.len().saturating_add(most);
        for (number, (member, entries)) in self.0.members()?.iter().zip(&among.0).enumerate() {
            if !entries.is_empty() && found.len() < end {
                for_each_with_block(member.target(number), query, band, buffers, |entry| {
                    found.extend(
                        entries.contains(&entry).then(|| Position::new(number, entry).to_bits()),
                    );
                    found.len() < end
                })?;
            }
        }
        confirm(self.0.members()?)
    }

    fn at(&self, position: u64) -> Result<(&Segment, u32)> {
        let position = Position::from_bits(position);
        Ok((&self.0.members()?[position.segment()].segment, position.entry()))
    }

    /// Reads the last words of a fingerprint.
    pub fn read_end(&self, position: u64, words: &mut [u64], buffers: &mut Buffers) -> Result<()> {
        let (segment, entry) = self.at(position)?;
        segment.column.read(entry, words, buffers)?;
        segment.confirm()
    }

    pub fn id(&self, position: u64, buffers: &mut Buffers) -> Result<u64> {
        let (segment, entry) = self.at(position)?;
        let id = segment.ids.get(entry, buffers)?.number().unwrap_or_default();
        segment.confirm().map(|()| id)
    }
}
