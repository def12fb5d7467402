//! Runs probes: fetch a bucket, sift its tags, then settle the few that survive.

use std::borrow::Cow;

use super::Searcher;
use super::planner::Plan;
use super::seeker::{Goal, Seeker, State};
use crate::Result;
use crate::cache::Bucket;
use crate::fingerprint::{ones, xor};
use crate::kernel::{Needle, Survivor};

/// Buckets whose loads from memory overlap.
const WINDOW: usize = 4;
/// Buckets whose TLB misses overlap, which they only do if their prefetches stand side by side.
const STRIDE: usize = 8;
/// Needles that are sifted at once, which bounds the list of survivors.
const NEEDLES: usize = 256;
/// What the planner allows for each hit, which a scan would have to collect too.
const HIT_COST: f64 = 30.0;

/// A bucket, and what to look for in it. The needle's label is its seeker's position.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub table: u32,
    pub prefix: u32,
    pub needle: Needle,
}

/// A seeker's key in one table, and its radius. A large batch's seekers do not fit the CPU's cache,
/// but these do, and they reject most survivors.
type Bound = (u64, u32);

/// A survivor whose item is on its way from memory.
struct Waiting<'a> {
    words: &'a [u64],
    table: u32,
    prefix: u32,
    survivor: Survivor,
}

pub(super) struct Prober<'a> {
    searcher: Searcher<'a>,
    goal: &'a Goal<'a>,
    survivors: Vec<Survivor>,
    waiting: Vec<Waiting<'a>>,
}

impl<'a> Prober<'a> {
    #[inline]
    pub fn new(searcher: Searcher<'a>, goal: &'a Goal<'a>) -> Self {
        Self { searcher, goal, survivors: Vec::new(), waiting: Vec::new() }
    }

    /// Empties a queue of probes that lie all over the tables. Each is prefetched in stages:
    /// its slot, its bucket's pages, the bucket's head, and its cells.
    pub fn run(&mut self, queue: &mut Vec<Probe>, seekers: &mut [Seeker]) -> Result<()> {
        let tables = self.searcher.tables;
        let cached = |probe: &Probe| tables.cached_bucket(probe.table as usize, probe.prefix);
        let fetch_slot = |probe: &Probe| tables.prefetch_slot(probe.table as usize, probe.prefix);
        let fetch_pages = |probe: &Probe| cached(probe).into_iter().for_each(Bucket::prefetch_ends);
        let fetch_head = |probe: &Probe| cached(probe).into_iter().for_each(Bucket::prefetch);
        let fetch_cells = |probe: &Probe| {
            cached(probe)
                .into_iter()
                .for_each(|words| Bucket::new(words).prefetch_cells(&probe.needle));
        };
        // Small buckets go by faster, so more must be under way; and their pages are all they have.
        let usual_size = tables.entries() >> tables.prefix_bits(0);
        let (has_long_heads, has_cells) = (usual_size > 24, usual_size > 400);
        let stride = if has_long_heads { STRIDE } else { 3 * STRIDE };
        let ahead = |position: usize, count: usize| {
            queue[queue.len().min(position)..queue.len().min(position + count)].iter()
        };
        ahead(0, 2 * stride).for_each(fetch_slot);
        ahead(0, stride).for_each(fetch_pages);
        ahead(0, WINDOW).for_each(fetch_head);
        ahead(0, if has_cells { WINDOW } else { 0 }).for_each(fetch_cells);

        let mut next_stride = 0;
        for (position, probe) in queue.iter().enumerate() {
            if position == next_stride {
                next_stride += stride;
                ahead(next_stride + stride, stride).for_each(fetch_slot);
                ahead(next_stride, stride).for_each(fetch_pages);
            }
            if has_long_heads {
                queue.get(position + WINDOW).map(fetch_head);
            }
            if has_cells {
                queue.get(position + WINDOW / 2).map(fetch_cells);
            }
            let (Probe { table, prefix, needle }, label) =
                (*probe, usize::from(probe.needle.label));
            if seekers[label].state == State::Probing {
                let words = tables.bucket(table as usize, prefix)?;
                let compared = self.sift(&words, table, prefix, &[needle], &[], seekers)?;
                self.charge(&mut seekers[label], compared);
            }
        }
        queue.clear();
        self.settle_waiting(&[], seekers)
    }

