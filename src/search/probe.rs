//! Runs probes: fetch a bucket, sift its tags, then settle the few that survive.

use super::batch::{Batch, Phase, Search, Searcher};
use super::planner::Plan;
use crate::Result;
use crate::fingerprint::width::{MAX_WORDS, differ};
use crate::kernel::{Pattern, Survivor};
use crate::tables::{Bucket, PartialKey, PinnedBucket};
use crate::work::progress::Pulse;

/// Buckets whose loads from memory overlap.
const WINDOW: usize = 8;
/// Buckets whose TLB misses overlap, which they only do if their prefetches stand side by side.
const STRIDE: usize = 12;
/// Patterns that are sifted at once, which bounds the list of survivors.
const PATTERNS: usize = 256;
/// Survivors whose loads from memory overlap.
const MOST_WAITING: usize = 64;
/// What the planner allows for each hit, which a scan would have to collect too.
const HIT_COST: f64 = 30.0;

/// A bucket, and what to look for in it. The pattern's label is its search's position.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub table: u32,
    pub prefix: u32,
    pub pattern: Pattern,
}

/// A search's key in one table, and its radius. A large batch's searches do not fit the CPU's cache,
/// but these do, and they reject most survivors.
type Bound = (u64, u32);

/// A survivor whose item is on its way from memory.
struct Waiting<'a> {
    bucket: PinnedBucket<'a>,
    key: PartialKey,
    table: u32,
    survivor: Survivor,
}

pub(super) struct Prober<'a> {
    searcher: Searcher<'a>,
    survivors: Vec<Survivor>,
    pulse: Pulse<'a>,
}

impl<'a> Prober<'a> {
    #[inline]
    pub fn new(searcher: Searcher<'a>) -> Self {
        let pulse = Pulse::new(searcher.meter);
        Self { searcher, survivors: Vec::new(), pulse }
    }

    /// Empties a queue of probes that lie all over the tables. Each is prefetched in stages:
    /// its bucket's address, pages, head and cells.
    pub fn run(&mut self, queue: &mut Vec<Probe>, batch: &mut Batch) -> Result<()> {
        let (reader, pinned) = (self.searcher.reader, &self.searcher.reader.pin());
        let waiting = &mut Vec::new();
        let fetch_address =
            |probe: &Probe| pinned.prefetch_address(probe.table as usize, probe.prefix);
        let fetch_pages = |probe: &Probe| pinned.prefetch_pages(probe.table as usize, probe.prefix);
        let fetch_head = |probe: &Probe| pinned.prefetch_head(probe.table as usize, probe.prefix);
        let fetch_cells = |probe: &Probe| {
            pinned.prefetch_cells(probe.table as usize, probe.prefix, &probe.pattern)
        };
        // Small buckets go by faster, so more must be under way; and their pages are all they have.
        let usual_size = reader.entries() >> reader.prefix_bits(0);
        let (has_long_heads, has_cells) = (usual_size > 24, usual_size > 400);
        let stride = if has_long_heads { STRIDE } else { 2 * STRIDE };
        let ahead = |position: usize, count: usize| {
            queue[queue.len().min(position)..queue.len().min(position + count)].iter()
        };
        ahead(0, 2 * stride).for_each(fetch_address);
        ahead(0, stride).for_each(fetch_pages);
        ahead(0, WINDOW).for_each(fetch_head);
        ahead(0, if has_cells { WINDOW } else { 0 }).for_each(fetch_cells);

        let mut next_stride = 0;
        for (position, probe) in queue.iter().enumerate() {
            if position == next_stride {
                next_stride += stride;
                ahead(next_stride + stride, stride).for_each(fetch_address);
                ahead(next_stride, stride).for_each(fetch_pages);
            }
            if has_long_heads {
                queue.get(position + WINDOW).map(fetch_head);
            }
            if has_cells {
                queue.get(position + WINDOW / 2).map(fetch_cells);
            }
            let (Probe { table, prefix, pattern }, label) =
                (*probe, usize::from(probe.pattern.label));
            if batch.searches[label].phase == Phase::Probing {
                let Some(bucket) = pinned.bucket(table as usize, prefix)? else {
                    batch.searches[label].phase = Phase::NeedsScan;
                    continue;
                };
                let compared = self.sift(&bucket, table, prefix, &[pattern], waiting)?;
                self.charge(&mut batch.searches[label], compared);
                if waiting.len() >= MOST_WAITING || bucket.is_large_copy() {
                    self.settle_waiting(waiting, &[], batch)?;
                }
            }
        }
        queue.clear();
        self.settle_waiting(waiting, &[], batch)
    }

