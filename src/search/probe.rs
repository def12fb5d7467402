//! Runs probes: find a bucket, sift its tags, and pass on the few that survive.
//! Each stage starts the loads from memory that the next one needs.

use std::ops::Range;

use super::batch::{Phase, SearchBatch, Searcher};
use super::settle::{Candidate, KeyBound, Settler, TailBound};
use super::sift::{sift, slots_near};
use super::stop::Stop;
use crate::Result;
use crate::kernel::{Pattern, Survivor, prefetch_one};
use crate::segment::Table;
use crate::store::{Access, Buffer};
use crate::support::progress::Pulse;

/// Buckets whose loads from memory overlap.
const WINDOW: usize = 8;
/// Buckets whose TLB misses overlap, which they only do if their prefetches stand side by side.
const STRIDE: usize = 12;
/// Patterns and tags that are sifted at once, which bounds the list of survivors.
const PATTERNS: usize = 256;
const COMPARISONS: usize = 1 << 18;

/// A bucket or a sub-bucket, and what to look for in it. The pattern's label names its search.
struct Probe {
    table: u32,
    prefix: u32,
    pattern: Pattern,
    /// Its slots in the directory, until that has been read. Then its postings.
    span: Range<u32>,
}

/// Runs the probes of one batch in one segment.
pub(super) struct Prober<'a> {
    searcher: Searcher<'a>,
    queue: Vec<Probe>,
    survivors: Vec<Survivor>,
    settler: Settler<'a>,
    directory: Buffer,
    tags: Buffer,
    pulse: Pulse<'a>,
}

impl<'a> Prober<'a> {
    pub fn new(searcher: Searcher<'a>) -> Self {
        Self {
            searcher,
            queue: Vec::with_capacity(32),
            survivors: Vec::new(),
            settler: Settler::new(searcher),
            directory: Buffer::default(),
            tags: Buffer::default(),
            pulse: Pulse::new(searcher.meter),
        }
    }

    /// How many probes wait for [`Self::run`].
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    #[inline(always)]
    pub fn enqueue(&mut self, table: usize, prefix: u32, pattern: Pattern) {
        let layout = self.searcher.target.segment.tables[table].layout;
        for span in slots_near(layout, prefix, &pattern) {
            self.queue.push(Probe { table: table as u32, prefix, pattern, span });
        }
    }

    /// Empties the queue, whose probes lie all over the tables.
    pub fn run(&mut self, batch: &mut SearchBatch) -> Result<(), Stop> {
        let segment = self.searcher.target.segment;
        // Small buckets go by faster, so more must be under way; and their ends are all they have.
        let has_long_buckets = segment.rows() as usize > 24 * segment.tables[0].layout.slots();
        let stride = if has_long_buckets { STRIDE } else { 2 * STRIDE };

        let count = self.queue.len();
        let ahead = |first: usize, length: usize| count.min(first)..count.min(first + length);
        let table_of = |probe: &Probe| &segment.tables[probe.table as usize];
        let fetch_slot = |probe: &Probe| table_of(probe).prefetch_slot(probe.span.start);
        let fetch_tags = |probe: &Probe| table_of(probe).prefetch_tags(probe.span.clone());

        self.queue[ahead(0, 2 * stride)].iter().for_each(fetch_slot);
        self.find_postings(ahead(0, stride))?;
        self.queue[ahead(0, WINDOW)].iter().for_each(fetch_tags);

        let mut next_stride = 0;
        for index in 0..count {
            if index == next_stride {
                next_stride += stride;
                self.queue[ahead(next_stride + stride, stride)].iter().for_each(fetch_slot);
                self.find_postings(ahead(next_stride, stride))?;
            }
            if has_long_buckets && let Some(later) = self.queue.get(index + WINDOW) {
                fetch_tags(later);
            }
            self.run_one(index, batch)?;
        }
        self.queue.clear();
        self.settler.settle(batch)
    }

