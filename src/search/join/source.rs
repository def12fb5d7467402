//! One side of a join, where it lies.

use crate::Result;
use crate::kernel::Panel;
use crate::search::target::{Target, position};
use crate::segment::Buffers;
use crate::store::Access;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    /// Of one fingerprint.
    pub(super) words: usize,
    place: Place<'a>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Segments(&'a [Target<'a>]),
    Array(&'a [u64]),
}

impl<'a> Source<'a> {
    /// The rows that count in some segments, each with its entry's position.
    pub fn segments(targets: &'a [Target<'a>], words: usize) -> Self {
        Self { words, place: Place::Segments(targets) }
    }

    /// Up to 2³² fingerprints, one after another. Their positions are their numbers.
    pub fn array(fingerprints: &'a [u64], words: usize) -> Self {
        Self { words, place: Place::Array(fingerprints) }
    }

    /// Those that do not count are included.
    pub fn rows(self) -> u64 {
        match self.place {
            Place::Segments(targets) => {
                targets.iter().map(|target| u64::from(target.segment.rows())).sum()
            }
            Place::Array(fingerprints) => (fingerprints.len() / self.words) as u64,
        }
    }

    /// Whether some position has several fingerprints.
    pub fn is_multi(self) -> bool {
        self.targets().iter().any(|target| target.segment.is_multi())
    }

    /// Every position is below 2 to this power.
    pub(super) fn position_bits(self) -> u32 {
        let last = self.targets().iter().map(|target| target.number).max().unwrap_or(0);
        position(last, u32::MAX).ilog2() + 1
    }

    fn targets(self) -> &'a [Target<'a>] {
        match self.place {
            Place::Segments(targets) => targets,
            Place::Array(_) => &[],
        }
    }

    /// Shows `visit` the rows that count, some at a time: for each, its position and then its fingerprint.
    pub fn for_each_batch(self, mut visit: impl FnMut(&mut [u64]) -> Result<()>) -> Result<()> {
        let (size, stride) = (Panel::tile_size(self.words), 1 + self.words);
        let records = &mut vec![0; size * stride];
        if let Place::Array(fingerprints) = self.place {
            for (first, batch) in (0..).step_by(size).zip(fingerprints.chunks(size * self.words)) {
                let numbered = (first..).zip(batch.chunks_exact(self.words));
                for (record, (number, fingerprint)) in
                    records.chunks_exact_mut(stride).zip(numbered)
                {
                    record[0] = number;
                    record[1..].copy_from_slice(fingerprint);
                }
                visit(&mut records[..batch.len() / self.words * stride])?;
            }
        }
        for target in self.targets() {
            let buffers = &mut Buffers::new(Access::Pass);
            target.for_each_tile(Target::ALL_ROWS, size, |rows, tile| {
                tile.read_all(&mut records[1..], stride);
                let mut filled = 0;
                for index in 0..tile.len() {
                    let Some(entry) = target.entry(rows.at(index as u32), buffers)? else {
                        continue;
                    };
                    if filled < index * stride {
                        records.copy_within(index * stride..(index + 1) * stride, filled);
                    }
                    records[filled] = position(target.number, entry);
                    filled += stride;
                }
                visit(&mut records[..filled])
            })?;
        }
        Ok(())
    }

    /// Copies the fingerprint of one of its [rows](Self::rows), and returns its position if it counts.
    pub(super) fn read(self, mut row: u64, fingerprint: &mut [u64]) -> Result<Option<u64>> {
        if let Place::Array(fingerprints) = self.place {
            fingerprint.copy_from_slice(&fingerprints[row as usize * self.words..][..self.words]);
            return Ok(Some(row));
        }
        for target in self.targets() {
            if let Some(later) = row.checked_sub(target.segment.rows().into()) {
                row = later;
                continue;
            }
            let buffers = &mut Buffers::default();
            target.segment.column.read(row as u32, fingerprint, buffers)?;
            let entry = target.entry(row as u32, buffers)?;
            return Ok(entry.map(|entry| position(target.number, entry)));
        }
        Ok(None)
    }
}
