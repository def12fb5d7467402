//! The commonest query, without the machinery of a batch: one fingerprint, and a radius so small
//! that it looks in one bucket of each table.
//!
//! Its time goes into waiting for memory. So each step is taken for all probes before the next, and
//! starts the loads that the next one needs.

use std::ops::Range;

use super::batch::{Searcher, Stats};
use super::hits::RawHit;
use super::settle::with_room;
use super::sift::slots_near;
use crate::Result;
use crate::fingerprint::ring::Ring;
use crate::fingerprint::width::differ;
use crate::kernel::{Pattern, Survivor};
use crate::segment::{Buffers, Table};
use crate::store::Buffer;

const MOST_TABLES: usize = 8;
const MOST_PROBES: usize = 40;
/// A larger bucket is a crowd, for which a scan may be better.
const MOST_POSTINGS: usize = 2048;
/// The tags of so many postings lie in two or three cache lines.
const FEW_POSTINGS: usize = 48;

impl Searcher<'_> {
    /// Appends the segment's hits. Returns `false`, having done nothing, if the query is another kind.
    pub fn probe_directly(
        self,
        query: &[u64],
        hits: &mut Vec<RawHit>,
        stats: &mut Stats,
    ) -> Result<bool> {
        let radius = self.goal.radius;
        let tables = self.target.segment.tables.get(..=radius as usize).unwrap_or_default();
        if !(1..=MOST_TABLES).contains(&tables.len()) || !self.planner.reaches(radius) {
            return Ok(false);
        }
        let lookup =
            DirectSearch { searcher: self, ring: &self.target.segment.ring, tables, query, radius };

        let mut probes = [DirectProbe::UNUSED; MOST_PROBES];
        let Some(count) = lookup.aim(&mut probes) else { return Ok(false) };
        let probes = &mut probes[..count];

        let buffer = &mut Buffer::default();
        lookup.find_postings(probes, buffer)?;
        if !lookup.prefetch_unless_crowded(probes) {
            return Ok(false);
        }
        with_room(query.len(), |difference| {
            let mut last_read = LastRead { difference, distance: None };
            lookup.collect_hits(probes, &mut last_read, buffer, hits, stats)?;
            Ok(true)
        })
    }
}

/// One query in one segment.
struct DirectSearch<'a> {
    searcher: Searcher<'a>,
    ring: &'a Ring,
    /// The tables that can own a hit within the radius.
    tables: &'a [Table],
    query: &'a [u64],
    radius: u32,
}

/// A bucket or a sub-bucket, and what to look for in it.
struct DirectProbe {
    table: usize,
    pattern: Pattern,
    /// Its slots in the directory, until that has been read. Then its postings.
    span: Range<u32>,
}

impl DirectProbe {
    const UNUSED: Self = Self {
        table: 0,
        pattern: Pattern { tag: 0, tag_errors: 0, first_byte_errors: 0, label: 0 },
        span: 0..0,
    };
}

/// A posting whose tag has matched.
#[derive(Clone, Copy)]
struct TagMatch {
    table: usize,
    posting: u32,
    /// How its key differs from the query's, as far as the prefix and the tag tell.
    key_difference: u64,
}

/// The fingerprint that was read last. A near one turns up in most tables, and this spares reading
/// it again in each.
struct LastRead<'a> {
    /// The bits in which it differs from the query.
    difference: &'a mut [u64],
    /// `None` until one has been read.
    distance: Option<u32>,
}

