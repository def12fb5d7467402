//! Stored entries as queries. Each asks with all its fingerprints, and is left out of its own hits.

use super::rounds::Rounds;
use super::runner::Runner;
use super::together::PooledHits;
use crate::id::FromAnyId;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::{AnyId, Error, Hit, IdRef, Plan, Result, Stats};

/// Takes the number of an entry that asks, and one of its hits.
type VisitEntryHit<'v, E> = &'v mut dyn FnMut(usize, Hit<AnyId>) -> Result<(), E>;

impl Runner<'_> {
    /// The hits of a stored entry, or `None` if the id is absent.
    pub fn near_id<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Vec<Hit<I>>>> {
        let mut body = BodyBuf::default();
        let Some(asker) = self.reader.read(id, Detail::Fingerprints, &mut body)? else {
            return Ok(None);
        };
        if body.words.len() == self.words() {
            return Ok(Some(self.answer_for(&body.words, Some(asker))?.hits));
        }

        let mut hits = Vec::new();
        self.stream_entry(asker, body.words, |Hit { distance, id }| {
            hits.push(Hit { distance, id: I::from_any_id(id) });
            Ok::<_, Error>(())
        })?;
        Ok(Some(hits))
    }

    /// [`Self::stream`] for a stored entry. Returns `None` if the id is absent.
    pub fn stream_id<E: From<Error>>(
        &self,
        id: IdRef,
        visit: impl FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Option<Stats>, E> {
        let mut body = BodyBuf::default();
        let Some(asker) = self.reader.read(id, Detail::Fingerprints, &mut body)? else {
            return Ok(None);
        };
        self.stream_entry(asker, body.words, visit).map(Some)
    }

    fn stream_entry<E: From<Error>>(
        &self,
        asker: Position,
        fingerprints: Vec<u64>,
        mut visit: impl FnMut(Hit<AnyId>) -> Result<(), E>,
    ) -> Result<Stats, E> {
        let count = fingerprints.len() / self.words();
        let mut queries = EntryQueries::new(self, count as u64);
        queries.refill(fingerprints, vec![AskingEntry { position: asker, end: count }], None);
        queries.rounds.set_asker(asker);
        while !queries.are_all_done() {
            queries.step(self, &mut |_, hit| visit(hit))?;
        }
        Ok(queries.rounds.stats())
    }
}

#[derive(Clone, Copy)]
pub struct AskingEntry {
    pub position: Position,
    /// How many fingerprints it and the entries before it have.
    pub end: usize,
}

/// A list of entries that ask, and how far they have been answered.
pub struct EntryQueries {
    rounds: Rounds,
    entries: Vec<AskingEntry>,
    done: usize,
    /// The hits so far of an entry that has several fingerprints.
    pooled: PooledHits,
}

impl EntryQueries {
    /// It has no entries yet. The meter counts up to so many `fingerprints`.
    pub fn new(runner: &Runner, fingerprints: u64) -> Self {
        // An entry may find itself, which takes one hit more.
        let rounds = Rounds::new(runner.k.saturating_add(1), fingerprints);
        Self { rounds, entries: Vec::new(), done: 0, pooled: PooledHits::new(runner) }
    }

    /// As [`Rounds::start_small`].
    pub fn start_small(&mut self, plan: Plan) {
        self.rounds.start_small(plan);
    }

    /// Goes on with other entries, once all are answered. [`Rounds::refill`] explains `positions`.
    pub fn refill(
        &mut self,
        fingerprints: Vec<u64>,
        entries: Vec<AskingEntry>,
        positions: Option<Vec<Position>>,
    ) {
        self.rounds.refill(fingerprints, positions);
        self.entries = entries;
        self.done = 0;
    }

    /// Gives back the memory of the entries, once all are answered.
    pub fn clear(&mut self) {
        self.refill(Vec::new(), Vec::new(), None);
    }

    /// How many of the entries have been answered.
    pub fn done(&self) -> usize {
        self.done
    }

    pub fn are_all_done(&self) -> bool {
        self.done == self.entries.len()
    }

    /// Asks with the next fingerprints, and passes on the hits of the entries that this completes.
    pub fn step<E: From<Error>>(
        &mut self,
        runner: &Runner,
        visit: VisitEntryHit<E>,
    ) -> Result<(), E> {
        let Self { rounds, entries, done, pooled } = self;
        rounds.step(runner, &mut |fingerprint, found| {
            let number = *done;
            let AskingEntry { position, end } = entries[number];
            let start = if number == 0 { 0 } else { entries[number - 1].end };
            let is_last_of_entry = fingerprint + 1 == end;
            if is_last_of_entry {
                *done += 1;
            }

            let visit = &mut |hit| visit(number, hit);
            if end - start == 1 {
                return runner.pass_on(found, Some(position), visit);
            }
            pooled.push(fingerprint, found)?;
            if !is_last_of_entry {
                return Ok(());
            }
            let complete = std::mem::replace(pooled, PooledHits::new(runner));
            runner.sort_and_pass_on(
                |push| complete.drain(|hit, _| push(hit)),
                Some(position),
                visit,
            )
        })
    }
}
