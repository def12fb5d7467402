//! A segment's parts, put together.
//!
//! ```text
//! numbers: rows | first id | last number of the ids | for each table: prefix bits, cell bits, items
//! parts:   column | numbers of the ids | texts | for each table: directory, tags, rows, lists
//! ```

use std::ops::Range;

use super::buffers::Buffers;
use super::column::Column;
use super::ids::Ids;
use super::numbers::{Numbers, bits_for, words_for};
use super::table::{Layout, Table, row_bits};
use crate::fingerprint::ring::Ring;
use crate::kernel::Panel;
use crate::store::{Header, Listing, Part};
use crate::{Error, IdKind, IdRef, Result};

/// A row must leave room in 32 bits for the places of lists.
pub(crate) const MAX_ROWS: u32 = 1 << 30;

pub(crate) struct Segment {
    pub ring: Ring,
    pub tables: Vec<Table>,
    pub column: Column,
    pub ids: Ids,
}

impl Segment {
    /// `None` if the numbers and the lengths of the parts do not fit together.
    pub fn new(header: &Header, Listing { numbers, parts }: Listing<Part>) -> Option<Self> {
        let (ring, words, mut parts) = (header.ring(), header.width.words(), parts.into_iter());
        let (&[rows, first, last_number], of_tables) = numbers.split_first_chunk()?;
        let rows = u32::try_from(rows).ok().filter(|rows| (1..=MAX_ROWS).contains(rows))?;
        let mut next = |length: Option<usize>| {
            parts.next().filter(|part| length.is_none_or(|length| part.len() == length))
        };
        let column =
            Column { part: next(Some(Panel::words_for(words, rows as usize)))?, words, rows };
        let bits = bits_for(last_number);
        let numbers = Numbers { part: next(Some(words_for(rows as usize, bits)))?, bits };
        let ids = Ids { kind: header.ids, rows, first, last_number, numbers, texts: next(None)? };
        let table = |table: usize| {
            let &[prefix_bits, cell_bits, items] = of_tables.as_chunks().0.get(table)?;
            let layout = Layout::checked(prefix_bits, cell_bits, ring.block_bits(table))?;
            let (item_count, bits) =
                (u32::try_from(items).ok().filter(|&own| own <= rows)?, row_bits(rows));
            Some(Table {
                layout,
                item_count,
                row_count: rows,
                directory: next(Some(layout.slots() / 2 + 1))?,
                tags: next(Some(item_count.div_ceil(2) as usize))?,
                rows: Numbers { part: next(Some(words_for(item_count as usize, bits)))?, bits },
                lists: next(None)?,
                tails: Default::default(),
            })
        };
        let tables: Vec<_> = (0..ring.tables()).map(table).collect::<Option<_>>()?;
        let is_all = parts.next().is_none() && of_tables.len() == 3 * tables.len();
        is_all.then_some(Self { ring, tables, column, ids })
    }

    pub fn listing(&self) -> Listing<&Part> {
        let mut numbers = vec![self.rows().into(), self.ids.first, self.ids.last_number];
        let mut parts = vec![&self.column.part, &self.ids.numbers.part, &self.ids.texts];
        for Table { layout, item_count, directory, tags, rows, lists, .. } in &self.tables {
            numbers.extend([layout.prefix_bits, layout.cell_bits, *item_count].map(u64::from));
            parts.extend([directory, tags, &rows.part, lists]);
        }
        Listing { numbers, parts }
    }

    /// Its parts, each with a rank that is lower the more often queries read it.
    pub fn ranked_parts(&self) -> impl Iterator<Item = (u8, &Part)> {
        let of_tables = self.tables.iter().flat_map(|table| {
            [(0, &table.directory), (1, &table.tags), (2, &table.lists), (3, &table.rows.part)]
        });
        of_tables.chain([(2, &self.column.part), (4, &self.ids.numbers.part), (4, &self.ids.texts)])
    }

    /// Removed ones too.
    #[inline]
    pub fn rows(&self) -> u32 {
        self.column.rows
    }

    /// Whether a probe makes system calls.
    #[inline]
    pub fn is_read_each_time(&self) -> bool {
        self.tables.last().map_or(&self.column.part, |table| &table.tags).is_read_each_time()
    }

    pub fn damaged(&self, detail: &str) -> Error {
        self.column.part.damaged(detail)
    }

    /// The first id, if the others are the numbers that follow it.
    #[inline]
    pub fn first_of_consecutive(&self) -> Option<u64> {
        (self.ids.kind == IdKind::Number && self.ids.last_number == 0).then_some(self.ids.first)
    }

    /// The rows of an id; if it has none, where they would be. `near` is a row that is not past them.
    pub fn rows_of(
        &self,
        id: IdRef,
        near: Option<u32>,
        buffers: &mut Buffers,
    ) -> Result<Range<u32>> {
        let row = self.ids.seek(id, near, buffers)?;
        Ok(row..row + u32::from(row < self.rows() && self.ids.get(row, buffers)? == id))
    }
}
