//! Records of `N` numbers, packed by column.
//!
//! ```text
//! count: u16 | column 0 | column 1 | … | base 0: u64, size 0: u8 | base 1, size 1 | …
//! ```
//!
//! A column is `count` offsets from its base, of `size` bytes each. The footers come last so that
//! every offset can be read with one eight-byte load. With `SLOPED`, the first column rises with
//! every record and is stored less the record's position, so consecutive serials take no space.

use super::bytes::take;
use super::record::MAX_RUN_RECORDS;
use crate::work::bisect::partition_point;

const COLUMN_FOOTER: usize = 9;

#[inline]
fn slope<const SLOPED: bool>(column: usize) -> u64 {
    u64::from(SLOPED && column == 0)
}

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
    fn with<const SLOPED: bool>(mut self, records: &[[u64; N]]) -> Self {
        for record in records {
            for (column, value) in record.iter().enumerate() {
                let stored = value.wrapping_sub(slope::<SLOPED>(column) * self.count as u64);
                self.least[column] = self.least[column].min(stored);
                self.greatest[column] = self.greatest[column].max(stored);
            }
            self.count += 1;
        }
        self
    }

    fn size(&self, column: usize) -> usize {
        let spread = self.greatest[column].saturating_sub(self.least[column]);
        8 - spread.leading_zeros() as usize / 8
    }

    fn bytes(&self) -> usize {
        2 + (0..N).map(|column| self.size(column) * self.count + COLUMN_FOOTER).sum::<usize>()
    }
}

/// How many leading records fit in `room` bytes, if each takes `extra` bytes besides.
pub fn fitting<const N: usize, const SLOPED: bool>(
    records: &[[u64; N]],
    extra: usize,
    room: usize,
) -> usize {
    let records = &records[..records.len().min(MAX_RUN_RECORDS)];
    let mut extent = Extent::EMPTY;
    for step in [32, 1] {
        for more in records[extent.count..].chunks(step) {
            let grown = extent.with::<SLOPED>(more);
            if grown.bytes() + grown.count * extra > room {
                break;
            }
            extent = grown;
        }
    }
    extent.count
}

pub fn encode<const N: usize, const SLOPED: bool>(records: &[[u64; N]], out: &mut Vec<u8>) {
    let extent = Extent::EMPTY.with::<SLOPED>(records);
    out.extend((records.len() as u16).to_le_bytes());
    for column in 0..N {
        let (start, size) = (out.len(), extent.size(column));
        out.resize(start + records.len() * size + 8, 0);
        let offsets = &mut out[start..];
        for (position, record) in records.iter().enumerate() {
            let base = extent.least[column].wrapping_add(slope::<SLOPED>(column) * position as u64);
            let offset = record[column].wrapping_sub(base);
            offsets[position * size..][..8].copy_from_slice(&offset.to_le_bytes());
        }
        out.truncate(start + records.len() * size);
    }
    for column in 0..N {
        out.extend(extent.least[column].to_le_bytes());
        out.push(extent.size(column) as u8);
    }
}

/// Reads a payload in place.
pub(crate) struct Columns<'a> {
    count: usize,
    columns: [Column<'a>; 5],
}

#[derive(Clone, Copy, Default)]
struct Column<'a> {
    offsets: &'a [u8],
    size: usize,
    mask: u64,
    base: u64,
    slope: u64,
}

impl<'a> Columns<'a> {
    pub fn parse<const SLOPED: bool>(mut payload: &'a [u8], column_count: usize) -> Option<Self> {
        let count = usize::from(u16::from_le_bytes(take(&mut payload)?));
        let offset_bytes = payload.len().checked_sub(column_count * COLUMN_FOOTER)?;
        let mut footers = &payload[offset_bytes..];
        let mut columns = [Column::default(); 5];
        let mut start = 0;
        for (index, column) in columns.get_mut(..column_count)?.iter_mut().enumerate() {
            let base = u64::from_le_bytes(take(&mut footers)?);
            let size = usize::from(take::<1>(&mut footers)?[0]);
            let mask = u64::MAX.unbounded_shr(8 * 8usize.checked_sub(size)? as u32);
            let offsets = payload.get(start..)?;
            *column = Column { offsets, size, mask, base, slope: slope::<SLOPED>(index) };
            start += size * count;
        }
        (start == offset_bytes && count <= MAX_RUN_RECORDS).then_some(Self { count, columns })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get(&self, column: usize, position: usize) -> u64 {
        let Column { offsets, size, mask, base, slope } = self.columns[column];
        let offset: u64 = bytemuck::pod_read_unaligned(&offsets[position * size..][..8]);
        base.wrapping_add(u64::from_le(offset) & mask).wrapping_add(slope * position as u64)
    }

    /// The positions of the records whose first column is from `first` to `last`.
    pub fn positions(&self, first: u64, last: u64) -> std::ops::Range<usize> {
        let start = partition_point(0..self.count, |position| self.get(0, position) < first);
        start..partition_point(start..self.count, |position| self.get(0, position) <= last)
    }
}
