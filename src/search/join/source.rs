//! One side of a join, where it lies.

use crate::Result;
use crate::kernel::Panel;
use crate::search::position::Position;
use crate::search::target::{TargetSegment, TileRows};
use crate::segment::Buffers;
use crate::store::Access;

/// The fingerprints of one side, each with a position.
#[derive(Clone, Copy)]
pub(crate) struct JoinSource<'a> {
    /// The words of one fingerprint.
    pub(super) words: usize,
    storage: Storage<'a>,
}

#[derive(Clone, Copy)]
enum Storage<'a> {
    Segments(&'a [TargetSegment<'a>]),
    Array(&'a [u64]),
}

impl<'a> JoinSource<'a> {
    /// The rows that count in some segments, each with its entry's position.
    pub fn segments(targets: &'a [TargetSegment<'a>], words: usize) -> Self {
        Self { words, storage: Storage::Segments(targets) }
    }

    /// Up to 2³² fingerprints, one after another. Their positions are their numbers.
    pub fn array(fingerprints: &'a [u64], words: usize) -> Self {
        Self { words, storage: Storage::Array(fingerprints) }
    }

    /// How many rows it has, including those that do not count.
    pub fn rows(self) -> u64 {
        match self.storage {
            Storage::Segments(targets) => {
                targets.iter().map(|target| u64::from(target.segment.rows())).sum()
            }
            Storage::Array(fingerprints) => (fingerprints.len() / self.words) as u64,
        }
    }

    /// Whether some position has several fingerprints.
    pub fn is_multi(self) -> bool {
        self.targets().iter().any(|target| target.segment.is_multi())
    }

    /// The bits of every position are below 2 to this power.
    pub(super) fn position_bits(self) -> u32 {
        let last = self.targets().iter().map(|target| target.number).max().unwrap_or(0);
        Position::new(last, u32::MAX).to_bits().ilog2() + 1
    }

    fn targets(self) -> &'a [TargetSegment<'a>] {
        match self.storage {
            Storage::Segments(targets) => targets,
            Storage::Array(_) => &[],
        }
    }

    /// Shows `visit` the rows that count, some at a time. Each is a *record*: the
    /// [bits](Position::to_bits) of its position, and then its fingerprint.
    pub fn for_each_batch(self, mut visit: impl FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        let size = Panel::tile_size(self.words);
        let stride = 1 + self.words;
        let records = &mut vec![0; size * stride];
        match self.storage {
            Storage::Array(fingerprints) => {
                for (first, batch) in
                    (0..).step_by(size).zip(fingerprints.chunks(size * self.words))
                {
                    let filled = fill_from_array(records, first, batch, self.words);
                    visit(&mut records[..filled])?;
                }
            }
            Storage::Segments(targets) => {
                for target in targets {
                    let buffers = &mut Buffers::new(Access::Pass);
                    target.for_each_tile(TargetSegment::ALL_ROWS, size, |rows, tile| {
                        tile.read_all(&mut records[1..], stride);
                        let filled = keep_counting(
                            &mut records[..tile.len() * stride],
                            target,
                            rows,
                            buffers,
                        )?;
                        visit(&mut records[..filled])
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Copies the fingerprint of one of its [rows](Self::rows), and returns its position if it counts.
    pub(super) fn read(self, mut row: u64, fingerprint: &mut [u64]) -> Result<Option<Position>> {
        if let Storage::Array(fingerprints) = self.storage {
            fingerprint.copy_from_slice(&fingerprints[row as usize * self.words..][..self.words]);
            return Ok(Some(Position::from_bits(row)));
        }
        for target in self.targets() {
            if let Some(later) = row.checked_sub(target.segment.rows().into()) {
                row = later;
                continue;
            }
            let buffers = &mut Buffers::default();
            target.segment.column.read(row as u32, fingerprint, buffers)?;
            let entry = target.entry(row as u32, buffers)?;
            return Ok(entry.map(|entry| target.position(entry)));
        }
        Ok(None)
    }
}

/// Writes a record for each of `fingerprints`, numbered from `first`. Returns how many words those take.
#[inline]
fn fill_from_array(records: &mut [u64], first: u64, fingerprints: &[u64], words: usize) -> usize {
    let numbered = (first..).zip(fingerprints.chunks_exact(words));
    for (record, (number, fingerprint)) in records.chunks_exact_mut(1 + words).zip(numbered) {
        record[0] = number;
        record[1..].copy_from_slice(fingerprint);
    }
    fingerprints.len() / words * (1 + words)
}

/// Moves the `records` of the rows that count to the front, and fills in their positions. Returns how many
/// words those take.
#[inline]
fn keep_counting(
    records: &mut [u64],
    target: &TargetSegment,
    rows: TileRows,
    buffers: &mut Buffers,
) -> Result<usize> {
    let stride = 1 + target.segment.column.words;
    let mut filled = 0;
    for index in 0..records.len() / stride {
        let Some(entry) = target.entry(rows.at(index as u32), buffers)? else { continue };
        if filled < index * stride {
            records.copy_within(index * stride..(index + 1) * stride, filled);
        }
        records[filled] = target.position(entry).to_bits();
        filled += stride;
    }
    Ok(filled)
}
