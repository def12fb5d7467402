//! Pairs by comparing everything with everything, for radii at which the tables do not help.

use std::ops::Range;

use super::links::{Join, Outbox, Side};
use super::stars::unite_crowds;
use crate::Result;
use crate::kernel::{LANES, Panel, PanelBuf};
use crate::segment::Buffers;
use crate::store::{Access, Buffer};
use crate::work::parallel;
use crate::work::progress::Pulse;

/// Left fingerprints in one unit of work.
const UNIT: usize = 256;
const LEAST_PART_ROWS: usize = 2048;

/// The distinct fingerprints of some rows, each with its positions.
pub(super) struct Distinct {
    fingerprints: PanelBuf,
    starts: Vec<usize>,
    positions: Vec<u64>,
}

impl Distinct {
    /// `rows` start with a group of the panel.
    fn read(join: &Join, side: &Side, rows: Range<u32>) -> Result<Self> {
        let (segment, buffers) = (side.target.segment, &mut Buffers::new(Access::Pass));
        let (words, mut stored, mut positions) = (segment.column.words, Vec::new(), Vec::new());
        segment.column.for_each_tile(rows, &mut Buffer::new(Access::Pass), |first, tile| {
            for index in 0..tile.len() {
                if let Some(position) = side.position(first + index as u32, buffers)? {
                    stored.resize(stored.len() + words, 0);
                    tile.read(index, &mut stored[positions.len() * words..]);
                    positions.push(position);
                }
            }
            join.all.meter.advance(0)
        })?;
        let mut crowds = Vec::new();
        if join.all.connect_only {
            crowds = unite_crowds(join, &stored, &mut positions)?;
        }
        let is_shared = segment.is_multi() || !crowds.is_empty();
        Ok(Self::new(&stored, positions, words, is_shared.then_some(&crowds)))
    }

    /// Given `last`, the fingerprints that one position alone has lie together. The positions in it come
    /// after all others, where their fingerprints are never compared with a tile that mixes both.
    pub fn new(stored: &[u64], positions: Vec<u64>, words: usize, last: Option<&[u64]>) -> Self {
        // The first word settles most comparisons without a visit to the others.
        let rows = stored.chunks_exact(words).zip(positions);
        let mut rows = Vec::from_iter(rows.map(|(words, position)| (words[0], words, position)));
        rows.sort_unstable();
        rows.dedup();
        let mut groups = Vec::from_iter(rows.chunk_by(|a, b| a.1 == b.1));
        if let Some(last) = last {
            groups.sort_by_cached_key(|equal| {
                (last.contains(&equal[0].2), equal.len() > 1, equal[0].2)
            });
        }
        let (fingerprints, positions) = (PanelBuf::new(words), Vec::with_capacity(rows.len()));
        let mut distinct = Self { fingerprints, starts: vec![0], positions };
        for equal in groups {
            distinct.positions.extend(equal.iter().map(|row| row.2));
            distinct.starts.push(distinct.positions.len());
            distinct.fingerprints.push(equal[0].1);
        }
        distinct
    }

