//! One segment as a search sees it: which of its entries count, and what to call them.

use std::ops::Range;

use super::hits::RawHit;
use super::position::Position;
use crate::kernel::{LANES, Panel, PanelBuf};
use crate::segment::{Buffers, PostingRows, Removed, Segment, Table};
use crate::store::Access;
use crate::{Error, Result};

/// Says which entries count. The others are as if absent, so they never tighten a bound.
pub(crate) trait Sieve: Sync {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool>;

    /// Where a scan finds all the rows that count.
    fn scope(&self) -> Result<ScanScope<'_>> {
        Ok(ScanScope::RowRange(TargetSegment::ALL_ROWS))
    }
}

impl Sieve for Removed {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool> {
        self.contains(entry, buffers).map(|is_removed| !is_removed)
    }
}

/// The rows that a scan has to read.
pub(crate) enum ScanScope<'a> {
    RowRange(Range<u32>),
    Shortlist(&'a Shortlist),
}

/// Copies of a few rows, which ascend.
pub(crate) struct Shortlist {
    rows: Vec<u32>,
    fingerprints: PanelBuf,
}

impl Shortlist {
    pub fn new(segment: &Segment, entries: impl Iterator<Item = u32>) -> Result<Self> {
        let words = segment.column.words;
        let buffers = &mut Buffers::default();
        let mut rows = Vec::new();
        let mut fingerprints = PanelBuf::new(words);
        let fingerprint = &mut vec![0; words];
        for entry in entries {
            for row in segment.owners.rows(entry..entry + 1, buffers)? {
                segment.column.read(row, fingerprint, buffers)?;
                fingerprints.push(fingerprint);
                rows.push(row);
            }
        }
        Ok(Self { rows, fingerprints })
    }
}

/// A segment that is being searched.
#[derive(Clone, Copy)]
pub(crate) struct TargetSegment<'a> {
    /// Its number among the segments that are searched together.
    pub number: usize,
    pub segment: &'a Segment,
    pub filter: Option<&'a dyn Sieve>,
    /// An entry that does not count either: the one that asks.
    pub asker: Option<u32>,
}

/// The rows of a tile's fingerprints.
#[derive(Clone, Copy)]
pub(super) enum TileRows<'a> {
    /// Consecutive rows, from this one on.
    StartingAt(u32),
    Listed(&'a [u32]),
}

impl TileRows<'_> {
    pub fn at(self, index: u32) -> u32 {
        match self {
            Self::StartingAt(first) => first + index,
            Self::Listed(rows) => rows[index as usize],
        }
    }
}

/// What is left of one posting's entries; see [`TargetSegment::next_entry`].
pub(super) struct PostingEntries {
    rows: PostingRows,
    /// The entry that was taken last. An entry can have several of the rows, which are then adjacent.
    last: Option<u32>,
}

impl PostingEntries {
    #[inline(always)]
    pub fn new(rows: PostingRows) -> Self {
        Self { rows, last: None }
    }
}

