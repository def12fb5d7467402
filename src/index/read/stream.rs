//! Hits in their order, within the memory budget however many there are.

use super::rounds::{Found, Rounds};
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::lookup::{Explained, Namer};
use crate::index::state::vouch::confirm;
use crate::item::{BodyBuf, Detail};
use crate::search::{Position, RawHit};
use crate::support::spill::{RankedIds, Sorter};
use crate::{AnyId, Error, Hit, IdKind, IdRef, Result, Stats};

/// So many text ids are small enough to sort as they are, whatever their length.
const FEW_TEXTS: usize = 256;

type Visit<'v, E> = &'v mut dyn FnMut(usize, Hit<AnyId>) -> Result<(), E>;

/// Stored entries as queries, each with all its fingerprints.
pub struct EntryQueries {
    pub rounds: Rounds,
    /// The position of each, and how many fingerprints there are up to its end.
    entries: Vec<(Position, usize)>,
    /// How many of them have been answered.
    pub done: usize,
    gathered: Gathered,
}

/// The hits of several fingerprints that ask together.
pub struct Gathered(Sorter<u128>);

impl Gathered {
    pub fn new(query: &Runner) -> Self {
        let memory = query.snapshot.options().memory_for_results();
        Self(Sorter::new(std::env::temp_dir().into(), memory, 1))
    }

    pub fn push(&mut self, fingerprint: usize, found: Found) -> Result<()> {
        let record = |hit: RawHit| {
            u128::from(hit.position.to_bits()) << 64
                | u128::from(hit.distance) << 48
                | fingerprint as u128
        };
        found.for_each(&mut |hit| self.0.push(record(hit)))
    }

    /// Shows `visit` each position at its least distance, with how many fingerprints have found it.
    pub fn drain(self, mut visit: impl FnMut(RawHit, u32) -> Result<()>) -> Result<()> {
        let mut open = None::<(RawHit, u32)>;
        self.0.drain(usize::MAX, |&record| {
            let hit = RawHit {
                position: Position::from_bits((record >> 64) as u64),
                distance: (record >> 48) as u16 as u32,
            };
            match &mut open {
                Some((first, count)) if first.position == hit.position => *count += 1,
                _ => open.replace((hit, 1)).map_or(Ok(()), |(hit, count)| visit(hit, count))?,
            }
            Ok::<_, Error>(())
        })?;
        open.map_or(Ok(()), |(hit, count)| visit(hit, count))
    }
}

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

    /// The hits of a stored entry, without itself; `None` if the id is absent.
    pub fn explain_entry<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Explained<I>>> {
        if let single @ Some(_) = self.explain_single(id)? {
            return Ok(single);
        }
        let mut hits = Vec::new();
        let stats = self.stream_id(id, |Hit { distance, id }| {
            hits.push(Hit { distance, id: I::from_any_id(id) });
            Ok::<_, Error>(())
        })?;
        Ok(stats.map(|stats| (hits, stats)))
    }

    /// [`Self::stream`] for a stored entry; `None` if the id is absent.
    pub fn stream_id<E: From<Error>>(
        &self,
        id: IdRef,
        mut visit: impl FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Option<Stats>, E> {
        let body = &mut BodyBuf::default();
        let Some(own) = self.snapshot.read(id, Detail::Fingerprints, body)? else {
            return Ok(None);
        };
        let count = body.words.len() / self.snapshot.width().words();
        let mut asking = EntryQueries::new(self, count as u64);
        asking.refill(std::mem::take(&mut body.words), vec![(own, count)]);
        asking.rounds.asker = Some(own);
        while asking.done == 0 {
            asking.step(self, &mut |_, hit| visit(hit))?;
        }
        Ok(Some(asking.rounds.stats))
    }

    /// Names one fingerprint's hits, without the entry at the position `own`.
    fn pass_on<E: From<Error>>(
        &self,
        found: Found,
        own: Option<Position>,
        visit: &mut dyn FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<(), E> {
        let members = self.snapshot.members()?;
        let Found::Listed(hits) = found else {
            return self.sort(|push| found.for_each(push), own, visit);
        };
        let (others, mut namer) =
            (hits.iter().copied().filter(|hit| Some(hit.position) != own), Namer::new(members));
        if members.len() == 1 {
            others.take(self.k).try_for_each(|hit| {
                let named = namer.name(hit)?;
                confirm(members)?;
                visit(named)
            })
        } else if hits.len() <= FEW_TEXTS || self.snapshot.state.header().ids == IdKind::Number {
            let named = namer.name_hits(others.collect(), self.k)?;
            confirm(members)?;
            named.into_iter().try_for_each(visit)
        } else {
            self.sort(|push| found.for_each(push), own, visit)
        }
    }

    /// Passes on the first `k` of the hits that `find` pushes, without `own`.
    fn sort<E: From<Error>>(
        &self,
        find: impl FnOnce(&mut dyn FnMut(RawHit) -> Result<()>) -> Result<()>,
        own: Option<Position>,
        visit: &mut dyn FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut sorted = RankedIds::new(self.snapshot.options().memory_for_results());
        let mut namer = Namer::new(self.snapshot.members()?);
        find(&mut |hit| match own == Some(hit.position) {
            true => Ok(()),
            false => sorted.push(hit.distance.into(), namer.id_at(hit.position)?),
        })?;
        confirm(self.snapshot.members()?)?;
        sorted.drain(self.k, |distance, id| visit(Hit { distance: distance as u32, id }))
    }
}

impl EntryQueries {
    /// The meter counts up to so many `fingerprints`.
    pub fn new(query: &Runner, fingerprints: u64) -> Self {
        let rounds = Rounds::new(Vec::new(), query.k.saturating_add(1), fingerprints);
        Self { rounds, entries: Vec::new(), done: 0, gathered: Gathered::new(query) }
    }

    /// Goes on with other entries, once all are answered.
    pub fn refill(&mut self, fingerprints: Vec<u64>, entries: Vec<(Position, usize)>) {
        self.rounds.refill(fingerprints);
        self.entries = entries;
        self.done = 0;
    }

    /// Asks with the next fingerprints, and passes on the hits of the entries that this completes.
    pub fn step<E: From<Error>>(&mut self, query: &Runner, visit: Visit<E>) -> Result<(), E> {
        let Self { rounds, entries, done, gathered } = self;
        rounds.step(query, &mut |number, found| {
            let ((own, end), entry) = (entries[*done], *done);
            let start = entry.checked_sub(1).map_or(0, |earlier| entries[earlier].1);
            let visit = &mut |hit| visit(entry, hit);
            *done += usize::from(number + 1 == end);
            if end - start == 1 {
                return query.pass_on(found, Some(own), visit);
            }
            gathered.push(number, found)?;
            if number + 1 < end {
                return Ok(());
            }
            let all = std::mem::replace(gathered, Gathered::new(query));
            query.sort(|push| all.drain(|hit, _| push(hit)), Some(own), visit)
        })
    }
}
