//! Settles the postings whose tags have matched, against their whole fingerprints.
//!
//! Each takes two reads from anywhere in memory, its row and then the column. So they wait for each
//! other, and their loads overlap.

use super::batch::{Phase, Search, SearchBatch, Searcher};
use super::stop::Stop;
use crate::Result;
use crate::fingerprint::ring::Ring;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::segment::{Buffers, PostingRows, Segment};

const MOST_WAITING: usize = 64;
/// Enough for each page of a large column to serve several, in 4 MiB at most.
const MOST_DEFERRED: usize = 1 << 17;
/// The stretches of the column that deferred candidates are grouped by.
const STRETCHES: usize = 128;
/// A fingerprint is fetched so many candidates before it is read.
const AHEAD: usize = 24;

/// A search's key in one table, and its radius. A large batch's searches do not fit the CPU's cache,
/// but these do, and they reject most candidates.
#[derive(Clone, Copy)]
pub(super) struct KeyBound {
    pub key: u64,
    pub radius: u32,
}

impl KeyBound {
    #[inline(always)]
    pub fn new(search: &Search, ring: &Ring, table: usize) -> Self {
        Self { key: ring.key(search.query, table), radius: search.segment_radius }
    }
}

/// A posting whose tag has matched the pattern of the search with this `label`.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub table: u16,
    pub label: u16,
    pub posting: u32,
    /// What its tail must match, if that is to be compared before its row is read.
    pub tail: Option<TailBound>,
}

/// The last bits of a query's key, and the errors that they may have.
#[derive(Clone, Copy)]
pub(super) struct TailBound {
    pub bits: u16,
    pub slack: u16,
}

/// A candidate whose rows are known, and whose fingerprint is still to be read.
#[derive(Clone, Copy, Default)]
struct Deferred {
    rows: PostingRows,
    table: u16,
    label: u16,
}

/// Holds candidates back until there are enough, and then offers the hits among them.
pub(super) struct Settler<'a> {
    searcher: Searcher<'a>,
    waiting: Vec<Candidate>,
    deferred: Vec<Deferred>,
    /// The deferred candidates, grouped by row.
    grouped: Vec<Deferred>,
    buffers: Buffers,
}

/// Calls `work` with room for a fingerprint. Clearing the large buffer would show in a narrow query.
#[inline(always)]
pub(super) fn with_room<T>(words: usize, work: impl FnOnce(&mut [u64]) -> T) -> T {
    let mut narrow;
    let mut wide;
    let room = if words <= 4 {
        narrow = [0; 4];
        &mut narrow[..words]
    } else {
        wide = [0; MAX_WORDS];
        &mut wide[..words]
    };
    work(room)
}