impl TargetSegment<'_> {
    pub const ALL_ROWS: Range<u32> = 0..u32::MAX;

    #[inline(always)]
    pub fn position(&self, entry: u32) -> Position {
        Position::new(self.number, entry)
    }

    #[inline(always)]
    pub(super) fn hit(&self, entry: u32, distance: u32) -> RawHit {
        RawHit { distance, position: self.position(entry) }
    }

    /// A row's entry, if that counts.
    #[inline(always)]
    pub fn entry(&self, row: u32, buffers: &mut Buffers) -> Result<Option<u32>> {
        let entry = self.segment.owners.entry(row, buffers)?;
        if self.asker == Some(entry) {
            return Ok(None);
        }
        if let Some(filter) = self.filter
            && !filter.allows(entry, buffers)?
        {
            return Ok(None);
        }
        Ok(Some(entry))
    }

    /// Takes the next of a posting's entries that counts.
    #[inline]
    pub(super) fn next_entry(
        &self,
        table: &Table,
        entries: &mut PostingEntries,
        buffers: &mut Buffers,
    ) -> Result<Option<u32>> {
        while let Some(row) = entries.rows.take(table, buffers)? {
            if let Some(entry) = self.entry(row, buffers)?
                && entries.last != Some(entry)
            {
                entries.last = Some(entry);
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Whether each row is an entry of the same number, and counts.
    #[inline(always)]
    fn rows_are_entries(&self) -> bool {
        self.filter.is_none() && self.asker.is_none() && !self.segment.is_multi()
    }

    /// Shows `visit` the first `wanted` entries that count among `rows`, several at a time if it can.
    #[inline(always)]
    pub(super) fn for_each_run<E: From<Error>>(
        &self,
        table: &Table,
        mut rows: PostingRows,
        mut wanted: usize,
        buffers: &mut Buffers,
        mut visit: impl FnMut(&[u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        while wanted > 0 && rows.is_list() && self.rows_are_entries() {
            let run = rows.take_many(table, wanted, buffers)?;
            visit(run)?;
            wanted -= run.len();
        }
        let mut rest = PostingEntries::new(rows);
        while wanted > 0
            && let Some(entry) = self.next_entry(table, &mut rest, buffers)?
        {
            visit(&[entry])?;
            wanted -= 1;
        }
        Ok(())
    }

    /// The rows of the entry that asks, if it is in this segment.
    pub fn askers_rows(&self) -> Result<Range<u32>> {
        match self.asker {
            Some(entry) => self.segment.owners.rows(entry..entry + 1, &mut Buffers::default()),
            None => Ok(0..0),
        }
    }

    fn scope(&self) -> Result<ScanScope<'_>> {
        match self.filter {
            Some(filter) => filter.scope(),
            None => Ok(ScanScope::RowRange(Self::ALL_ROWS)),
        }
    }

    /// Cuts the rows of a scan into up to `count` shares. Returns `None` if one is asked for, or the
    /// rows are a shortlist.
    pub(super) fn shares(&self, count: usize) -> Result<Option<Vec<Range<u32>>>> {
        let ScanScope::RowRange(rows) = self.scope()? else { return Ok(None) };
        if count < 2 {
            return Ok(None);
        }
        let rows = rows.start / LANES as u32 * LANES as u32..rows.end.min(self.segment.rows());
        let size = rows.len().div_ceil(count).max(1).next_multiple_of(LANES);
        let share_from = |start: u32| start..rows.end.min(start + size as u32);
        Ok(Some(rows.clone().step_by(size).map(share_from).collect()))
    }

    /// Shows `visit` tiles of one `size` that hold, in order, every row that counts, and maybe others.
    /// `share` is [all rows](Self::ALL_ROWS), or one of [`Self::shares`].
    pub(super) fn for_each_tile<E: From<Error>>(
        &self,
        share: Range<u32>,
        size: usize,
        mut visit: impl FnMut(TileRows, Panel) -> Result<(), E>,
    ) -> Result<(), E> {
        let askers_rows = self.askers_rows()?;
        let mut visit = |rows: TileRows, tile: Panel| {
            let ends = [rows.at(0), rows.at(tile.len() as u32 - 1)];
            let has_only_the_asker = ends.iter().all(|row| askers_rows.contains(row));
            if has_only_the_asker { Ok(()) } else { visit(rows, tile) }
        };
        match self.scope()? {
            ScanScope::RowRange(rows) => {
                let rows = rows.start.max(share.start)..rows.end.min(share.end);
                let visit = |first, tile: Panel| visit(TileRows::StartingAt(first), tile);
                self.segment.column.for_each_tile(rows, size, Access::Pass, visit)
            }
            ScanScope::Shortlist(Shortlist { rows, fingerprints }) => {
                let mut tiles = fingerprints.panel().tiles(size);
                tiles.try_for_each(|(first, tile)| visit(TileRows::Listed(&rows[first..]), tile))
            }
        }
    }
}
