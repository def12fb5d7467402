//! Takes a join through its masks, within the memory budget.
//!
//! Threads that each take a family of masks share nothing. Where the memory holds too few copies for
//! that, they form *teams*. Where it does not hold one, a team takes a range of piles at a time.

use std::ops::Range;
use std::sync::Mutex;

use super::cover::{Cover, Family};
use super::crowd::Crowd;
use super::folded::Folded;
use super::job::{Join, Wanted};
use super::partition::{Key, PILED_WORD_BYTES, PileSet, Stretch};
use super::pile::{PileJoiner, PiledSide};
use crate::Result;
use crate::support::parallel::{self, lock};
use crate::support::progress::Pulse;

/// So many words fit the CPU's nearer caches, with their copy in buckets.
const MOST_WORDS_IN_A_PILE: usize = 40_000;
/// Piles far outnumber the values of a family's common bits, so that few of those share one.
const LEAST_WORDS_IN_A_PILE: usize = 1024;
/// Writing to more piles at once than 2 to this power is slow.
const MOST_PILE_BITS: u32 = 10;
/// What each thread needs to be of any use.
const THREAD_MEMORY: usize = 2 << 20;
/// The words in one thread's unit of work.
const UNIT_WORDS: usize = 1 << 17;
/// A word's offset must fit 32 bits.
const MOST_STRETCH: usize = 1 << 31;

/// The size of the teams, and the memory that they pass among each other.
struct Teams<'a> {
    join: &'a Join<'a>,
    /// The threads of one team.
    threads: usize,
    /// The words that a team can hold at once.
    capacity: usize,
    /// The most words that one pile may have.
    pile_capacity: usize,
    /// Memory is used again, since the system is slow to hand out new pages.
    idle_piles: [Mutex<Vec<PileSet>>; 2],
    idle_joiners: Mutex<Vec<PileJoiner<'a>>>,
}

pub(super) fn run(join: &Join, cover: &Cover) -> Result<()> {
    let memory = join.options.memory;
    let threads = join.options.threads.min(memory / THREAD_MEMORY).max(1);
    let rows = (join.left.map_or(0, Folded::len) + join.right.len()) as usize;

    // Three quarters of the memory hold the piles. The rest is for the one that each thread works on:
    // its words in their buckets, a byte each for the buckets' bounds, and a crowd.
    let all_capacity = memory / 4 * 3 / PILED_WORD_BYTES;
    let crowd_bytes =
        if join.wanted == Wanted::Every { 0 } else { Crowd::bytes(join.right.words()) };
    let pile_capacity = (memory / 4 / threads / (PILED_WORD_BYTES + 1 + crowd_bytes)).max(16);
    let pile_words = MOST_WORDS_IN_A_PILE.min(pile_capacity / 4);
    let families = cover.families((rows as f64 / pile_words as f64).log2());

    let most_teams = (all_capacity / rows).clamp(1, threads.min(families.len()));
    // With teams of one size, no thread is left over.
    let team_count =
        (1..=most_teams).rev().find(|&count| threads.is_multiple_of(count)).unwrap_or(1);
    let teams = Teams {
        join,
        threads: (threads / team_count).min(rows.div_ceil(UNIT_WORDS)),
        capacity: (all_capacity / team_count).max(pile_capacity),
        pile_capacity,
        idle_piles: Default::default(),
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
        let key = Key::for_piles(family.common_bits, self.pile_bits(rows));
        let shares =
            |side| (0..self.threads).map(move |share| Stretch::share(side, share, self.threads));
        let shares = Vec::from_iter(sides.iter().flat_map(shares));
        let count = |share: usize| shares[share].count(key, &mut Pulse::new(self.join.meter));
        let counts = parallel::map(self.threads, shares.len(), count)?;

        let size = |pile: usize| counts.iter().map(|counts| counts[pile] as usize).sum::<usize>();
        let sizes = Vec::from_iter((0..key.values()).map(size));
        if sizes.iter().any(|&size| size > self.pile_capacity) {
            return self.join_halves(family, sides);
        }

        for range in cut_piles(&sizes, 0..sizes.len(), self.capacity) {
            let sets = parallel::map(self.threads, shares.len(), |share| {
                let mut set = lock(self.idle_piles_for(share)).pop().unwrap_or_default();
                let pulse = &mut Pulse::new(self.join.meter);
                set.fill(&shares[share], key, &counts[share], range.clone(), pulse)?;
                Ok(set)
            })?;
            let piled_sides = sides.iter().zip(sets.chunks(self.threads));
            let piled_sides =
                piled_sides.map(|(side, sets)| PiledSide { origin: side.origin, sets });
            self.join_units(
                family,
                &Vec::from_iter(piled_sides),
                &cut_piles(&sizes, range, UNIT_WORDS),
            )?;
            for (share, set) in sets.into_iter().enumerate() {
                lock(self.idle_piles_for(share)).push(set);
            }
        }
        Ok(())
    }

    /// Each side has as many shares as the team has threads, and reuses only its side's memory.
    fn idle_piles_for(&self, share: usize) -> &Mutex<Vec<PileSet>> {
        &self.idle_piles[share / self.threads]
    }

    /// Has the team's threads take one of the `units`, a range of piles, at a time.
    fn join_units(
        &self,
        family: &Family,
        sides: &[PiledSide],
        units: &[Range<usize>],
    ) -> Result<()> {
        parallel::map(self.threads, units.len(), |unit| {
            let idle = lock(&self.idle_joiners).pop();
            let mut joiner = idle.unwrap_or_else(|| PileJoiner::new(self.join));
            joiner.join_piles(family, sides, units[unit].clone())?;
            lock(&self.idle_joiners).push(joiner);
            Ok(())
        })?;
        Ok(())
    }

    /// So many `rows` make 2 to this power of piles.
    fn pile_bits(&self, rows: usize) -> u32 {
        let bits_for = |pile_words: usize| (rows / pile_words).max(1).ilog2();
        let quick_bits = MOST_PILE_BITS + rows.div_ceil(self.capacity).max(1).ilog2();
        bits_for(LEAST_WORDS_IN_A_PILE).min(quick_bits).max(bits_for(self.pile_capacity / 4))
    }

    /// Joins each half of the longest side in turn, for sides that have a pile too large for the memory.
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

/// Cuts `piles` into ranges whose `sizes` sum to at most `most`, or that have one pile.
fn cut_piles(sizes: &[usize], piles: Range<usize>, most: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = piles.start;
    let mut sum = 0;
    for pile in piles.clone() {
        if sum > 0 && sum + sizes[pile] > most {
            ranges.push(start..pile);
            start = pile;
            sum = 0;
        }
        sum += sizes[pile];
    }
    ranges.push(start..piles.end);
    ranges
}