impl<'a> Settler<'a> {
    pub fn new(searcher: Searcher<'a>) -> Self {
        Self {
            searcher,
            waiting: Vec::new(),
            deferred: Vec::new(),
            grouped: Vec::new(),
            buffers: Buffers::default(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, candidate: Candidate) {
        self.waiting.push(candidate);
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }

    /// Settles all waiting candidates now.
    pub fn settle(&mut self, batch: &mut SearchBatch) -> Result<(), Stop> {
        let Segment { column, tables, .. } = self.searcher.target.segment;
        self.waiting.retain(|&Candidate { table, posting, tail, .. }| {
            let table = &tables[usize::from(table)];
            let Some((tail, tails)) = tail.zip(table.tails()) else { return true };
            let is_near = (tails[posting as usize] ^ tail.bits).count_ones() <= tail.slack.into();
            if is_near {
                table.prefetch_rows(posting);
            }
            is_near
        });
        self.read_rows(|row| column.prefetch(row))?;
        with_room(column.words, |fingerprint| {
            for index in 0..self.deferred.len() {
                let candidate = self.deferred[index];
                column.read(candidate.rows.first(), fingerprint, &mut self.buffers)?;
                self.judge(candidate, fingerprint, batch)?;
            }
            self.deferred.clear();
            Ok(())
        })
    }

    /// Puts the waiting candidates off. A pass over one table meets so many that the column is better
    /// read in order.
    pub fn defer(&mut self, bounds: &[KeyBound], batch: &mut SearchBatch) -> Result<(), Stop> {
        if self.is_full() {
            self.read_rows(drop)?;
        }
        if self.deferred.len() >= MOST_DEFERRED {
            self.settle_deferred(bounds, batch)?;
        }
        Ok(())
    }

    /// Turns the waiting candidates into deferred ones, and tells `announce` the row of each.
    fn read_rows(&mut self, announce: impl Fn(u32)) -> Result<()> {
        let tables = &self.searcher.target.segment.tables;
        for Candidate { table, label, posting, .. } in self.waiting.drain(..) {
            let rows = tables[usize::from(table)].rows(posting, &mut self.buffers)?;
            announce(rows.first());
            self.deferred.push(Deferred { rows, table, label });
        }
        Ok(())
    }

    /// Settles all that a pass has put off. The `bounds` are for the table of that pass.
    pub fn settle_deferred(
        &mut self,
        bounds: &[KeyBound],
        batch: &mut SearchBatch,
    ) -> Result<(), Stop> {
        self.read_rows(drop)?;
        self.group_by_row();
        let Segment { column, ring, .. } = self.searcher.target.segment;
        with_room(column.words, |fingerprint| {
            for index in 0..self.grouped.len() {
                if let Some(later) = self.grouped.get(index + AHEAD) {
                    column.prefetch(later.rows.first());
                }
                let candidate = self.grouped[index];
                let bound = bounds[usize::from(candidate.label)];
                column.read(candidate.rows.first(), fingerprint, &mut self.buffers)?;
                let key = ring.key(fingerprint, candidate.table.into());
                if (key ^ bound.key).count_ones() <= bound.radius {
                    self.judge(candidate, fingerprint, batch)?;
                }
            }
            Ok(self.searcher.meter.advance(0)?)
        })
    }

    /// Moves the deferred candidates to `grouped`, by a counting sort on the first bits of their rows.
    fn group_by_row(&mut self) {
        let shift = (self.searcher.target.segment.rows() / STRETCHES as u32).max(1).ilog2() + 1;
        let stretch_of = |candidate: &Deferred| (candidate.rows.first() >> shift) as usize;

        let mut starts = [0; STRETCHES];
        for candidate in &self.deferred {
            starts[stretch_of(candidate)] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }

        self.grouped.resize(self.deferred.len(), Deferred::default());
        for candidate in self.deferred.drain(..) {
            let next = &mut starts[stretch_of(&candidate)];
            self.grouped[*next] = candidate;
            *next += 1;
        }
    }

    /// Offers a candidate's entries if it is within the radius and its table is the one that owns it.
    /// Turns its `fingerprint` into the difference from the query.
    #[inline(always)]
    fn judge(
        &mut self,
        candidate: Deferred,
        fingerprint: &mut [u64],
        batch: &mut SearchBatch,
    ) -> Result<(), Stop> {
        let search = &mut batch.searches[usize::from(candidate.label)];
        let number = usize::from(candidate.table);
        let distance = differ(fingerprint, search.query);
        self.searcher.spend(search, self.searcher.planner.survivor_cost);

        let is_near = distance <= search.segment_radius && search.phase == Phase::Probing;
        if !is_near || !self.searcher.target.segment.ring.owns(number, fingerprint, distance) {
            return Ok(());
        }
        let Searcher { target, goal, .. } = self.searcher;
        let table = &target.segment.tables[number];
        target.for_each_run(table, candidate.rows, goal.k, &mut self.buffers, |entries| {
            let hits = entries.iter().map(|&entry| target.hit(entry, distance));
            search.offer(hits, goal, &mut batch.pool)
        })
    }
}
