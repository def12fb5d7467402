//! The kept members of each bucket, on their way to its next member.
//!
//! That member may come millions of texts later, so what outgrows the memory waits in a temporary
//! file: in stretches that are sorted by the next member, and are read back as its turn comes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::io::SeekFrom;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::sketch::BandNumber;
use crate::Result;
use crate::support::spill::Spill;

/// Texts from one template are all kept and share bands. Only this many of the latest in a bucket
/// are candidates, which keeps the time linear.
/// A real copy also shares bands that the template does not explain, and has the best estimate.
const BUCKET_CAP: usize = 256;
const LEAST_MEMORY: usize = 64 << 10;
/// What the map and the allocator need for a bucket, roughly.
const BUCKET_BYTES: usize = 128;
/// The words of a stretch that are read at once.
const READ_WORDS: u64 = 512;
/// The buckets of a stretch that are written at once.
const WRITE_BUCKETS: usize = 256;
/// The words before a bucket's ranks in a stretch:
///
/// ```text
/// next member | band | whether it has overflowed | count | ranks
/// ```
const HEAD_WORDS: usize = 4;

/// The kept members of a bucket after its first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeptMembers {
    pub ranks: VecDeque<u32>,
    /// Whether earlier ones have been dropped.
    pub has_overflowed: bool,
}

impl KeptMembers {
    /// Adds a member. If the list is full, its earliest makes room.
    #[inline]
    pub fn push(&mut self, rank: u32) {
        if self.ranks.len() == BUCKET_CAP {
            self.ranks.pop_front();
            self.has_overflowed = true;
        }
        self.ranks.push_back(rank);
    }

    fn bytes(&self) -> usize {
        BUCKET_BYTES + 4 * self.ranks.capacity()
    }
}

/// The lists of kept members that no text has taken yet.
#[derive(Default)]
pub struct Waiting {
    /// Those in memory, by the rank of the next member and the band.
    held: HashMap<(u32, BandNumber), KeptMembers>,
    held_bytes: usize,
    memory: usize,
    file: Option<Spill>,
    words_in_file: u64,
    stretches: Vec<Stretch>,
    /// One for each unfinished stretch, the soonest first.
    due: BinaryHeap<Reverse<NextDue>>,
}

/// The next rank that a stretch has something for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NextDue {
    rank: u32,
    stretch: usize,
}

/// What one spill has written to the file.
struct Stretch {
    /// Its words that are still only in the file.
    unread: Range<u64>,
    /// Those that have been read but not taken.
    words: VecDeque<u32>,
}

impl Stretch {
    /// The rank that its next bucket waits for. That bucket is then whole in `words`.
    fn next_rank(&mut self, file: &Spill) -> Result<Option<u32>> {
        while !self.has_whole_bucket() && !self.unread.is_empty() {
            let mut more = vec![0u32; READ_WORDS.min(self.unread.end - self.unread.start) as usize];
            file.read_bytes(4 * self.unread.start, cast_slice_mut(&mut more))?;
            self.unread.start += more.len() as u64;
            self.words.reserve_exact(more.len());
            self.words.extend(more);
        }
        Ok(self.words.front().copied())
    }

    fn has_whole_bucket(&self) -> bool {
        let count = self.words.get(HEAD_WORDS - 1);
        count.is_some_and(|&count| self.words.len() >= HEAD_WORDS + count as usize)
    }

    /// Takes the bucket that [`next_rank`](Self::next_rank) has read.
    fn take(&mut self) -> (BandNumber, KeptMembers) {
        let head: [u32; HEAD_WORDS] = std::array::from_fn(|_| self.words.pop_front().unwrap_or(0));
        let [_, band, overflowed, count] = head;
        let ranks = self.words.drain(..count as usize).collect();
        (BandNumber(band as u8), KeptMembers { ranks, has_overflowed: overflowed == 1 })
    }
}

impl Waiting {
    pub fn new(memory: usize) -> Self {
        Self { memory: memory.max(LEAST_MEMORY), ..Self::default() }
    }

    /// Makes ready what waits for `rank`. Call it for each rank in due.
    pub fn reach(&mut self, rank: u32) -> Result<()> {
        while let Some(&Reverse(due)) = self.due.peek()
            && due.rank == rank
            && let Some(file) = &self.file
        {
            self.due.pop();
            let stretch = &mut self.stretches[due.stretch];
            let (band, kept) = stretch.take();
            if let Some(next) = stretch.next_rank(file)? {
                self.due.push(Reverse(NextDue { rank: next, ..due }));
            }
            self.held_bytes += kept.bytes();
            self.held.insert((rank, band), kept);
        }
        Ok(())
    }

    /// Takes the list that waits for `rank` in one band, which is empty if none does.
    #[inline]
    pub fn take(&mut self, rank: u32, band: BandNumber) -> KeptMembers {
        // Mostly nothing waits, and then the key need not be hashed.
        if !self.held.is_empty()
            && let Some(kept) = self.held.remove(&(rank, band))
        {
            self.held_bytes -= kept.bytes();
            kept
        } else {
            KeptMembers::default()
        }
    }

    /// Leaves a list for the `next` member of its bucket. Call it only once all that waits for the
    /// current rank has been taken.
    pub fn pass_on(&mut self, next: u32, band: BandNumber, kept: KeptMembers) -> Result<()> {
        if !kept.ranks.is_empty() {
            self.held_bytes += kept.bytes();
            self.held.insert((next, band), kept);
        }
        if self.held_bytes > self.memory { self.spill() } else { Ok(()) }
    }

    /// Moves all that is held to a new stretch.
    #[cold]
    fn spill(&mut self) -> Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => Spill::new(&std::env::temp_dir())?,
        };
        let start = self.words_in_file;

        let mut keys = Vec::from_iter(self.held.keys().copied());
        keys.sort_unstable();
        for keys in keys.chunks(WRITE_BUCKETS) {
            let mut words = Vec::new();
            for &(next, band) in keys {
                let KeptMembers { ranks, has_overflowed } = self.take(next, band);
                words.extend([next, band.0.into(), has_overflowed.into(), ranks.len() as u32]);
                words.extend(ranks);
            }
            file.write_bytes(SeekFrom::End(0), cast_slice(&words))?;
            self.words_in_file += words.len() as u64;
        }

        let mut stretch = Stretch { unread: start..self.words_in_file, words: VecDeque::new() };
        if let Some(rank) = stretch.next_rank(&file)? {
            self.due.push(Reverse(NextDue { rank, stretch: self.stretches.len() }));
        }
        self.stretches.push(stretch);
        self.file = Some(file);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::hash_map::Entry;

    use super::*;

    #[test]
    fn equals_a_map_however_often_it_spills() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut waiting = Waiting::new(0);
        let mut plain = HashMap::new();
        for rank in 0..20_000 {
            waiting.reach(rank).unwrap();
            for band in (0..3).map(BandNumber) {
                assert_eq!(
                    waiting.take(rank, band),
                    plain.remove(&(rank, band)).unwrap_or_default()
                );
            }

            let next = rank + 1 + (rng.u32(..10_000) >> rng.u32(..12));
            let band = BandNumber(rng.u8(..3));
            let ranks = (0..=rng.u32(..700) >> rng.u32(..10)).map(|_| rng.u32(..)).collect();
            let kept = KeptMembers { ranks, has_overflowed: rng.bool() };
            if let Entry::Vacant(vacant) = plain.entry((next, band)) {
                waiting.pass_on(next, band, kept.clone()).unwrap();
                vacant.insert(kept);
            }
        }
        assert!(waiting.stretches.len() > 20);
    }
}
