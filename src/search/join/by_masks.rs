//! Takes a join through its masks, within the memory budget.
//!
//! Threads that each take a family of masks share nothing. Where the memory holds too few copies for
//! that, they form *teams*. Where it does not hold one, a team takes a range of cells at a time.

use std::ops::Range;
use std::sync::Mutex;

use super::cell::CellJoiner;
use super::cover::{Cover, Family};
use super::crowd::Crowd;
use super::folded::Folded;
use super::job::{Join, Wanted};
use super::partition::{Cells, ITEM_BYTES, Key, Stretch};
use crate::Result;
use crate::support::parallel::{self, lock};
use crate::support::progress::Pulse;

/// So many words fit the CPU's nearer caches, with their copy in buckets.
const MOST_WORDS_IN_A_CELL: usize = 40_000;
/// Cells far outnumber the values of a family's common bits, so that few of those share one.
const LEAST_WORDS_IN_A_CELL: usize = 1024;
/// Writing to more cells at once than 2 to this power is slow.
const MOST_CELL_BITS: u32 = 10;
/// What each thread needs to be of any use.
const THREAD_MEMORY: usize = 2 << 20;
/// The words in one thread's unit of work.
const UNIT_WORDS: usize = 1 << 17;
/// A word's place must fit 32 bits.
const MOST_STRETCH: usize = 1 << 31;

struct Teams<'a> {
    join: &'a Join<'a>,
    /// In one team.
    threads: usize,
    /// The words that a team can hold at once, and the most that one cell may have.
    capacity: usize,
    cell_capacity: usize,
    /// Memory is used again, since the system is slow to hand out new pages.
    idle_cells: [Mutex<Vec<Cells>>; 2],
    idle_joiners: Mutex<Vec<CellJoiner<'a>>>,
}

pub(super) fn run(join: &Join, cover: &Cover) -> Result<()> {
    let memory = join.options.memory;
    let threads = join.options.threads.min(memory / THREAD_MEMORY).max(1);
    let rows = (join.left.map_or(0, Folded::len) + join.right.len()) as usize;
    // Three quarters of the memory hold the cells. The rest is for the one that each thread works on:
    // its words in their buckets, a byte each for the buckets' bounds, and a crowd.
    let all_capacity = memory / 4 * 3 / ITEM_BYTES;
    let crowd_bytes =
        if join.wanted == Wanted::Every { 0 } else { Crowd::bytes(join.right.words()) };
    let cell_capacity = (memory / 4 / threads / (ITEM_BYTES + 1 + crowd_bytes)).max(16);
    let cell_words = MOST_WORDS_IN_A_CELL.min(cell_capacity / 4);
    let families = cover.families((rows as f64 / cell_words as f64).log2());
    let most_teams = (all_capacity / rows).clamp(1, threads.min(families.len()));
    // With teams of one size, no thread is left over.
    let team_count =
        (1..=most_teams).rev().find(|&count| threads.is_multiple_of(count)).unwrap_or(1);
    let teams = Teams {
        join,
        threads: (threads / team_count).min(rows.div_ceil(UNIT_WORDS)),
        capacity: (all_capacity / team_count).max(cell_capacity),
        cell_capacity,
        idle_cells: Default::default(),
        idle_joiners: Mutex::default(),
    };
    let count_done = join.counter(families.len() as u64);
    let take_family = |number: usize| {
        let family = &families[number];
        let whole = |folded| Stretch {
            folded,
            word: family.masks[0].word,
            indexes: 0..Folded::len(folded),
            origin: 0,
        };
        let sides = Vec::from_iter(join.left.into_iter().chain([join.right]).map(whole));
        teams.join_sides(family, &sides)?;
        count_done(1)
    };
    parallel::map(team_count, families.len(), take_family).map(drop)
}

impl Teams<'_> {
    /// Joins one side with itself, or the first of two with the second.
    fn join_sides(&self, family: &Family, sides: &[Stretch]) -> Result<()> {
        let rows: usize = sides.iter().map(Stretch::len).sum();
        if rows > MOST_STRETCH {
            return self.join_halves(family, sides);
        }
        let key = Key::for_cells(family.common_bits, self.cell_bits(rows));
        let shares =
            |side| (0..self.threads).map(move |share| Stretch::share(side, share, self.threads));
        let shares = Vec::from_iter(sides.iter().flat_map(shares));
        let count = |share: usize| shares[share].count(key, &mut Pulse::new(self.join.meter));
        let counts = parallel::map(self.threads, shares.len(), count)?;
        let size = |cell: usize| counts.iter().map(|counts| counts[cell] as usize).sum::<usize>();
        let sizes = Vec::from_iter((0..key.values()).map(size));
        if sizes.iter().any(|&size| size > self.cell_capacity) {
            return self.join_halves(family, sides);
        }

        for range in ranges(&sizes, 0..sizes.len(), self.capacity) {
            let filled = parallel::map(self.threads, shares.len(), |share| {
                let mut cells =
                    lock(&self.idle_cells[share / self.threads]).pop().unwrap_or_default();
                let pulse = &mut Pulse::new(self.join.meter);
                cells.fill(&shares[share], (key, &counts[share]), range.clone(), pulse)?;
                Ok(cells)
            })?;
            let by_side = Vec::from_iter(sides.iter().zip(filled.chunks(self.threads)));
            let units = ranges(&sizes, range, UNIT_WORDS);
            parallel::map(self.threads, units.len(), |unit| {
                let idle = lock(&self.idle_joiners).pop();
                let mut joiner = idle.unwrap_or_else(|| CellJoiner::new(self.join));
                joiner.join_cells(family, &by_side, units[unit].clone())?;
                lock(&self.idle_joiners).push(joiner);
                Ok(())
            })?;
            for (share, cells) in filled.into_iter().enumerate() {
                lock(&self.idle_cells[share / self.threads]).push(cells);
            }
        }
        Ok(())
    }

    /// So many `rows` make 2 to this power of cells.
    fn cell_bits(&self, rows: usize) -> u32 {
        let bits_for = |cell_words: usize| (rows / cell_words).max(1).ilog2();
        let quick_bits = MOST_CELL_BITS + rows.div_ceil(self.capacity).max(1).ilog2();
        bits_for(LEAST_WORDS_IN_A_CELL).min(quick_bits).max(bits_for(self.cell_capacity / 4))
    }

    /// For sides that have a cell too large for the memory.
    fn join_halves(&self, family: &Family, sides: &[Stretch]) -> Result<()> {
        let longest = usize::from(sides[sides.len() - 1].len() > sides[0].len());
        let halves = [0, 1].map(|half| {
            let half = sides[longest].share(half, 2);
            Stretch { origin: half.indexes.start, ..half }
        });
        for half in &halves {
            let mut smaller = sides.to_vec();
            smaller[longest] = half.clone();
            self.join_sides(family, &smaller)?;
        }
        if sides.len() == 1 { self.join_sides(family, &halves) } else { Ok(()) }
    }
}

/// Cuts `cells` into ranges whose `sizes` sum to at most `most`, or that have one cell.
fn ranges(sizes: &[usize], cells: Range<usize>, most: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut sum) = (Vec::new(), cells.start, 0);
    for cell in cells.clone() {
        if sum > 0 && sum + sizes[cell] > most {
            ranges.push(start..cell);
            start = cell;
            sum = 0;
        }
        sum += sizes[cell];
    }
    ranges.push(start..cells.end);
    ranges
}
