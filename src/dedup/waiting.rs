//! The kept members of each bucket, on their way to its next member.
//!
//! That member may come millions of texts later, so what outgrows the memory waits in a temporary
//! file: in stretches that are sorted by the next member, and are read back as its turn comes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Result;
use crate::support::spill::Spill;

const LEAST_MEMORY: usize = 64 << 10;
/// What the map and the allocator need for a bucket, roughly.
const BUCKET_BYTES: usize = 128;
/// The words of a stretch that are read at once.
const READ_WORDS: u64 = 512;
// In a stretch, a bucket is: next member | table | whether it has overflowed | count | ranks
const HEAD_WORDS: usize = 4;

/// The kept members of a bucket after its first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeptMembers {
    pub ranks: VecDeque<u32>,
    pub has_overflowed: bool,
}

impl KeptMembers {
    fn bytes(&self) -> usize {
        BUCKET_BYTES + 4 * self.ranks.capacity()
    }
}

pub struct Waiting {
    /// By the rank of the next member, and the table.
    held: HashMap<(u32, u8), KeptMembers>,
    held_bytes: usize,
    memory: usize,
    file: Option<Spill>,
    words_in_file: u64,
    stretches: Vec<Stretch>,
    /// The next rank that each unfinished stretch has something for, and its position.
    turns: BinaryHeap<Reverse<(u32, usize)>>,
}

struct Stretch {
    unread: Range<u64>,
    words: VecDeque<u32>,
}

impl Stretch {
    /// The rank that its next bucket waits for. That bucket is then whole in `words`.
    fn turn(&mut self, file: &Spill) -> Result<Option<u32>> {
        let needed = |words: &VecDeque<u32>| HEAD_WORDS + words.get(3).map_or(0, |&n| n as usize);
        while self.words.len() < needed(&self.words) && !self.unread.is_empty() {
            let mut more = vec![0u32; READ_WORDS.min(self.unread.end - self.unread.start) as usize];
            file.read_bytes(4 * self.unread.start, cast_slice_mut(&mut more))?;
            self.unread.start += more.len() as u64;
            self.words.reserve_exact(more.len());
            self.words.extend(more);
        }
        Ok(self.words.front().copied())
    }

    fn take(&mut self) -> (u8, KeptMembers) {
        let [_, table, overflowed, count] =
            [(); HEAD_WORDS].map(|()| self.words.pop_front().unwrap_or(0));
        let ranks = self.words.drain(..count as usize).collect();
        (table as u8, KeptMembers { ranks, has_overflowed: overflowed == 1 })
    }
}

impl Waiting {
    pub fn new(memory: usize) -> Self {
        let (held, held_bytes, file, words_in_file, stretches, turns) = Default::default();
        let memory = memory.max(LEAST_MEMORY);
        Self { held, held_bytes, memory, file, words_in_file, stretches, turns }
    }

    /// Makes ready what waits for `rank`. Call it for each rank in turn.
    pub fn reach(&mut self, rank: u32) -> Result<()> {
        while let (Some(&Reverse((turn, position))), Some(file)) = (self.turns.peek(), &self.file)
            && turn == rank
        {
            self.turns.pop();
            let stretch = &mut self.stretches[position];
            let (table, kept) = stretch.take();
            self.turns.extend(stretch.turn(file)?.map(|turn| Reverse((turn, position))));
            self.held_bytes += kept.bytes();
            self.held.insert((rank, table), kept);
        }
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, rank: u32, table: u8) -> KeptMembers {
        let kept = if self.held.is_empty() { None } else { self.held.remove(&(rank, table)) };
        kept.inspect(|kept| self.held_bytes -= kept.bytes()).unwrap_or_default()
    }

    /// Call it only once all that waits for the current rank has been taken.
    pub fn pass_on(&mut self, next: u32, table: u8, kept: KeptMembers) -> Result<()> {
        if !kept.ranks.is_empty() {
            self.held_bytes += kept.bytes();
            self.held.insert((next, table), kept);
        }
        if self.held_bytes > self.memory { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let mut keys = Vec::from_iter(self.held.keys().copied());
        keys.sort_unstable();
        let file = self.file.take().map_or_else(|| Spill::new(&std::env::temp_dir()), Ok)?;
        let start = self.words_in_file;
        for keys in keys.chunks(256) {
            let mut words = Vec::new();
            for &(next, table) in keys {
                let KeptMembers { ranks, has_overflowed } = self.take(next, table);
                words.extend([next, table.into(), has_overflowed.into(), ranks.len() as u32]);
                words.extend(ranks);
            }
            file.write_bytes(std::io::SeekFrom::End(0), cast_slice(&words))?;
            self.words_in_file += words.len() as u64;
        }
        let mut stretch = Stretch { unread: start..self.words_in_file, words: VecDeque::new() };
        self.turns.extend(stretch.turn(&file)?.map(|turn| Reverse((turn, self.stretches.len()))));
        self.stretches.push(stretch);
        self.file = Some(file);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_map_however_often_it_spills() {
        let mut rng = fastrand::Rng::with_seed(7);
        let (mut waiting, mut plain) = (Waiting::new(0), HashMap::new());
        for rank in 0..20_000 {
            waiting.reach(rank).unwrap();
            for table in 0..3 {
                assert_eq!(
                    waiting.take(rank, table),
                    plain.remove(&(rank, table)).unwrap_or_default()
                );
            }
            let key = (rank + 1 + (rng.u32(..10_000) >> rng.u32(..12)), rng.u8(..3));
            let ranks = (0..=rng.u32(..700) >> rng.u32(..10)).map(|_| rng.u32(..)).collect();
            let kept = KeptMembers { ranks, has_overflowed: rng.bool() };
            if !plain.contains_key(&key) {
                waiting.pass_on(key.0, key.1, kept.clone()).unwrap();
                plain.entry(key).or_insert(kept);
            }
        }
        assert!(waiting.stretches.len() > 20);
    }
}