    /// Sifts one bucket, and returns how many comparisons that took.
    #[inline(always)]
    fn sift<'p>(
        &mut self,
        pinned: &PinnedBucket<'p>,
        table: u32,
        prefix: u32,
        patterns: &[Pattern],
        waiting: &mut Vec<Waiting<'p>>,
    ) -> Result<usize> {
        let bucket = pinned.get();
        self.survivors.clear();
        let compared = bucket.sift(self.searcher.planner.kernel, patterns, &mut self.survivors);
        self.pulse.add(compared + Pulse::LOOKUP * (1 + self.survivors.len()))?;
        if self.survivors.is_empty() {
            return Ok(compared);
        }
        waiting.extend(self.survivors.iter().map(|&survivor| {
            let key = bucket.prefetch_key(survivor.index as usize, prefix);
            Waiting { bucket: pinned.clone(), key, table, survivor }
        }));
        Ok(compared)
    }

    /// Empties the lists of patterns for the consecutive buckets from `first`.
    pub fn serve(
        &mut self,
        (table, first): (usize, u32),
        wanting: &mut [Vec<Pattern>],
        bounds: &[Bound],
        batch: &mut Batch,
    ) -> Result<()> {
        let (reader, pinned) = (self.searcher.reader, &self.searcher.reader.pin_for_pass());
        let waiting = &mut Vec::new();
        let (bits, last) = (reader.prefix_bits(table), first + (wanting.len() - 1) as u32);
        for (prefix, patterns) in
            (first..=last).zip(wanting).filter(|(_, patterns)| !patterns.is_empty())
        {
            pinned.prefetch_head(table, last.min(prefix + 3));
            let Some(bucket) = pinned.bucket(table, prefix)? else {
                for pattern in patterns.drain(..) {
                    batch.searches[usize::from(pattern.label)].phase = Phase::NeedsScan;
                }
                continue;
            };
            for patterns in patterns.chunks(PATTERNS) {
                let compared = self.sift(&bucket, table as u32, prefix, patterns, waiting)?;
                if waiting.len() >= MOST_WAITING || bucket.is_large_copy() {
                    self.settle_waiting(waiting, bounds, batch)?;
                }
                let each = compared / patterns.len();
                // The driver has charged for buckets of the usual size.
                if each as u64 > 4 * (reader.entries() >> bits) + 64 {
                    for pattern in patterns {
                        self.charge(&mut batch.searches[usize::from(pattern.label)], each);
                    }
                }
            }
            patterns.clear();
        }
        self.settle_waiting(waiting, bounds, batch)
    }

    #[inline]
    fn charge(&self, search: &mut Search, compared: usize) {
        let planner = self.searcher.planner;
        search.stats.probes += 1;
        search.stats.candidates += compared as u64;
        self.spend(search, planner.probe_cost + compared as f64 * planner.tag_cost);
    }

    /// Gives up on the tables if skewed data has made them too dear.
    #[inline]
    fn spend(&self, search: &mut Search, cost: f64) {
        let planner = self.searcher.planner;
        search.spent += cost;
        if search.spent > planner.scan_cost
            && planner.plan == Plan::Auto
            && search.spent > 1.5 * planner.scan_cost + search.hits.len as f64 * HIT_COST
        {
            search.phase = Phase::NeedsScan;
        }
    }

    fn settle_waiting(
        &self,
        waiting: &mut Vec<Waiting>,
        bounds: &[Bound],
        batch: &mut Batch,
    ) -> Result<()> {
        for Waiting { bucket, key, table, survivor } in &*waiting {
            let key = bucket.complete(*key);
            let is_within = |&(own, radius): &Bound| (key ^ own).count_ones() <= radius;
            if bounds.get(usize::from(survivor.label)).is_none_or(is_within) {
                self.settle(*table as usize, key, &bucket.get(), *survivor, batch)?;
            }
        }
        waiting.clear();
        Ok(())
    }

    /// Reports a survivor if it is within the radius and this table is the one that owns it.
    #[inline(never)]
    fn settle(
        &self,
        table: usize,
        key: u64,
        bucket: &Bucket,
        Survivor { label, index }: Survivor,
        Batch { searches, pool }: &mut Batch,
    ) -> Result<()> {
        let Searcher { reader, planner, goal, .. } = self.searcher;
        let (ring, search) = (reader.ring(), &mut searches[usize::from(label)]);
        search.spent += planner.survivor_cost;

        let key_difference = key ^ ring.key(search.query, table);
        let mut distance = key_difference.count_ones();
        if distance > search.radius {
            return Ok(());
        }
        let is_hit = if ring.keys_are_whole() {
            ring.owns(table, &[ring.unrotate(key_difference, table)], distance)
        } else if search.phase == Phase::Probing
            && ring.may_own(search.radius, table, key_difference)
        {
            self.spend(search, planner.verification_cost);
            let difference = &mut [0; MAX_WORDS][..search.query.len()];
            reader.read(bucket.serials(index as usize)[0], difference)?;
            distance = differ(difference, search.query);
            distance <= search.radius && ring.owns(table, difference, distance)
        } else {
            false
        };
        if is_hit {
            search.offer(distance, &bucket.serials(index as usize), goal, pool)
        } else {
            Ok(())
        }
    }
}
