//! Several fingerprints that ask as one item.

use super::rounds::Rounds;
use super::runner::Runner;
use super::stream::Gathered;
use crate::id::FromAnyId;
use crate::index::state::lookup::Namer;
use crate::search::RawHit;
use crate::support::spill::RankedIds;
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
    /// The entries near any of the fingerprints that have these words.
    pub fn matches<I: FromAnyId>(&self, words: Vec<u64>) -> Result<Vec<Match<I>>> {
        if words.len() > MAX_FINGERPRINTS * self.snapshot.width().words() {
            return Err(Error::invalid(crate::item::too_many_fingerprints()));
        }
        let mut gathered = Gathered::new(self);
        Rounds::run(self, words, usize::MAX, &mut |number, found| gathered.push(number, found))?;
        let mut ranked = RankedIds::new(self.snapshot.options().memory_for_results());
        let (mut namer, mut matches) = (Namer::new(self.snapshot.members()?), Vec::new());
        let rank = |hit: RawHit, matched: u32| {
            ranked.push(
                u64::from(!matched) << 32 | u64::from(hit.distance),
                namer.id_at(hit.position)?,
            )
        };
        self.vouched(|| gathered.drain(rank))?;
        ranked.drain(self.k, |rank, id| {
            let (matched, distance) = (!(rank >> 32) as u32, rank as u32);
            matches.push(Match { id: I::from_any_id(id), matched, distance });
            Ok::<_, Error>(())
        })?;
        Ok(matches)
    }
}
