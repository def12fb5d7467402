//! Pairs by comparing everything with everything, for radii at which the tables do not help.

use std::ops::Range;

use super::join::{Join, Outbox};
use crate::cache::Tables;
use crate::fingerprint::Words;
use crate::progress::{Meter, Stage};
use crate::{Result, parallel};

/// Fingerprints that stay in the CPU's cache while a unit of work is compared with them.
const TILE: usize = 1024;
/// Left fingerprints in one unit of work.
const UNIT: usize = 256;
/// Memory for each block of entries while it is being folded.
const BLOCK_BYTES: usize = 256 << 10;

/// The distinct fingerprints of some blocks of entries, by column, each with its rows.
struct Distinct {
    planes: [Vec<u64>; 4],
    starts: Vec<usize>,
    rows: Vec<u64>,
}

impl Distinct {
    fn read(tables: &Tables, blocks: Range<usize>) -> Result<Self> {
        let mut entries = Vec::new();
        for block in blocks {
            let block = tables.block(block)?;
            let entry = |(index, &row)| (block.fingerprint(index), row);
            entries.extend(block.rows().iter().enumerate().map(entry));
        }
        entries.sort_unstable();
        let rows = entries.iter().map(|entry| entry.1).collect();
        let mut distinct = Self { planes: Default::default(), starts: vec![0], rows };
        for equal in entries.chunk_by(|a, b| a.0 == b.0) {
            distinct.starts.push(distinct.starts[distinct.len()] + equal.len());
            for (plane, word) in
                distinct.planes.iter_mut().zip(equal[0].0).take(tables.ring().words())
            {
                plane.push(word);
            }
        }
        Ok(distinct)
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn fingerprint(&self, index: usize) -> Words {
        self.planes.each_ref().map(|plane| *plane.get(index).unwrap_or(&0))
    }

    fn rows(&self, index: usize) -> &[u64] {
        &self.rows[self.starts[index]..self.starts[index + 1]]
    }
}

impl Join<'_> {
    pub(super) fn compare_all(&self) -> Result<()> {
        let size = (self.memory / 4 / BLOCK_BYTES).max(1);
        let parts = |tables: &Tables| -> Result<Vec<Range<usize>>> {
            let blocks = tables.block_count()?;
            Ok((0..blocks).step_by(size).map(|start| start..blocks.min(start + size)).collect())
        };
        let (left_parts, right_parts) = (parts(self.left())?, parts(self.right.tables)?);
        let total = self.left().entries() * right_parts.len() as u64;
        let meter = Meter::new(self.observer, Stage::Pairing, Some(total));
        for (position, blocks) in left_parts.into_iter().enumerate() {
            let left = Distinct::read(self.left(), blocks)?;
            let mut others = right_parts.as_slice();
            if self.left.is_none() {
                self.compare_parts(&left, None, &meter)?;
                meter.advance(position * left.rows.len())?;
                others = &others[position + 1..];
            }
            for blocks in others {
                let right = Distinct::read(self.right.tables, blocks.clone())?;
                self.compare_parts(&left, Some(&right), &meter)?;
            }
        }
        Ok(())
    }

    /// Compares `left` with `other`, or else with itself.
    fn compare_parts(
        &self,
        left: &Distinct,
        other: Option<&Distinct>,
        meter: &Meter,
    ) -> Result<()> {
        let right = other.unwrap_or(left);
        let compare = |unit: usize| {
            let own = unit * UNIT..left.len().min((unit + 1) * UNIT);
            let (mut outbox, mut near) = (Outbox::new(self), Vec::new());
            if other.is_none() {
                own.clone().try_for_each(|a| outbox.among(left.rows(a)))?;
            }
            for start in (if other.is_none() { own.start } else { 0 }..right.len()).step_by(TILE) {
                let tile = start..right.len().min(start + TILE);
                let planes = right
                    .planes
                    .each_ref()
                    .map(|plane| plane.get(tile.clone()).unwrap_or_default());
                for a in own.clone() {
                    near.clear();
                    self.right.planner.kernel.scan(
                        &planes,
                        &left.fingerprint(a),
                        self.radius,
                        &mut near,
                    );
                    for near in &near {
                        let b = start + near.index as usize;
                        if other.is_some() || a < b {
                            outbox.between(left.rows(a), right.rows(b), near.distance)?;
                        }
                    }
                }
            }
            outbox.flush()?;
            meter.advance(left.starts[own.end] - left.starts[own.start])
        };
        parallel::map(self.threads, left.len().div_ceil(UNIT), compare).map(drop)
    }
}
