//! Records of whole numbers, packed by column.

use std::cmp::Ordering;

use bytemuck::{Pod, TransparentWrapper, Zeroable};

use super::record::{MAX_RUN_RECORDS, Record, take};
use crate::fingerprint::Words;

/// `N` numbers, of which the first `K` are the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, TransparentWrapper)]
#[repr(transparent)]
pub(crate) struct Row<const N: usize, const K: usize>(pub [u64; N]);

/// A record of a rotation table: the first 64 bits of the rotated fingerprint, then the row.
pub(crate) type Posting = Row<2, 2>;

/// A record of the entries table: the row, then the `N - 1` words of its fingerprint.
pub(crate) type Entry<const N: usize> = Row<N, 1>;

impl<const N: usize> Entry<N> {
    #[inline]
    pub fn new(row: u64, fingerprint: &Words) -> Self {
        Self(std::array::from_fn(|column| if column == 0 { row } else { fingerprint[column - 1] }))
    }

    #[inline]
    pub fn fingerprint(&self) -> Words {
        std::array::from_fn(|word| self.0.get(word + 1).copied().unwrap_or(0))
    }
}

impl<const N: usize, const K: usize> Default for Row<N, K> {
    fn default() -> Self {
        Self([0; N])
    }
}

/// A one-column key rises with every record, so it is stored less the record's position.
/// Consecutive rows then take no space at all.
#[inline]
fn slope(key_columns: usize, column: usize) -> u64 {
    u64::from(key_columns == 1 && column == 0)
}

const COLUMN_FOOTER: usize = 9;

/// The least and greatest stored value of each column.
#[derive(Clone, Copy)]
struct Extent<const N: usize> {
    count: usize,
    least: [u64; N],
    greatest: [u64; N],
}

impl<const N: usize> Extent<N> {
    const EMPTY: Self = Self { count: 0, least: [u64::MAX; N], greatest: [0; N] };

    #[inline]
    fn with<const K: usize>(mut self, rows: &[Row<N, K>]) -> Self {
        for row in rows {
            for (column, value) in row.0.iter().enumerate() {
                let stored = value.wrapping_sub(slope(K, column) * self.count as u64);
                self.least[column] = self.least[column].min(stored);
                self.greatest[column] = self.greatest[column].max(stored);
            }
            self.count += 1;
        }
        self
    }

    fn width(&self, column: usize) -> usize {
        let spread = self.greatest[column].saturating_sub(self.least[column]);
        8 - spread.leading_zeros() as usize / 8
    }

    fn bytes(&self) -> usize {
        2 + (0..N).map(|column| self.width(column) * self.count + COLUMN_FOOTER).sum::<usize>()
    }
}

impl<const N: usize, const K: usize> Record for Row<N, K> {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        self.0[..K].cmp(&other.0[..K])
    }

    fn fence(&self) -> Vec<u8> {
        self.0[..K].iter().flat_map(|value| value.to_be_bytes()).collect()
    }

    fn from_fence(mut fence: &[u8]) -> Option<Self> {
        let mut row = Self::default();
        for value in &mut row.0[..K] {
            *value = u64::from_be_bytes(take(&mut fence)?);
        }
        fence.is_empty().then_some(row)
    }

    fn fitting(rows: &[Self], room: usize) -> usize {
        let rows = &rows[..rows.len().min(MAX_RUN_RECORDS)];
        let mut extent = Extent::EMPTY;
        for stride in [32, 1] {
            for chunk in rows[extent.count..].chunks(stride) {
                let grown = extent.with(chunk);
                if grown.bytes() + 8 * K > room {
                    break;
                }
                extent = grown;
            }
        }
        extent.count
    }

    // count: u16 | column 0 | column 1 | … | base 0: u64, width 0: u8 | base 1, width 1 | …
    //
    // A column is `count` offsets from its base, of `width` bytes each. The footers come last so
    // that every offset can be read with one eight-byte load.
    fn encode(rows: &[Self], out: &mut Vec<u8>) {
        let extent = Extent::EMPTY.with(rows);
        out.extend((rows.len() as u16).to_le_bytes());
        for column in 0..N {
            let (start, width) = (out.len(), extent.width(column));
            out.resize(start + rows.len() * width + 8, 0);
            let cells = &mut out[start..];
            for (position, row) in rows.iter().enumerate() {
                let base = extent.least[column].wrapping_add(slope(K, column) * position as u64);
                let offset = row.0[column].wrapping_sub(base);
                cells[position * width..][..8].copy_from_slice(&offset.to_le_bytes());
            }
            out.truncate(start + rows.len() * width);
        }
        for column in 0..N {
            out.extend(extent.least[column].to_le_bytes());
            out.push(extent.width(column) as u8);
        }
    }

    fn decode(payload: &[u8]) -> Option<Vec<Self>> {
        let columns = Columns::parse(payload, N, K)?;
        let row = |position| Self(std::array::from_fn(|column| columns.get(column, position)));
        Some((0..columns.len()).map(row).collect())
    }
}

/// Reads a payload of rows in place.
pub(crate) struct Columns<'a> {
    count: usize,
    columns: [Column<'a>; 5],
}

#[derive(Clone, Copy, Default)]
struct Column<'a> {
    cells: &'a [u8],
    width: usize,
    mask: u64,
    base: u64,
    slope: u64,
}

impl<'a> Columns<'a> {
    pub fn parse(mut payload: &'a [u8], column_count: usize, key_columns: usize) -> Option<Self> {
        let count = usize::from(u16::from_le_bytes(take(&mut payload)?));
        let cell_bytes = payload.len().checked_sub(column_count * COLUMN_FOOTER)?;
        let mut footers = &payload[cell_bytes..];
        let mut columns = [Column::default(); 5];
        let mut start = 0;
        for (index, column) in columns[..column_count].iter_mut().enumerate() {
            let base = u64::from_le_bytes(take(&mut footers)?);
            let width = usize::from(take::<1>(&mut footers)?[0]);
            let mask = u64::MAX.unbounded_shr(8 * 8usize.checked_sub(width)? as u32);
            let cells = payload.get(start..)?;
            *column = Column { cells, width, mask, base, slope: slope(key_columns, index) };
            start += width * count;
        }
        (start == cell_bytes && count <= MAX_RUN_RECORDS).then_some(Self { count, columns })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, column: usize, position: usize) -> u64 {
        let Column { cells, width, mask, base, slope } = self.columns[column];
        let cell: u64 = bytemuck::pod_read_unaligned(&cells[position * width..][..8]);
        base.wrapping_add(u64::from_le(cell) & mask).wrapping_add(slope * position as u64)
    }

    /// How many leading rows have a first column that satisfies `is_before`.
    pub fn partition_point(&self, is_before: impl Fn(u64) -> bool) -> usize {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if is_before(self.get(0, middle)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}