    /// The position, if these fingerprints all belong to that one entry alone.
    fn sole_owner(&self, indexes: Range<usize>) -> Option<u64> {
        let (first, others) =
            self.positions[self.starts[indexes.start]..self.starts[indexes.end]].split_first()?;
        others.iter().all(|other| other == first).then_some(*first)
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn positions(&self, index: usize) -> &[u64] {
        &self.positions[self.starts[index]..self.starts[index + 1]]
    }
}

pub(super) fn compare_all(join: &Join) -> Result<()> {
    let row_bytes = 64 + 32 * join.right.target.segment.column.words;
    let size = (join.all.memory / 4 / row_bytes).clamp(LEAST_PART_ROWS, 1 << 30) / LANES * LANES;
    let parts = |side: &Side| {
        let end = side.target.segment.rows();
        Vec::from_iter((0..end).step_by(size).map(|start| start..end.min(start + size as u32)))
    };
    let (left_parts, right_parts) = (parts(join.left()), parts(&join.right));
    let count =
        join.counter(u64::from(join.left().target.segment.rows()) * right_parts.len() as u64);
    for (position, rows) in left_parts.into_iter().enumerate() {
        let left = Distinct::read(join, join.left(), rows.clone())?;
        let mut others = right_parts.as_slice();
        count(((rows.len() - left.positions.len()) * others.len()) as u64)?;
        if join.left.is_none() {
            compare_parts(join, join.all.threads, (&left, None), &count)?;
            count((position * left.positions.len()) as u64)?;
            others = &others[position + 1..];
        }
        for rows in others {
            let right = Distinct::read(join, &join.right, rows.clone())?;
            compare_parts(join, join.all.threads, (&left, Some(&right)), &count)?;
        }
    }
    Ok(())
}

/// Compares `left` with `other`, or else with itself.
pub(super) fn compare_parts(
    join: &Join,
    threads: usize,
    (left, other): (&Distinct, Option<&Distinct>),
    count: &(impl Fn(u64) -> Result<()> + Sync),
) -> Result<()> {
    let (right, words) = (other.unwrap_or(left), join.right.target.segment.column.words);
    let sole_owner = |(first, tile): (usize, Panel)| right.sole_owner(first..first + tile.len());
    let owners = Vec::from_iter(right.fingerprints.panel().tiles().map(sole_owner));
    let compare = |unit: usize| {
        let own = unit * UNIT..left.len().min((unit + 1) * UNIT);
        let (mut outbox, mut pulse, mut near) =
            (Outbox::new(join), Pulse::new(join.all.meter), Vec::new());
        let (most, mut queries) = (outbox.most(), vec![0; own.len() * words]);
        for (a, query) in own.clone().zip(queries.chunks_exact_mut(words)) {
            left.fingerprints.panel().read(a, query);
            let equal = if other.is_none() { left.positions(a) } else { &[] };
            for (earlier, &a) in equal.iter().enumerate().take(most) {
                equal[earlier + 1..].iter().try_for_each(|&b| outbox.link(a, b, 0))?;
            }
        }
        let (ours, mut best) = (left.sole_owner(own.clone()), None);
        for ((first, tile), &theirs) in right.fingerprints.panel().tiles().zip(&owners) {
            let is_one_entry = join.left.is_none() && ours.is_some() && ours == theirs;
            if is_one_entry || other.is_none() && first + tile.len() <= own.start {
                continue;
            }
            for (a, query) in own.clone().zip(queries.chunks_exact(words)) {
                // Between the same two entries, only a nearer pair is news, and to groups none.
                let couple = theirs.and_then(|theirs| Some((left.sole_owner(a..a + 1)?, theirs)));
                let radius = match (couple, best) {
                    (Some((a, b)), _) if a == b && join.left.is_none() => None,
                    (Some(couple), Some((known, least))) if couple == known => {
                        u32::checked_sub(least, 1).filter(|_| !join.all.connect_only)
                    }
                    _ => Some(join.all.radius),
                };
                let Some(radius) = radius else { continue };
                near.clear();
                join.planner.kernel.scan(tile, query, radius, &mut near);
                near.retain(|near| other.is_some() || a < first + near.index as usize);
                best = couple.zip(near.iter().map(|near| near.distance).min()).or(best);
                for near in &near {
                    for &a in left.positions(a).iter().take(most) {
                        let mut others =
                            right.positions(first + near.index as usize).iter().take(most);
                        others.try_for_each(|&b| outbox.link(a, b, near.distance))?;
                    }
                }
                pulse.add(tile.len() * words + 64 * near.len())?;
            }
        }
        outbox.flush()?;
        count((left.starts[own.end] - left.starts[own.start]) as u64)
    };
    parallel::map(threads, left.len().div_ceil(UNIT), compare).map(drop)
}