    /// Sifts the postings of one queued probe, unless its search gives up on the tables meanwhile.
    #[inline(always)]
    fn run_one(&mut self, index: usize, batch: &mut SearchBatch) -> Result<(), Stop> {
        let ring = &self.searcher.target.segment.ring;
        let Probe { table, prefix, pattern, ref span } = self.queue[index];
        let table = table as usize;
        let label = usize::from(pattern.label);
        let mut rest = span.clone();

        batch.searches[label].stats.probes += 1;
        while batch.searches[label].phase == Phase::Probing {
            let search = &mut batch.searches[label];
            let piece = take_piece(&mut rest, 1);
            let bound = |_| KeyBound::new(search, ring, table);
            let compared = self.sift(table, prefix, piece, &[pattern], bound)?;
            self.searcher.charge(search, compared);
            if self.settler.is_full() {
                self.settler.settle(batch)?;
            }
            if rest.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Turns the slots of some queued probes into their postings, and starts loading the ends of those.
    #[inline(always)]
    fn find_postings(&mut self, probes: Range<usize>) -> Result<()> {
        let tables = &self.searcher.target.segment.tables;
        for Probe { table, span, .. } in &mut self.queue[probes.clone()] {
            *span = tables[*table as usize].postings(span.clone(), &mut self.directory)?;
        }
        for Probe { table, span, .. } in &self.queue[probes] {
            tables[*table as usize].prefetch_tag(span.start);
            tables[*table as usize].prefetch_tag(span.end.max(span.start + 16) - 1);
        }
        Ok(())
    }

    /// Sifts some postings of a bucket of table `number`, and returns how many comparisons that took.
    /// `bound_of` gives the bound of the search with some label.
    #[inline(always)]
    fn sift(
        &mut self,
        number: usize,
        prefix: u32,
        postings: Range<u32>,
        patterns: &[Pattern],
        bound_of: impl Fn(usize) -> KeyBound,
    ) -> Result<usize> {
        let Searcher { target, planner, goal, .. } = self.searcher;
        let table = &target.segment.tables[number];
        let layout = table.layout;
        let is_pass = self.tags.access == Access::Pass;

        let tags = table.tags(postings.clone(), &mut self.tags)?;
        self.survivors.clear();
        let compared = sift(planner.kernel, tags, patterns, &mut self.survivors);
        self.pulse.add(compared + Pulse::LOOKUP * (1 + self.survivors.len()))?;

        // A pass has fetched the tails already. Elsewhere they pay where nearly every candidate is too far.
        let fetched_tails = table.tails().filter(|_| is_pass);
        let later_tails = table.tails().filter(|_| !is_pass && goal.has_k());
        for &Survivor { label, index } in &self.survivors {
            let KeyBound { key, radius } = bound_of(label.into());
            let posting = postings.start + index;
            let tag_difference = tags[index as usize] ^ layout.tag(key);
            let difference = layout.known_key(prefix ^ layout.prefix(key), tag_difference);
            let query_tail = key << (layout.prefix_bits + 32);

            if let Some(tails) = fetched_tails {
                let tail_difference = u64::from(tails[posting as usize]) << 48 ^ query_tail;
                if difference.count_ones() + tail_difference.count_ones() > radius {
                    continue;
                }
            }
            if !planner.may_own(&target.segment.ring, radius, number, difference) {
                continue;
            }
            let tail = if let Some(tails) = later_tails {
                prefetch_one(&tails[posting as usize]);
                let slack = radius.saturating_sub(difference.count_ones()) as u16;
                Some(TailBound { bits: (query_tail >> 48) as u16, slack })
            } else {
                table.prefetch_rows(posting);
                None
            };
            self.settler.push(Candidate { table: number as u16, label, posting, tail });
        }
        Ok(compared)
    }

    /// Takes a pass through consecutive buckets of table `number`, and empties their lists of patterns.
    pub fn sift_buckets_in_order(
        &mut self,
        number: usize,
        first_prefix: u32,
        patterns_by_bucket: &mut [Vec<Pattern>],
        bounds: &[KeyBound],
        batch: &mut SearchBatch,
    ) -> Result<(), Stop> {
        self.set_access(Access::Pass);
        for (prefix, patterns) in (first_prefix..).zip(patterns_by_bucket) {
            if !patterns.is_empty() {
                self.serve_bucket(number, prefix, patterns, bounds, batch)?;
                patterns.clear();
            }
        }
        self.set_access(Access::Random);
        Ok(())
    }

    #[inline(always)]
    fn serve_bucket(
        &mut self,
        number: usize,
        prefix: u32,
        patterns: &mut Vec<Pattern>,
        bounds: &[KeyBound],
        batch: &mut SearchBatch,
    ) -> Result<(), Stop> {
        let segment = self.searcher.target.segment;
        let table = &segment.tables[number];
        let postings = table.postings(table.layout.bucket(prefix), &mut self.directory)?;
        prefetch_beyond(table, &postings);

        // The driver has charged for buckets of the usual size.
        let usual_size = segment.rows() >> table.layout.prefix_bits;
        let is_crowded = postings.len() as u32 > 4 * usual_size + 64;
        if is_crowded {
            patterns.retain(|pattern| {
                batch.searches[usize::from(pattern.label)].phase == Phase::Probing
            });
        }
        for patterns in patterns.chunks(PATTERNS) {
            let mut rest = postings.clone();
            while !rest.is_empty() {
                let piece = take_piece(&mut rest, patterns.len());
                let compared = self.sift(number, prefix, piece, patterns, |label| bounds[label])?;
                self.settler.defer(bounds, batch)?;
                if is_crowded {
                    for pattern in patterns {
                        let search = &mut batch.searches[usize::from(pattern.label)];
                        self.searcher.charge(search, compared / patterns.len());
                    }
                }
            }
        }
        Ok(())
    }

    /// Settles the candidates that [`Self::serve`] has put off.
    pub fn end_pass(&mut self, bounds: &[KeyBound], batch: &mut SearchBatch) -> Result<(), Stop> {
        self.settler.settle_deferred(bounds, batch)
    }

    fn set_access(&mut self, access: Access) {
        self.tags.access = access;
        self.directory.access = access;
    }
}

/// Starts loading what a pass reads about three buckets after the one with these `postings`.
#[inline(always)]
fn prefetch_beyond(table: &Table, postings: &Range<u32>) {
    let size = postings.len() as u32;
    let ahead = postings.end + 2 * size..postings.end + 3 * size;
    if let Some(tails) = table.tails()
        && let Some(tails) = tails.get(ahead.start as usize..)
    {
        tails.iter().step_by(32).take(6).for_each(|tail| prefetch_one(tail));
    }
    table.prefetch_tags(ahead);
}

/// Takes as many of the first `postings` as so many `patterns` may be sifted against at once.
#[inline(always)]
fn take_piece(postings: &mut Range<u32>, patterns: usize) -> Range<u32> {
    let start = postings.start;
    let fits = postings.len() * patterns <= COMPARISONS;
    let end = if fits { postings.end } else { start + (COMPARISONS / patterns) as u32 };
    postings.start = end;
    start..end
}
