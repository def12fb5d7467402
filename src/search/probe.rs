//! Runs probes: find a bucket, sift its tags, and pass on the few that survive.
//! Each stage starts the loads from memory that the next one needs.

use std::ops::Range;

use super::batch::{Batch, Phase, Searcher};
use super::settle::{Bound, Candidate, Settler};
use super::sift::{sift, slots_near};
use crate::Result;
use crate::kernel::{Pattern, Survivor, prefetch_one};
use crate::store::{Access, Buffer};
use crate::support::progress::Pulse;

/// Buckets whose loads from memory overlap.
const WINDOW: usize = 8;
/// Buckets whose TLB misses overlap, which they only do if their prefetches stand side by side.
const STRIDE: usize = 12;
/// Patterns and tags that are sifted at once, which bounds the list of survivors.
const PATTERNS: usize = 256;
const COMPARISONS: usize = 1 << 18;

/// A bucket or a cell, and what to look for in it. The pattern's label is its search's position.
pub(super) struct Probe {
    table: u32,
    prefix: u32,
    pattern: Pattern,
    /// Its slots in the directory, until that has been read. Then its items.
    span: Range<u32>,
}

pub(super) struct Prober<'a> {
    searcher: Searcher<'a>,
    pub queue: Vec<Probe>,
    survivors: Vec<Survivor>,
    pub settler: Settler<'a>,
    directory: Buffer,
    tags: Buffer,
    pulse: Pulse<'a>,
}

impl<'a> Prober<'a> {
    pub fn new(searcher: Searcher<'a>) -> Self {
        let (survivors, directory, tags) = Default::default();
        let (queue, pulse) = (Vec::with_capacity(32), Pulse::new(searcher.meter));
        Self { searcher, queue, survivors, settler: Settler::new(searcher), directory, tags, pulse }
    }

    #[inline(always)]
    pub fn enqueue(&mut self, table: usize, prefix: u32, pattern: Pattern) {
        let layout = self.searcher.target.segment.tables[table].layout;
        for span in slots_near(layout, prefix, &pattern) {
            self.queue.push(Probe { table: table as u32, prefix, pattern, span });
        }
    }

    /// Empties the queue, whose probes lie all over the tables.
    pub fn run(&mut self, batch: &mut Batch) -> Result<()> {
        let segment = self.searcher.target.segment;
        let table_of = |probe: &Probe| &segment.tables[probe.table as usize];
        // Small buckets go by faster, so more must be under way; and their ends are all they have.
        let is_long = segment.rows() as usize > 24 * segment.tables[0].layout.slots();
        let (count, stride) = (self.queue.len(), if is_long { STRIDE } else { 2 * STRIDE });
        let ahead =
            |position: usize, length: usize| count.min(position)..count.min(position + length);
        let fetch_slot = |probe: &Probe| table_of(probe).prefetch_slot(probe.span.start);
        let fetch_tags = |probe: &Probe| table_of(probe).prefetch_tags(probe.span.clone());

        self.queue[ahead(0, 2 * stride)].iter().for_each(fetch_slot);
        self.find_items(ahead(0, stride))?;
        self.queue[ahead(0, WINDOW)].iter().for_each(fetch_tags);
        let mut next_stride = 0;
        for position in 0..count {
            if position == next_stride {
                next_stride += stride;
                self.queue[ahead(next_stride + stride, stride)].iter().for_each(fetch_slot);
                self.find_items(ahead(next_stride, stride))?;
            }
            if is_long {
                self.queue.get(position + WINDOW).map(fetch_tags);
            }
            let Probe { table, prefix, pattern, ref span } = self.queue[position];
            let (label, mut rest) = (usize::from(pattern.label), span.clone());
            batch.searches[label].stats.probes += 1;
            while batch.searches[label].phase == Phase::Probing {
                let (search, piece) = (&mut batch.searches[label], take_piece(&mut rest, 1));
                let bound = |_| (segment.ring.key(search.query, table as usize), search.radius);
                let compared = self.sift((table as usize, prefix), piece, &[pattern], bound)?;
                self.searcher.charge(search, compared);
                if self.settler.is_full() {
                    self.settler.settle(batch)?;
                }
                if rest.is_empty() {
                    break;
                }
            }
        }
        self.queue.clear();
        self.settler.settle(batch)
    }

    #[inline(always)]
    fn find_items(&mut self, probes: Range<usize>) -> Result<()> {
        let tables = &self.searcher.target.segment.tables;
        for Probe { table, span, .. } in &mut self.queue[probes.clone()] {
            *span = tables[*table as usize].items(span.clone(), &mut self.directory)?;
        }
        for Probe { table, span, .. } in &self.queue[probes] {
            tables[*table as usize].prefetch_tag(span.start);
            tables[*table as usize].prefetch_tag(span.end.max(span.start + 16) - 1);
        }
        Ok(())
    }

