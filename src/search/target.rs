//! One segment as a search sees it: which of its rows count, and what to call them.

use std::ops::Range;

use crate::Result;
use crate::kernel::{Panel, PanelBuf};
use crate::segment::{Buffers, ItemRows, Removed, Segment, Table};
use crate::store::{Access, Buffer};

/// Names a row among those of all segments that are searched together.
#[inline]
pub(crate) fn position(segment: usize, row: u32) -> u64 {
    (segment as u64) << 32 | u64::from(row)
}

#[inline]
pub(crate) fn split_position(position: u64) -> (usize, u32) {
    ((position >> 32) as usize, position as u32)
}

/// Says which rows count. The others are as if absent, so they never tighten a bound.
pub(crate) trait Filter: Sync {
    fn allows(&self, row: u32, buffers: &mut Buffers) -> Result<bool>;

    /// Where a scan finds all the rows that count.
    fn scope(&self) -> Result<Scope<'_>> {
        Ok(Scope::Rows(0..u32::MAX))
    }
}

impl Filter for Removed {
    fn allows(&self, row: u32, buffers: &mut Buffers) -> Result<bool> {
        self.contains(row, buffers).map(|is_removed| !is_removed)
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
    pub fn new(Segment { column, .. }: &Segment, rows: Vec<u32>) -> Result<Self> {
        let (mut fingerprints, own) = (PanelBuf::new(column.words), &mut vec![0; column.words]);
        let buffers = &mut Buffers::default();
        for &row in &rows {
            column.read(row, own, buffers).map(|()| fingerprints.push(own))?;
        }
        Ok(Self { rows, fingerprints })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// Among the segments that are searched together.
    pub number: usize,
    pub segment: &'a Segment,
    pub filter: Option<&'a dyn Filter>,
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
    pub fn allows(&self, row: u32, buffers: &mut Buffers) -> Result<bool> {
        self.filter.map_or(Ok(true), |filter| filter.allows(row, buffers))
    }

    /// Shows `visit` the first `wanted` of an item's rows that count, several at a time if it can.
    #[inline(always)]
    pub fn for_each_run(
        &self,
        table: &Table,
        mut rows: ItemRows,
        mut wanted: usize,
        buffers: &mut Buffers,
        mut visit: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        while wanted > 0 && rows.is_list() && self.filter.is_none() {
            let run = rows.take_many(table, wanted, buffers)?;
            visit(run).map(|()| wanted -= run.len())?;
        }
        while wanted > 0
            && let Some(row) = rows.take(table, buffers)?
        {
            if self.allows(row, buffers)? {
                visit(&[row]).map(|()| wanted -= 1)?;
            }
        }
        Ok(())
    }

    /// Shows `visit` tiles that hold every row that counts, in order, and maybe others.
    pub fn for_each_tile(
        &self,
        mut visit: impl FnMut(TileRows, Panel) -> Result<()>,
    ) -> Result<()> {
        match self.filter.map_or(Ok(Scope::Rows(0..u32::MAX)), Filter::scope)? {
            Scope::Rows(rows) => {
                let visit = |first, tile: Panel| visit(TileRows::From(first), tile);
                self.segment.column.for_each_tile(rows, &mut Buffer::new(Access::Pass), visit)
            }
            Scope::Shortlist(Shortlist { rows, fingerprints }) => {
                let mut tiles = fingerprints.panel().tiles();
                tiles.try_for_each(|(first, tile)| visit(TileRows::Listed(&rows[first..]), tile))
            }
        }
    }

    /// Shows `visit` each row that counts, with its fingerprint.
    pub fn for_each_row(&self, mut visit: impl FnMut(u32, &[u64]) -> Result<()>) -> Result<()> {
        let fingerprint = &mut vec![0; self.segment.column.words];
        let buffers = &mut Buffers::new(Access::Pass);
        self.for_each_tile(|rows, tile| {
            for index in 0..tile.len() {
                let row = rows.at(index as u32);
                if self.allows(row, buffers)? {
                    tile.read(index, fingerprint);
                    visit(row, fingerprint)?;
                }
            }
            Ok(())
        })
    }
}