impl DirectSearch<'_> {
    /// Fills in the probes and returns how many they are, or `None` if they do not fit.
    ///
    /// The *home* probes come first: for each table, the sub-bucket of the query's key. Their TLB misses
    /// overlap only if their prefetches stand side by side, and then serve the other probes too.
    #[inline(always)]
    fn aim(&self, probes: &mut [DirectProbe; MOST_PROBES]) -> Option<usize> {
        let mut count = self.tables.len();
        for (number, table) in self.tables.iter().enumerate() {
            let key = self.ring.key(self.query, number);
            let budgets = self.searcher.planner.budgets(self.radius, number);
            let pattern = budgets.pattern(table.layout.tag(key), 0, 0);

            let mut spans = slots_near(table.layout, table.layout.prefix(key), &pattern);
            let home = spans.next().unwrap_or_default();
            probes[number] = DirectProbe { table: number, pattern, span: home };
            for span in spans {
                *probes.get_mut(count)? = DirectProbe { table: number, pattern, span };
                count += 1;
            }
        }
        Some(count)
    }

    /// Reads the directories, which turns each probe's slots into its postings.
    #[inline(always)]
    fn find_postings(&self, probes: &mut [DirectProbe], buffer: &mut Buffer) -> Result<()> {
        let tables = self.tables;
        for probe in &*probes {
            tables[probe.table].prefetch_slot(probe.span.start);
        }

        let (homes, others) = probes.split_at_mut(tables.len());
        for (probe, table) in homes.iter_mut().zip(tables) {
            probe.span = table.postings(probe.span.clone(), buffer)?;
        }
        for (probe, table) in homes.iter().zip(tables) {
            table.prefetch_tag(probe.span.start);
        }

        // Tags are spread evenly, so a near one's row can be fetched before it is found. Among many
        // sub-buckets that pays only in the first table, which owns most hits.
        let guessed = if others.is_empty() { tables.len() } else { 1 };
        for (probe, table) in homes.iter().zip(tables).take(guessed) {
            let fraction = u64::from(probe.pattern.tag << table.layout.sub_bucket_bits);
            let offset = (fraction * probe.span.len() as u64) >> 32;
            table.prefetch_posting(probe.span.start + offset as u32);
        }

        for probe in others {
            probe.span = tables[probe.table].postings(probe.span.clone(), buffer)?;
        }
        Ok(())
    }

    /// Starts loading the tags of all probes. Returns `false` if one has too many postings.
    #[inline(always)]
    fn prefetch_unless_crowded(&self, probes: &[DirectProbe]) -> bool {
        for probe in probes {
            let table = &self.tables[probe.table];
            let postings = &probe.span;
            match postings.len() {
                // A loop over two or three cache lines would be mispredicted.
                1..=FEW_POSTINGS if !table.is_cold() => {
                    table.prefetch_tag(postings.start);
                    table.prefetch_tag(postings.start + postings.len() as u32 / 2);
                    table.prefetch_tag(postings.end - 1);
                }
                ..=MOST_POSTINGS => table.prefetch_tags(postings.clone()),
                _ => return false,
            }
        }
        true
    }

    /// Sifts each probe's tags, and appends the hits among those that match.
    #[inline(always)]
    fn collect_hits(
        &self,
        probes: &[DirectProbe],
        last_read: &mut LastRead,
        buffer: &mut Buffer,
        hits: &mut Vec<RawHit>,
        stats: &mut Stats,
    ) -> Result<()> {
        let planner = self.searcher.planner;
        let mut survivors = Vec::with_capacity(8);
        let buffers = &mut Buffers::default();
        for probe in probes {
            let table = &self.tables[probe.table];
            let tags = table.tags(probe.span.clone(), buffer)?;
            survivors.clear();
            planner.kernel.sift(tags, &[probe.pattern], &mut survivors);
            stats.probes += 1;
            stats.candidates += tags.len() as u64;

            for &Survivor { index, .. } in &survivors {
                let tag_difference = tags[index as usize] ^ probe.pattern.tag;
                let found = TagMatch {
                    table: probe.table,
                    posting: probe.span.start + index,
                    key_difference: table.layout.known_key(0, tag_difference),
                };
                if !planner.may_own(self.ring, self.radius, found.table, found.key_difference)
                    || self.is_owned_elsewhere(found, tags, index, last_read)
                {
                    continue;
                }
                let distance = self.read(table, found, last_read, buffers)?;
                if distance <= self.radius
                    && self.ring.owns(found.table, last_read.difference, distance)
                {
                    self.append_entries(table, found.posting, distance, buffers, hits)?;
                }
            }
        }
        Ok(())
    }

    /// Whether `found`, whose tag is `tags[index]`, is the fingerprint that was read last, and another
    /// table owns that.
    ///
    /// Every table has a posting for that fingerprint. If only one has its key, it must be that one.
    #[inline(always)]
    fn is_owned_elsewhere(
        &self,
        found: TagMatch,
        tags: &[u32],
        index: u32,
        last_read: &LastRead,
    ) -> bool {
        let Some(distance) = last_read.distance else { return false };
        let unknown_bits = 32 - self.tables[found.table].layout.prefix_bits;
        let last_key_difference = self.ring.key(last_read.difference, found.table);
        let has_same_key = (last_key_difference ^ found.key_difference) >> unknown_bits == 0;
        let is_twin = |other: u32| tags.get(other as usize) == Some(&tags[index as usize]);

        has_same_key
            && !is_twin(index.wrapping_sub(1))
            && !is_twin(index + 1)
            && !self.ring.owns(found.table, last_read.difference, distance)
    }

    /// Reads a match's whole fingerprint into `last_read`, and returns its distance.
    #[inline(always)]
    fn read(
        &self,
        table: &Table,
        found: TagMatch,
        last_read: &mut LastRead,
        buffers: &mut Buffers,
    ) -> Result<u32> {
        let difference = &mut *last_read.difference;
        let distance = if let Some(tails) = table.tails() {
            // The tail completes the key, and the key is the whole fingerprint.
            let known_bits = table.layout.prefix_bits + 32;
            let query_tail = self.ring.key(self.query, found.table) << known_bits;
            let tail_difference = u64::from(tails[found.posting as usize]) << 48 ^ query_tail;
            let key_difference = found.key_difference | tail_difference >> known_bits;
            difference[0] = self.ring.fingerprint(key_difference, found.table);
            difference[0].count_ones()
        } else {
            let row = table.rows(found.posting, buffers)?.first();
            self.searcher.target.segment.column.read(row, difference, buffers)?;
            differ(difference, self.query)
        };
        last_read.distance = Some(distance);
        Ok(distance)
    }

    /// Appends a hit for each of a posting's entries that counts.
    #[inline(always)]
    fn append_entries(
        &self,
        table: &Table,
        posting: u32,
        distance: u32,
        buffers: &mut Buffers,
        hits: &mut Vec<RawHit>,
    ) -> Result<()> {
        let target = &self.searcher.target;
        let rows = table.rows(posting, buffers)?;
        target.for_each_run(table, rows, usize::MAX, buffers, |entries| {
            hits.extend(entries.iter().map(|&entry| target.hit(entry, distance)));
            Ok(())
        })
    }
}