    /// Sifts some items of a bucket, and returns how many comparisons that took.
    #[inline(always)]
    fn sift(
        &mut self,
        (number, prefix): (usize, u32),
        items: Range<u32>,
        patterns: &[Pattern],
        bound: impl Fn(usize) -> Bound,
    ) -> Result<usize> {
        let Searcher { target, planner, .. } = self.searcher;
        let table = &target.segment.tables[number];
        let is_pass = self.tags.access == Access::Pass;
        let (layout, tags) = (table.layout, table.tags(items.clone(), &mut self.tags)?);
        self.survivors.clear();
        let compared = sift(planner.kernel, tags, patterns, &mut self.survivors);
        self.pulse.add(compared + Pulse::LOOKUP * (1 + self.survivors.len()))?;
        let ring = &target.segment.ring;
        // A pass has fetched the tails already. Elsewhere they pay where nearly every candidate is too far.
        let (tails, later_tails) = (
            table.tails().filter(|_| is_pass),
            table.tails().filter(|_| !is_pass && self.searcher.goal.is_limited()),
        );
        for &Survivor { label, index } in &self.survivors {
            let ((own, radius), tag) = (bound(label.into()), tags[index as usize]);
            let difference = layout.known_key(prefix ^ layout.prefix(own), tag ^ layout.tag(own));
            let item = items.start + index;
            let is_near = |tails: &[u16]| {
                let rest = u64::from(tails[item as usize]) << 48 ^ own << (layout.prefix_bits + 32);
                difference.count_ones() + rest.count_ones() <= radius
            };
            if tails.is_none_or(is_near) && planner.may_own(ring, radius, number, difference) {
                match later_tails {
                    Some(tails) => prefetch_one(&tails[item as usize]),
                    None => table.prefetch_rows(item),
                }
                let slack = radius.saturating_sub(difference.count_ones()) as u16;
                let tail =
                    later_tails.map(|_| ((own << (layout.prefix_bits + 32) >> 48) as u16, slack));
                self.settler.waiting.push(Candidate { table: number as u16, label, item, tail });
            }
        }
        Ok(compared)
    }

    /// Empties the lists of patterns for the consecutive buckets from `first`.
    pub fn serve(
        &mut self,
        (number, first): (usize, u32),
        wanting: &mut [Vec<Pattern>],
        bounds: &[Bound],
        batch: &mut Batch,
    ) -> Result<()> {
        let segment = self.searcher.target.segment;
        let table = &segment.tables[number];
        (self.tags.access, self.directory.access) = (Access::Pass, Access::Pass);
        for (prefix, patterns) in (first..).zip(wanting).filter(|(_, own)| !own.is_empty()) {
            let items = table.items(table.layout.bucket(prefix), &mut self.directory)?;
            let ahead = items.end + 2 * items.len() as u32..items.end + 3 * items.len() as u32;
            let tails = table.tails().and_then(|own| own.get(ahead.start as usize..));
            tails.unwrap_or_default().iter().step_by(32).take(6).for_each(|own| prefetch_one(own));
            table.prefetch_tags(ahead);
            // The driver has charged for buckets of the usual size.
            let is_crowded =
                items.len() as u32 > 4 * (segment.rows() >> table.layout.prefix_bits) + 64;
            if is_crowded {
                patterns
                    .retain(|own| batch.searches[usize::from(own.label)].phase == Phase::Probing);
            }
            for patterns in patterns.chunks(PATTERNS) {
                let mut rest = items.clone();
                while !rest.is_empty() {
                    let piece = take_piece(&mut rest, patterns.len());
                    let compared =
                        self.sift((number, prefix), piece, patterns, |label| bounds[label])?;
                    self.settler.defer(bounds, batch)?;
                    for pattern in patterns.iter().filter(|_| is_crowded) {
                        let search = &mut batch.searches[usize::from(pattern.label)];
                        self.searcher.charge(search, compared / patterns.len());
                    }
                }
            }
            patterns.clear();
        }
        (self.tags.access, self.directory.access) = (Access::Random, Access::Random);
        Ok(())
    }
}

/// As many of the first items as so many patterns may be sifted against at once.
#[inline(always)]
fn take_piece(items: &mut Range<u32>, patterns: usize) -> Range<u32> {
    let end = match items.len() * patterns <= COMPARISONS {
        true => items.end,
        false => items.start + (COMPARISONS / patterns) as u32,
    };
    std::mem::replace(&mut items.start, end)..end
}
