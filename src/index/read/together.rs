//! Several fingerprints that ask as one item.

use super::rounds::{Found, Rounds};
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::lookup::IdResolver;
use crate::search::{Position, RawHit};
use crate::support::spill::{RankedIds, Sorter};
use crate::{Error, MAX_FINGERPRINTS, Result};

/// An entry that some of several fingerprints have found; see [`Query::together`](crate::Query::together).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Match<I = u64> {
    /// The entry's id.
    pub id: I,
    /// How many of the query's fingerprints have one of the entry's within the radius.
    pub matched: u32,
    /// The least of their distances.
    pub distance: u32,
}

impl Runner<'_> {
    /// The entries near any of these fingerprints.
    pub fn together<I: FromAnyId>(&self, fingerprints: Vec<u64>) -> Result<Vec<Match<I>>> {
        if fingerprints.len() > MAX_FINGERPRINTS * self.words() {
            return Err(Error::invalid(crate::item::too_many_fingerprints()));
        }
        let mut pooled = PooledHits::new(self);
        Rounds::run(self, fingerprints, usize::MAX, &mut |number, found| {
            pooled.push(number, found)
        })?;

        let mut ranked = RankedIds::new(self.memory_for_results());
        let mut resolver = IdResolver::new(self.reader.segments()?);
        self.vouched(|| {
            pooled.drain(|hit, matched| {
                let score = Score { matched, distance: hit.distance };
                ranked.push(score.to_rank(), resolver.id_at(hit.position)?)
            })
        })?;

        let mut matches = Vec::new();
        ranked.drain(self.k, |rank, id| {
            let Score { matched, distance } = Score::from_rank(rank);
            matches.push(Match { id: I::from_any_id(id), matched, distance });
            Ok::<_, Error>(())
        })?;
        Ok(matches)
    }
}

/// How well an entry matches.
struct Score {
    matched: u32,
    distance: u32,
}

impl Score {
    /// A number that is lowest for the most matches, and among those for the nearest.
    fn to_rank(&self) -> u64 {
        u64::from(!self.matched) << 32 | u64::from(self.distance)
    }

    fn from_rank(rank: u64) -> Self {
        Self { matched: !(rank >> 32) as u32, distance: rank as u32 }
    }
}

/// The hits of several fingerprints that ask together, within the memory budget.
///
/// ```text
/// record: position: 64 bits | distance: 16 bits | the fingerprint's number: 48 bits
/// ```
///
/// The number keeps the sorter from dropping equal hits of different fingerprints.
pub(super) struct PooledHits {
    sorter: Sorter<u128>,
}

impl PooledHits {
    pub fn new(runner: &Runner) -> Self {
        Self { sorter: Sorter::new(std::env::temp_dir().into(), runner.memory_for_results(), 1) }
    }

    /// Adds what the fingerprint with this `number` has found.
    pub fn push(&mut self, number: usize, found: Found) -> Result<()> {
        found.for_each(&mut |RawHit { distance, position }| {
            let hit = u128::from(position.to_bits()) << 64 | u128::from(distance) << 48;
            self.sorter.push(hit | number as u128)
        })
    }

    /// Shows `visit` each position at its least distance, with how many fingerprints have found it.
    pub fn drain(self, mut visit: impl FnMut(RawHit, u32) -> Result<()>) -> Result<()> {
        // The records of one position follow each other, and the nearest comes first.
        let mut nearest = None::<RawHit>;
        let mut matched = 0;
        self.sorter.drain(usize::MAX, |&record| {
            let position = Position::from_bits((record >> 64) as u64);
            if nearest.is_none_or(|hit| hit.position != position) {
                if let Some(hit) = nearest {
                    visit(hit, matched)?;
                }
                nearest = Some(RawHit { position, distance: u32::from((record >> 48) as u16) });
                matched = 0;
            }
            matched += 1;
            Ok::<_, Error>(())
        })?;
        match nearest {
            Some(hit) => visit(hit, matched),
            None => Ok(()),
        }
    }
}
