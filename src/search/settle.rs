//! Settles the items whose tags have matched, against their whole fingerprints.
//!
//! Each takes two reads from anywhere in memory, its row and then the column. So they wait for each
//! other, and their loads overlap.

use super::batch::{Batch, Phase, Searcher};
use super::hits::Hit;
use super::target::position;
use crate::Result;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::segment::{Buffers, PostingRows, Segment};

const MOST_WAITING: usize = 64;
/// Enough for each page of a large column to serve several, in 4 MiB at most.
const MOST_DEFERRED: usize = 1 << 17;
/// The stretches of the column that deferred candidates are grouped by.
const STRETCHES: usize = 128;
const AHEAD: usize = 24;

/// A search's key in one table, and its radius. A large batch's searches do not fit the CPU's cache,
/// but these do, and they reject most candidates.
pub(super) type Bound = (u64, u32);

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub table: u16,
    pub label: u16,
    pub item: u32,
    /// The last bits of the query's key and the errors that they may have, if a table's are to be compared first.
    pub tail: Option<(u16, u16)>,
}

#[derive(Clone, Copy, Default)]
struct Deferred {
    rows: PostingRows,
    table: u16,
    label: u16,
}

pub(super) struct Settler<'a> {
    searcher: Searcher<'a>,
    pub waiting: Vec<Candidate>,
    deferred: Vec<Deferred>,
    sorted: Vec<Deferred>,
    buffers: Buffers,
}

/// Calls `work` with room for a fingerprint. Clearing the large buffer would show in a narrow query.
#[inline(always)]
pub(super) fn with_room<T>(words: usize, work: impl FnOnce(&mut [u64]) -> T) -> T {
    let (mut narrow, mut wide);
    work(if words <= 4 {
        narrow = [0; 4];
        &mut narrow[..words]
    } else {
        wide = [0; MAX_WORDS];
        &mut wide[..words]
    })
}

impl<'a> Settler<'a> {
    pub fn new(searcher: Searcher<'a>) -> Self {
        let (waiting, deferred, sorted, buffers) = Default::default();
        Self { searcher, waiting, deferred, sorted, buffers }
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }

    pub fn settle(&mut self, batch: &mut Batch) -> Result<()> {
        let Segment { column, tables, .. } = self.searcher.target.segment;
        self.waiting.retain(|&Candidate { table, item, tail, .. }| {
            let table = &tables[usize::from(table)];
            let Some(((own, slack), tails)) = tail.zip(table.tails()) else { return true };
            let is_near = (tails[item as usize] ^ own).count_ones() <= slack.into();
            is_near.then(|| table.prefetch_rows(item)).is_some()
        });
        self.read_rows(|row| column.prefetch(row))?;
        with_room(column.words, |fingerprint| {
            for position in 0..self.deferred.len() {
                column.read(
                    self.deferred[position].rows.first(),
                    fingerprint,
                    &mut self.buffers,
                )?;
                self.judge(self.deferred[position], fingerprint, batch)?;
            }
            self.deferred.clear();
            Ok(())
        })
    }

    /// For a pass over one table, which meets so many that the column is better read in order.
    pub fn defer(&mut self, bounds: &[Bound], batch: &mut Batch) -> Result<()> {
        if self.is_full() {
            self.read_rows(drop)?;
        }
        if self.deferred.len() < MOST_DEFERRED {
            Ok(())
        } else {
            self.settle_deferred(bounds, batch)
        }
    }

    fn read_rows(&mut self, announce: impl Fn(u32)) -> Result<()> {
        let tables = &self.searcher.target.segment.tables;
        for Candidate { table, label, item, .. } in self.waiting.drain(..) {
            let rows = tables[usize::from(table)].rows(item, &mut self.buffers)?;
            announce(rows.first());
            self.deferred.push(Deferred { rows, table, label });
        }
        Ok(())
    }

    /// `bounds` are for the table of the pass.
    pub fn settle_deferred(&mut self, bounds: &[Bound], batch: &mut Batch) -> Result<()> {
        self.read_rows(drop)?;
        self.group_by_row();
        let segment = self.searcher.target.segment;
        with_room(segment.column.words, |fingerprint| {
            for position in 0..self.sorted.len() {
                let later = self.sorted.get(position + AHEAD);
                later.inspect(|later| segment.column.prefetch(later.rows.first()));
                let Deferred { rows, table, label } = self.sorted[position];
                let (table, (own, radius)) = (usize::from(table), bounds[usize::from(label)]);
                segment.column.read(rows.first(), fingerprint, &mut self.buffers)?;
                if (segment.ring.key(fingerprint, table) ^ own).count_ones() <= radius {
                    self.judge(self.sorted[position], fingerprint, batch)?;
                }
            }
            self.searcher.meter.advance(0)
        })
    }

    fn group_by_row(&mut self) {
        let shift = (self.searcher.target.segment.rows() / STRETCHES as u32).max(1).ilog2() + 1;
        let (mut starts, mut start) = ([0; STRETCHES], 0);
        self.deferred.iter().for_each(|own| starts[(own.rows.first() >> shift) as usize] += 1);
        starts.iter_mut().for_each(|count| start += std::mem::replace(count, start));
        self.sorted.resize(self.deferred.len(), Deferred::default());
        for own in self.deferred.drain(..) {
            let place = &mut starts[(own.rows.first() >> shift) as usize];
            self.sorted[*place] = own;
            *place += 1;
        }
    }

    /// Reports an item if it is within the radius and this table is the one that owns it. Turns its
    /// fingerprint into the difference from the query.
    #[inline(always)]
    fn judge(
        &mut self,
        Deferred { rows, table, label }: Deferred,
        fingerprint: &mut [u64],
        batch: &mut Batch,
    ) -> Result<()> {
        let (ring, search) =
            (&self.searcher.target.segment.ring, &mut batch.searches[usize::from(label)]);
        let table = usize::from(table);
        let distance = differ(fingerprint, search.query);
        self.searcher.spend(search, self.searcher.planner.survivor_cost);
        let is_near = distance <= search.radius && search.phase == Phase::Probing;
        if is_near && ring.owns(table, fingerprint, distance) {
            let (Searcher { target, goal, .. }, pool) = (self.searcher, &mut batch.pool);
            let hit = |&own: &u32| Hit { distance, id: position(target.number, own) };
            let offer = |run: &[u32]| search.offer(run.iter().map(hit), goal, pool);
            target.for_each_run(
                &target.segment.tables[table],
                rows,
                goal.limit,
                &mut self.buffers,
                offer,
            )?;
        }
        Ok(())
    }
}
