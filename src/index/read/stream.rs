//! Hits on ids in their order, within the memory budget however many there are.

use super::rounds::{Found, PushHit, Rounds};
use super::runner::Runner;
use crate::index::state::lookup::IdResolver;
use crate::index::state::vouch::confirm;
use crate::search::Position;
use crate::support::spill::RankedIds;
use crate::{AnyId, Error, Hit, IdKind, Result, Stats};

/// So many text ids are small enough to sort in memory, whatever their length.
const FEW_TEXTS: usize = 256;

type VisitHit<'v, E> = &'v mut dyn FnMut(Hit<AnyId>) -> Result<(), E>;

impl Runner<'_> {
    /// Shows `visit` the hits of each query in turn, with its number.
    pub fn stream<E: From<Error>>(
        &self,
        queries: Vec<u64>,
        mut visit: impl FnMut(usize, Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Stats, E> {
        Rounds::run(self, queries, self.k, &mut |number, found| {
            self.pass_on(found, None, &mut |hit| visit(number, hit))
        })
    }

    /// Shows `visit` the first `k` hits of one fingerprint, without the entry at the position `asker`.
    pub(super) fn pass_on<E: From<Error>>(
        &self,
        found: Found,
        asker: Option<Position>,
        visit: VisitHit<E>,
    ) -> Result<(), E> {
        let segments = self.reader.segments()?;
        let Found::Listed(hits) = found else {
            return self.sort_and_pass_on(|push| found.for_each(push), asker, visit);
        };
        let others = hits.iter().copied().filter(|hit| Some(hit.position) != asker);
        let mut resolver = IdResolver::new(segments);

        // Within one segment, the hits are in the order of their ids already.
        if segments.len() == 1 {
            for hit in others.take(self.k) {
                let hit = resolver.resolve(hit)?;
                confirm(segments)?;
                visit(hit)?;
            }
            return Ok(());
        }

        let ids_fit_memory = hits.len() <= FEW_TEXTS || self.reader.header().ids == IdKind::Number;
        if !ids_fit_memory {
            return self.sort_and_pass_on(|push| found.for_each(push), asker, visit);
        }
        let hits = resolver.resolve_first(others.collect(), self.k)?;
        confirm(segments)?;
        hits.into_iter().try_for_each(visit)
    }

    /// [`Self::pass_on`] for the hits that `find` pushes, in any number and order.
    pub(super) fn sort_and_pass_on<E: From<Error>>(
        &self,
        find: impl FnOnce(PushHit) -> Result<()>,
        asker: Option<Position>,
        visit: VisitHit<E>,
    ) -> Result<(), E> {
        let segments = self.reader.segments()?;
        let mut resolver = IdResolver::new(segments);
        let mut sorted = RankedIds::new(self.memory_for_results());
        find(&mut |hit| {
            if Some(hit.position) == asker {
                return Ok(());
            }
            sorted.push(hit.distance.into(), resolver.id_at(hit.position)?)
        })?;
        confirm(segments)?;
        sorted.drain(self.k, |distance, id| visit(Hit { distance: distance as u32, id }))
    }
}
