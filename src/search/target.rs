//! One segment as a search sees it: which of its entries count, and what to call them.

use std::ops::Range;

use crate::Result;
use crate::kernel::{LANES, Panel, PanelBuf};
use crate::segment::{Buffers, PostingRows, Removed, Segment, Table};
use crate::store::Access;

/// Names an entry among those of all segments that are searched together.
#[inline]
pub(crate) fn position(segment: usize, entry: u32) -> u64 {
    (segment as u64) << 32 | u64::from(entry)
}

#[inline]
pub(crate) fn split_position(position: u64) -> (usize, u32) {
    ((position >> 32) as usize, position as u32)
}

/// Says which entries count. The others are as if absent, so they never tighten a bound.
pub(crate) trait Sieve: Sync {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool>;

    /// Where a scan finds all the rows that count.
    fn scope(&self) -> Result<Scope<'_>> {
        Ok(Scope::Rows(Target::ALL_ROWS))
    }
}

impl Sieve for Removed {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool> {
        self.contains(entry, buffers).map(|is_removed| !is_removed)
    }
}

pub(crate) enum Scope<'a> {
    Rows(Range<u32>),
    Shortlist(&'a Shortlist),
}

/// Copies of a few rows, which ascend.
pub(crate) struct Shortlist {
    rows: Vec<u32>,
    fingerprints: PanelBuf,
}

impl Shortlist {
    pub fn new(segment: &Segment, entries: impl Iterator<Item = u32>) -> Result<Self> {
        let (words, buffers) = (segment.column.words, &mut Buffers::default());
        let (mut rows, mut fingerprints, own) =
            (Vec::new(), PanelBuf::new(words), &mut vec![0; words]);
        for entry in entries {
            for row in segment.owners.rows(entry..entry + 1, buffers)? {
                segment.column.read(row, own, buffers)?;
                fingerprints.push(own);
                rows.push(row);
            }
        }
        Ok(Self { rows, fingerprints })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// Among the segments that are searched together.
    pub number: usize,
    pub segment: &'a Segment,
    pub filter: Option<&'a dyn Sieve>,
    /// An entry that does not count either: the one that asks.
    pub asker: Option<u32>,
}

/// The rows of a tile's fingerprints.
#[derive(Clone, Copy)]
pub(crate) enum TileRows<'a> {
    From(u32),
    Listed(&'a [u32]),
}

impl TileRows<'_> {
    pub fn at(self, index: u32) -> u32 {
        match self {
            Self::From(first) => first + index,
            Self::Listed(rows) => rows[index as usize],
        }
    }
}

impl Target<'_> {
    pub const ALL_ROWS: Range<u32> = 0..u32::MAX;

    /// A row's entry, if that counts.
    #[inline(always)]
    pub fn entry(&self, row: u32, buffers: &mut Buffers) -> Result<Option<u32>> {
        let entry = self.segment.owners.entry(row, buffers)?;
        if self.asker == Some(entry) {
            return Ok(None);
        }
        Ok(self.filter.map_or(Ok(true), |own| own.allows(entry, buffers))?.then_some(entry))
    }

    /// Takes `rows` up to the next entry that counts, if that is not the `last`.
    #[inline]
    pub fn next_entry(
        &self,
        table: &Table,
        (rows, last): &mut (PostingRows, Option<u32>),
        buffers: &mut Buffers,
    ) -> Result<Option<u32>> {
        while let Some(row) = rows.take(table, buffers)? {
            if let Some(entry) = self.entry(row, buffers)?
                && last.replace(entry) != Some(entry)
            {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Shows `visit` the first `wanted` entries that count among `rows`, several at a time if it can.
    #[inline(always)]
    pub fn for_each_run(
        &self,
        table: &Table,
        mut rows: PostingRows,
        mut wanted: usize,
        buffers: &mut Buffers,
        mut visit: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let is_plain = || self.filter.is_none() && self.asker.is_none() && !self.segment.is_multi();
        while wanted > 0 && rows.is_list() && is_plain() {
            let run = rows.take_many(table, wanted, buffers)?;
            visit(run).map(|()| wanted -= run.len())?;
        }
        let rest = &mut (rows, None);
        while wanted > 0
            && let Some(entry) = self.next_entry(table, rest, buffers)?
        {
            visit(&[entry]).map(|()| wanted -= 1)?;
        }
        Ok(())
    }

    pub fn askers_rows(&self) -> Result<Range<u32>> {
        let rows_of = |entry| self.segment.owners.rows(entry..entry + 1, &mut Buffers::default());
        self.asker.map_or(Ok(0..0), rows_of)
    }

    fn scope(&self) -> Result<Scope<'_>> {
        self.filter.map_or(Ok(Scope::Rows(Self::ALL_ROWS)), Sieve::scope)
    }

    /// Cuts the rows of a scan into so many stretches, if those are several and the rows are the column's.
    pub fn stretches(&self, count: usize) -> Result<Option<Vec<Range<u32>>>> {
        let (2.., Scope::Rows(rows)) = (count, self.scope()?) else { return Ok(None) };
        let rows = rows.start / LANES as u32 * LANES as u32..rows.end.min(self.segment.rows());
        let size = rows.len().div_ceil(count).max(1).next_multiple_of(LANES);
        Ok(Some(
            rows.clone()
                .step_by(size)
                .map(|start| start..rows.end.min(start + size as u32))
                .collect(),
        ))
    }

    /// Shows `visit` tiles of one `size` that hold, in order, every row that counts, and maybe others.
    /// `stretch` is [all rows](Self::ALL_ROWS), or one of [`Self::stretches`].
    pub fn for_each_tile(
        &self,
        stretch: Range<u32>,
        size: usize,
        mut visit: impl FnMut(TileRows, Panel) -> Result<()>,
    ) -> Result<()> {
        let askers_rows = self.askers_rows()?;
        let mut visit = |rows: TileRows, tile: Panel| {
            let ends = [rows.at(0), rows.at(tile.len() as u32 - 1)];
            if ends.iter().all(|row| askers_rows.contains(row)) {
                Ok(())
            } else {
                visit(rows, tile)
            }
        };
        match self.scope()? {
            Scope::Rows(rows) => {
                let rows = rows.start.max(stretch.start)..rows.end.min(stretch.end);
                let visit = |first, tile: Panel| visit(TileRows::From(first), tile);
                self.segment.column.for_each_tile(rows, size, Access::Pass, visit)
            }
            Scope::Shortlist(Shortlist { rows, fingerprints }) => {
                let mut tiles = fingerprints.panel().tiles(size);
                tiles.try_for_each(|(first, tile)| visit(TileRows::Listed(&rows[first..]), tile))
            }
        }
    }
}
