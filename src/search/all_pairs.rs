//! Pairs by comparing everything with everything, for radii at which the tables do not help.

use std::ops::Range;

use super::links::{Join, Outbox};
use crate::Result;
use crate::kernel::PanelBuf;
use crate::tables::Reader;
use crate::work::parallel;
use crate::work::progress::{Meter, Pulse, Stage};

/// Left fingerprints in one unit of work.
const UNIT: usize = 256;
/// Memory for each chunk of entries while it is being folded.
const CHUNK_BYTES: usize = 256 << 10;

/// The distinct fingerprints of some chunks, each with its serials.
struct Distinct {
    fingerprints: PanelBuf,
    starts: Vec<usize>,
    serials: Vec<u64>,
}

impl Distinct {
    fn read(reader: &Reader, chunks: Range<usize>, meter: &Meter) -> Result<Self> {
        let words = reader.ring().width().words();
        let (mut stored, mut serials) = (Vec::new(), Vec::new());
        for chunk in chunks {
            let pinned = reader.pin();
            let (chunk, start) = (pinned.chunk(chunk)?, stored.len());
            serials.extend((0..chunk.len()).map(|index| chunk.serial(index)));
            stored.resize(serials.len() * words, 0);
            for (index, fingerprint) in stored[start..].chunks_exact_mut(words).enumerate() {
                chunk.panel().read(index, fingerprint);
            }
            meter.advance(0)?;
        }
        // The first word settles most comparisons without a visit to the others.
        let entries = stored.chunks_exact(words).zip(serials);
        let mut entries: Vec<_> =
            entries.map(|(words, serial)| (words[0], words, serial)).collect();
        entries.sort_unstable();
        let serials = entries.iter().map(|entry| entry.2).collect();
        let mut distinct = Self { fingerprints: PanelBuf::new(words), starts: vec![0], serials };
        for equal in entries.chunk_by(|a, b| a.1 == b.1) {
            distinct.starts.push(distinct.starts[distinct.len()] + equal.len());
            distinct.fingerprints.push(equal[0].1);
        }
        Ok(distinct)
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn serials(&self, index: usize) -> &[u64] {
        &self.serials[self.starts[index]..self.starts[index + 1]]
    }
}

pub(super) fn compare_all(join: &Join) -> Result<()> {
    let size = (join.memory / 4 / CHUNK_BYTES).max(1);
    let parts = |reader: &Reader| -> Result<Vec<Range<usize>>> {
        let end = reader.all_chunks()?.end;
        Ok((0..end).step_by(size).map(|start| start..end.min(start + size)).collect())
    };
    let (left_parts, right_parts) = (parts(join.left())?, parts(join.right)?);
    let total = join.left().entries() * right_parts.len() as u64;
    let meter = Meter::new(join.observer, Stage::Pairing, Some(total));
    for (position, chunks) in left_parts.into_iter().enumerate() {
        let left = Distinct::read(join.left(), chunks, &meter)?;
        let mut others = right_parts.as_slice();
        if join.left.is_none() {
            compare_parts(join, &left, None, &meter)?;
            meter.advance(position * left.serials.len())?;
            others = &others[position + 1..];
        }
        for chunks in others {
            let right = Distinct::read(join.right, chunks.clone(), &meter)?;
            compare_parts(join, &left, Some(&right), &meter)?;
        }
    }
    Ok(())
}

/// Compares `left` with `other`, or else with itself.
fn compare_parts(
    join: &Join,
    left: &Distinct,
    other: Option<&Distinct>,
    meter: &Meter,
) -> Result<()> {
    let (right, words) = (other.unwrap_or(left), join.right.ring().width().words());
    let compare = |unit: usize| {
        let own = unit * UNIT..left.len().min((unit + 1) * UNIT);
        let (mut outbox, mut pulse, mut near) = (Outbox::new(join), Pulse::new(meter), Vec::new());
        if other.is_none() {
            own.clone().try_for_each(|a| outbox.among(left.serials(a)))?;
        }
        let mut queries = vec![0; own.len() * words];
        for (a, query) in own.clone().zip(queries.chunks_exact_mut(words)) {
            left.fingerprints.panel().read(a, query);
        }
        for (first, tile) in right.fingerprints.panel().tiles() {
            if other.is_none() && first + tile.len() <= own.start {
                continue;
            }
            for (a, query) in own.clone().zip(queries.chunks_exact(words)) {
                near.clear();
                join.planner.kernel.scan(tile, query, join.radius, &mut near);
                for near in &near {
                    let b = first + near.index as usize;
                    if other.is_some() || a < b {
                        outbox.between(left.serials(a), right.serials(b), near.distance)?;
                    }
                }
                pulse.add(tile.len() * words + 64 * near.len())?;
            }
        }
        outbox.flush()?;
        meter.advance(left.starts[own.end] - left.starts[own.start])
    };
    parallel::map(join.threads, left.len().div_ceil(UNIT), compare).map(drop)
}
