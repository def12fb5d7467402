//! The best hits of many queries, which a join finds in no order.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::search::batch::Goal;
use crate::search::hits::RawHit;
use crate::search::position::Position;
use crate::support::parallel::lock;

/// The queries whose hits share a list. Appending to few lists is quick, and each is sorted in the cache.
const BIN_QUERIES: usize = 256;
/// A ranking can hold only positions that fit so many bits.
pub const POSITION_BITS: u32 = 43;
const DISTANCE_BITS: u32 = 13;

/// A query's number in its bin, a distance and a position, which order as those do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PackedHit(u64);

impl PackedHit {
    fn new(query: usize, hit: RawHit) -> Self {
        let upper = (query as u64) << DISTANCE_BITS | u64::from(hit.distance);
        Self(upper << POSITION_BITS | hit.position.to_bits())
    }

    fn query(self) -> usize {
        (self.0 >> (POSITION_BITS + DISTANCE_BITS)) as usize
    }

    fn distance(self) -> u32 {
        (self.0 >> POSITION_BITS) as u32 % (1 << DISTANCE_BITS)
    }

    fn position(self) -> Position {
        Position::from_bits(self.0 % (1 << POSITION_BITS))
    }

    fn hit(self) -> RawHit {
        RawHit { distance: self.distance(), position: self.position() }
    }
}

/// Collects hits from any thread, within a memory budget.
pub(super) struct Ranking {
    goal: Goal,
    bins: Vec<Mutex<Bin>>,
    /// The hits for which there is still memory.
    room: AtomicUsize,
}

/// The hits of [`BIN_QUERIES`] consecutive queries.
struct Bin {
    /// `None` once they have not fitted. Their queries are then answered in another way.
    hits: Option<Vec<PackedHit>>,
    /// For each query, the distance beyond which it has no use for a hit.
    bounds: [u16; BIN_QUERIES],
}

/// A ranking that is complete.
pub(super) struct Ranked(Vec<Option<RankedBin>>);

struct RankedBin {
    hits: Vec<PackedHit>,
    /// Where each query's hits start, and where the last one's end.
    starts: [u32; BIN_QUERIES + 1],
}

impl Ranking {
    /// About the memory that a query takes, if it has so many `hits`.
    pub fn bytes(hits: f64) -> f64 {
        16.0 + 2.5 * hits * size_of::<PackedHit>() as f64
    }

    pub fn new(queries: usize, goal: Goal, memory: usize) -> Self {
        let bin = |_| Mutex::new(Bin { hits: Some(Vec::new()), bounds: [u16::MAX; BIN_QUERIES] });
        let bins = (0..queries.div_ceil(BIN_QUERIES)).map(bin).collect();
        Self { goal, bins, room: (memory / size_of::<PackedHit>()).into() }
    }

    /// Returns whether the query may have use for another at that distance.
    #[inline]
    pub fn offer(&self, query: usize, hit: RawHit) -> bool {
        let bin = &mut *lock(&self.bins[query / BIN_QUERIES]);
        let query = query % BIN_QUERIES;
        if hit.distance > bin.bounds[query].into() {
            return false;
        }
        if bin.hits.as_ref().is_some_and(|hits| hits.len() == hits.capacity()) {
            self.make_room(bin);
        }
        let Some(hits) = &mut bin.hits else { return false };
        hits.push(PackedHit::new(query, hit));
        true
    }

    /// Trims a full bin, and grows it if that is not enough. Without memory for that, it gives the bin up.
    #[cold]
    fn make_room(&self, bin: &mut Bin) {
        let may_have_enough = |hits: &Vec<PackedHit>| hits.len() / BIN_QUERIES / 2 >= self.goal.k;
        if self.goal.is_multi || bin.hits.as_ref().is_some_and(may_have_enough) {
            bin.trim(&self.goal);
        }
        let Some(hits) = &mut bin.hits else { return };
        if 3 * hits.len() < 2 * hits.capacity() {
            return;
        }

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
            hits.sort_unstable_by_key(|hit| (hit.query(), hit.position(), hit.distance()));
            hits.dedup_by_key(|hit| (hit.query(), hit.position()));
        }
        hits.sort_unstable();
        if hits.len() < goal.k {
            return;
        }

        let mut kept = Vec::with_capacity(hits.capacity());
        for of_query in hits.chunk_by(|a, b| a.query() == b.query()) {
            if let Some(last) = of_query.get(goal.k - 1) {
                self.bounds[last.query()] = last.distance() as u16;
            }
            let mut room = goal.k;
            for ties in of_query.chunk_by(|a, b| a.distance() == b.distance()) {
                // A segment's positions are in the order of its ids, so only its first ties can count.
                let segment = |hit: &PackedHit| hit.position().segment();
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
    /// A query's hits in order, or `None` if they did not fit.
    #[inline]
    pub fn hits(&self, query: usize) -> Option<impl ExactSizeIterator<Item = RawHit>> {
        let bin = self.0[query / BIN_QUERIES].as_ref()?;
        let query = query % BIN_QUERIES;
        let range = bin.starts[query] as usize..bin.starts[query + 1] as usize;
        Some(bin.hits[range].iter().map(|hit| hit.hit()))
    }
}