    /// Sifts one bucket, and returns how many comparisons that took.
    #[inline(always)]
    #[allow(clippy::ptr_arg, reason = "only survivors in cached words can wait")]
    fn sift(
        &mut self,
        words: &Cow<'a, [u64]>,
        table: u32,
        prefix: u32,
        needles: &[Needle],
        bounds: &[Bound],
        seekers: &mut [Seeker],
    ) -> Result<usize> {
        let bucket = Bucket::new(words);
        self.survivors.clear();
        let compared = bucket.sift(self.searcher.planner.kernel, needles, &mut self.survivors);
        if self.waiting.len() >= 64 {
            self.settle_waiting(bounds, seekers)?;
        }
        for &survivor in &self.survivors {
            if let Cow::Borrowed(words) = *words {
                bucket.prefetch_item(survivor.index as usize);
                self.waiting.push(Waiting { words, table, prefix, survivor });
            } else {
                self.settle(&Waiting { words, table, prefix, survivor }, seekers)?;
            }
        }
        Ok(compared)
    }

    /// Empties the lists of needles for the consecutive buckets from `first`.
    pub fn serve(
        &mut self,
        (table, first): (usize, u32),
        wanting: &mut [Vec<Needle>],
        bounds: &[Bound],
        seekers: &mut [Seeker],
    ) -> Result<()> {
        let tables = self.searcher.tables;
        let (bits, last) = (tables.prefix_bits(table), first + (wanting.len() - 1) as u32);
        for (prefix, needles) in
            (first..=last).zip(wanting).filter(|(_, needles)| !needles.is_empty())
        {
            if let Some(ahead) = tables.cached_bucket(table, last.min(prefix + 3)) {
                Bucket::prefetch(ahead);
            }
            let words = tables.bucket(table, prefix)?;
            for needles in needles.chunks(NEEDLES) {
                let each = self.sift(&words, table as u32, prefix, needles, bounds, seekers)?
                    / needles.len();
                // The driver has charged for buckets of the usual size.
                if each as u64 > 4 * (tables.entries() >> bits) + 64 {
                    needles.iter().for_each(|needle| {
                        self.charge(&mut seekers[usize::from(needle.label)], each)
                    });
                }
            }
            needles.clear();
        }
        self.settle_waiting(bounds, seekers)
    }

    #[inline]
    fn charge(&self, seeker: &mut Seeker, compared: usize) {
        let planner = self.searcher.planner;
        seeker.stats.probes += 1;
        seeker.stats.candidates += compared as u64;
        self.spend(seeker, planner.probe_cost + compared as f64 * planner.tag_cost);
    }

    /// Gives up on the tables if skewed data has made them too dear.
    #[inline]
    fn spend(&self, seeker: &mut Seeker, cost: f64) {
        let planner = self.searcher.planner;
        seeker.spent += cost;
        if seeker.spent > planner.scan_cost
            && planner.plan == Plan::Auto
            && seeker.spent > 1.5 * planner.scan_cost + seeker.hits.len() as f64 * HIT_COST
        {
            seeker.state = State::NeedsScan;
        }
    }

    fn settle_waiting(&mut self, bounds: &[Bound], seekers: &mut [Seeker]) -> Result<()> {
        for waiting in &self.waiting {
            let is_within =
                |&(key, radius): &Bound| (self.key_of(waiting) ^ key).count_ones() <= radius;
            if bounds.get(usize::from(waiting.survivor.label)).is_none_or(is_within) {
                self.settle(waiting, seekers)?;
            }
        }
        self.waiting.clear();
        Ok(())
    }

    #[inline]
    fn key_of(&self, Waiting { words, table, prefix, survivor }: &Waiting) -> u64 {
        let bits = self.searcher.tables.prefix_bits(*table as usize);
        Bucket::new(words).key(survivor.index as usize, *prefix, bits)
    }

    /// Reports a survivor if it is within the radius and this table is the one that owns it.
    #[inline]
    fn settle(&self, waiting: &Waiting, seekers: &mut [Seeker]) -> Result<()> {
        let Searcher { tables, planner } = self.searcher;
        let (ring, table, index) =
            (tables.ring(), waiting.table as usize, waiting.survivor.index as usize);
        let (bucket, seeker) =
            (Bucket::new(waiting.words), &mut seekers[usize::from(waiting.survivor.label)]);
        seeker.spent += planner.survivor_cost;

        let key = self.key_of(waiting);
        let key_difference = key ^ ring.key(&seeker.query, table);
        if key_difference.count_ones() > seeker.radius {
            return Ok(());
        }
        if ring.words() > 1 {
            if seeker.state != State::Probing || !ring.may_own(seeker.radius, table, key_difference)
            {
                return Ok(());
            }
            self.spend(seeker, planner.verification_cost);
        }
        let difference = xor(&tables.complete(table, key, &bucket, index)?, &seeker.query);
        let distance = ones(&difference);
        if distance <= seeker.radius && ring.owns(table, &difference, distance) {
            seeker.offer(distance, &bucket.rows(index), self.goal);
        }
        Ok(())
    }
}
