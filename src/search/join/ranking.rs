//! The best hits of many queries, which a join finds in no order.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::search::batch::Goal;
use crate::search::hits::Hit;
use crate::search::target::split_position;
use crate::support::parallel::lock;

/// The queries whose hits share a list. Appending to few lists is quick, and each is sorted in the cache.
const BIN_QUERIES: usize = 256;
pub const POSITION_BITS: u32 = 43;
const DISTANCE_BITS: u32 = 13;

/// A query's place in its bin, a distance and a position, which order as those do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Packed(u64);

impl Packed {
    fn new(query: usize, hit: Hit) -> Self {
        Self(((query as u64) << DISTANCE_BITS | u64::from(hit.distance)) << POSITION_BITS | hit.id)
    }

    fn query(self) -> usize {
        (self.0 >> (POSITION_BITS + DISTANCE_BITS)) as usize
    }

    fn hit(self) -> Hit {
        let distance = (self.0 >> POSITION_BITS) as u32 % (1 << DISTANCE_BITS);
        Hit { distance, id: self.0 % (1 << POSITION_BITS) }
    }
}

pub(super) struct Ranking {
    goal: Goal,
    bins: Vec<Mutex<Bin>>,
    /// The hits for which there is still memory.
    room: AtomicUsize,
}

struct Bin {
    /// `None` once they have not fitted. Their queries are then answered in another way.
    hits: Option<Vec<Packed>>,
    /// For each query, the distance beyond which it has no use for a hit.
    bounds: [u16; BIN_QUERIES],
}

/// A ranking that is complete.
pub(super) struct Ranked(Vec<Option<RankedBin>>);

struct RankedBin {
    hits: Vec<Packed>,
    starts: [u32; BIN_QUERIES + 1],
}

impl Ranking {
    /// About the memory that a query takes, if it has so many `hits`.
    pub fn bytes(hits: f64) -> f64 {
        16.0 + 2.5 * hits * size_of::<Packed>() as f64
    }

    pub fn new(queries: usize, goal: Goal, memory: usize) -> Self {
        let bin = |_| Mutex::new(Bin { hits: Some(Vec::new()), bounds: [u16::MAX; BIN_QUERIES] });
        let bins = (0..queries.div_ceil(BIN_QUERIES)).map(bin).collect();
        Self { goal, bins, room: (memory / size_of::<Packed>()).into() }
    }

    /// Returns whether the query may have use for another at that distance.
    #[inline]
    pub fn offer(&self, query: usize, hit: Hit) -> bool {
        let (bin, query) = (&mut *lock(&self.bins[query / BIN_QUERIES]), query % BIN_QUERIES);
        if hit.distance > bin.bounds[query].into() {
            return false;
        }
        if bin.hits.as_ref().is_some_and(|hits| hits.len() == hits.capacity()) {
            self.make_room(bin);
        }
        bin.hits.as_mut().map(|hits| hits.push(Packed::new(query, hit))).is_some()
    }

    #[cold]
    fn make_room(&self, bin: &mut Bin) {
        let may_have_enough = |hits: &Vec<Packed>| hits.len() / BIN_QUERIES / 2 >= self.goal.limit;
        if self.goal.is_multi || bin.hits.as_ref().is_some_and(may_have_enough) {
            bin.trim(&self.goal);
        }
        let Some(hits) = bin.hits.as_mut().filter(|hits| 3 * hits.len() >= 2 * hits.capacity())
        else {
            return;
        };
        let more = (hits.capacity() / 2).max(BIN_QUERIES);
        let take = |room: usize| room.checked_sub(more);
        if hits.len() < 1 << 31
            && self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
        {
            hits.reserve_exact(hits.capacity() + more - hits.len());
        } else {
            self.room.fetch_add(hits.capacity(), Ordering::Relaxed);
            bin.hits = None;
        }
    }

    pub fn bins(&self) -> usize {
        self.bins.len()
    }

    /// Call it for each bin, on any thread, before [`Self::finish`].
    pub fn sort_bin(&self, bin: usize) {
        lock(&self.bins[bin]).trim(&self.goal);
    }

    pub fn finish(self) -> Ranked {
        let rank = |bin: &Mutex<Bin>| {
            let hits = lock(bin).hits.take()?;
            let start = |query| hits.partition_point(|hit| hit.query() < query) as u32;
            Some(RankedBin { starts: std::array::from_fn(start), hits })
        };
        Ranked(self.bins.iter().map(rank).collect())
    }
}

impl Bin {
    /// Sorts the hits, and leaves those that may be among a query's first.
    fn trim(&mut self, goal: &Goal) {
        let Some(hits) = &mut self.hits else { return };
        if goal.is_multi {
            hits.sort_unstable_by_key(|hit| (hit.query(), hit.hit().id, hit.hit().distance));
            hits.dedup_by_key(|hit| (hit.query(), hit.hit().id));
        }
        hits.sort_unstable();
        if hits.len() < goal.limit {
            return;
        }
        let mut kept = Vec::with_capacity(hits.capacity());
        for of_query in hits.chunk_by(|a, b| a.query() == b.query()) {
            if let Some(last) = of_query.get(goal.limit - 1) {
                self.bounds[last.query()] = last.hit().distance as u16;
            }
            let mut room = goal.limit;
            for ties in of_query.chunk_by(|a, b| a.hit().distance == b.hit().distance) {
                // A segment's positions are in the order of its ids, so only its first ties can count.
                let segment = |hit: &Packed| split_position(hit.hit().id).0;
                for of_segment in ties.chunk_by(|a, b| segment(a) == segment(b)) {
                    kept.extend(of_segment.iter().take(room));
                }
                room = room.saturating_sub(ties.len());
            }
        }
        *hits = kept;
    }
}

impl Ranked {
    /// In order; `None` if they did not fit.
    #[inline]
    pub fn hits(&self, query: usize) -> Option<impl ExactSizeIterator<Item = Hit>> {
        let (bin, query) = (self.0[query / BIN_QUERIES].as_ref()?, query % BIN_QUERIES);
        let range = bin.starts[query] as usize..bin.starts[query + 1] as usize;
        Some(bin.hits[range].iter().map(|hit| hit.hit()))
    }
}
