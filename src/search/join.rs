//! All pairs within a radius, by one ordered pass over each table.

use std::ops::Range;

use super::all_pairs::{Distinct, compare_all, compare_parts};
use super::dense::spanning_links;
use super::links::{Join, Outbox, Side};
use super::sift::sift;
use crate::Result;
use crate::fingerprint::ring::masks;
use crate::fingerprint::width::differ;
use crate::kernel::{Pattern, Survivor};
use crate::segment::{Buffers, ItemRows, Table};
use crate::store::{Access, Buffer};
use crate::work::parallel;
use crate::work::progress::Pulse;

/// Items sifted against a bucket at once, and the comparisons that bound the list of survivors.
const PATTERNS: usize = 256;
const COMPARISONS: usize = 1 << 20;
/// With more survivors than this for each item, a large bucket is a crowd.
const CROWDED: usize = 8;
/// Neighbouring buckets whose loads from memory overlap.
const WINDOW: usize = 6;
/// The left rows in one unit of work, if they are spread evenly.
const UNIT_ROWS: u32 = 1 << 13;
/// What a worker may spend however many there are.
const LEAST_BYTES: usize = 8 << 20;

/// A bucket, or a piece of one that is too large to take at once.
#[derive(Clone, Copy)]
struct Piece<'a> {
    prefix: u32,
    first: u32,
    tags: &'a [u32],
}

impl Join<'_> {
    pub fn run(&self) -> Result<()> {
        if !self.planner.reaches(self.all.radius) {
            return compare_all(self);
        }
        let (left, mut units) = (self.left().target.segment, Vec::new());
        for (number, table) in left.tables.iter().enumerate() {
            let prefixes = 1 << table.layout.prefix_bits;
            let step = prefixes / (left.rows() / UNIT_ROWS).next_power_of_two().min(prefixes);
            if self.planner.budgets(self.all.radius, number).prefix > 0 {
                let firsts = (0..prefixes).step_by(step as usize);
                units.extend(firsts.map(|first| (number, first..first + step)));
            }
        }
        let count = self.counter(units.len() as u64);
        let pass = |unit: usize| {
            let (number, prefixes) = units[unit].clone();
            let sides = [self.left(), &self.right].map(|side| Reader::new(side, number));
            let (outbox, pulse) = (Outbox::new(self), Pulse::new(self.all.meter));
            let (patterns, survivors) = Default::default();
            Pass { join: self, number, sides, outbox, pulse, patterns, survivors }.run(prefixes)?;
            count(1)
        };
        parallel::map(self.all.threads, units.len(), pass).map(drop)
    }
}

/// Reads the items of one side's table.
struct Reader<'a> {
    side: &'a Side<'a>,
    table: &'a Table,
    buffers: Buffers,
    /// The item that was loaded last, and its fingerprint.
    loaded: Option<(u32, ItemRows)>,
    fingerprint: Vec<u64>,
}

impl<'a> Reader<'a> {
    fn new(side: &'a Side<'a>, table: usize) -> Self {
        let segment = side.target.segment;
        let (table, fingerprint) = (&segment.tables[table], vec![0; segment.column.words]);
        Self { side, table, buffers: Buffers::default(), loaded: None, fingerprint }
    }

    #[inline(always)]
    fn load(&mut self, item: u32) -> Result<ItemRows> {
        if let Some((_, rows)) = self.loaded.filter(|loaded| loaded.0 == item) {
            return Ok(rows);
        }
        let rows = self.table.rows(item, &mut self.buffers)?;
        let column = &self.side.target.segment.column;
        column.read(rows.first(), &mut self.fingerprint, &mut self.buffers)?;
        self.loaded = Some((item, rows));
        Ok(rows)
    }

    /// The position of the next entry that counts among the `rest` of an item's rows.
    fn next(&mut self, rest: &mut (ItemRows, Option<u32>)) -> Result<Option<u64>> {
        let entry = self.side.target.next_entry(self.table, rest, &mut self.buffers)?;
        entry.map(|entry| self.side.name(entry, &mut self.buffers)).transpose()
    }

    /// Appends a fingerprint and a position for each of the first entries of each item.
    fn read(
        &mut self,
        piece: &Piece,
        most: usize,
        out: &mut Gathered,
        pulse: &mut Pulse,
    ) -> Result<()> {
        for item in piece.first..piece.first + piece.tags.len() as u32 {
            let rest = &mut (self.load(item)?, None);
            for _ in 0..most {
                let Some(position) = self.next(rest)? else { break };
                out.0.extend(&self.fingerprint);
                out.1.push(position);
            }
            pulse.add(Pulse::LOOKUP)?;
        }
        Ok(())
    }
}

/// Fingerprints, one after another, and their positions.
type Gathered = (Vec<u64>, Vec<u64>);

/// One worker's way through a part of one table.
struct Pass<'a> {
    join: &'a Join<'a>,
    number: usize,
    sides: [Reader<'a>; 2],
    outbox: Outbox<'a>,
    pulse: Pulse<'a>,
    patterns: Vec<Pattern>,
    survivors: Vec<Survivor>,
}

impl Pass<'_> {
    /// Joins each left bucket in `prefixes` with the right ones that the table's budget reaches.
    fn run(mut self, prefixes: Range<u32>) -> Result<()> {
        let (join, left, right) = (self.join, self.sides[0].table, self.sides[1].table);
        let (budget, is_one) =
            (join.planner.budgets(join.all.radius, self.number).prefix, join.left.is_none());
        let flips =
            Vec::from_iter((0..budget).flat_map(|errors| masks(left.layout.prefix_bits, errors)));
        // Connecting two crowded pieces takes the most memory.
        let item_bytes = 2 * (64 + 24 * self.sides[0].fingerprint.len());
        let most = ((join.all.memory / 2 / join.all.threads).max(LEAST_BYTES) / item_bytes)
            .min(1 << 24) as u32;
        let pieces = |Range { start, end }| {
            (start..end).step_by(most as usize).map(move |at: u32| at..u32::min(end, at + most))
        };
        let [left_directory, left_tags, directory, tags] = &mut [Access::Pass; 4].map(Buffer::new);
        let mut partners = Vec::new();
        for prefix in prefixes {
            for items in pieces(left.items(left.layout.bucket(prefix), left_directory)?) {
                let own_tags = left.tags(items.clone(), left_tags)?;
                let own = Piece { prefix, first: items.start, tags: own_tags };
                // Equal fingerprints belong to table 0.
                if is_one && self.number == 0 && left.has_lists() {
                    items.clone().try_for_each(|item| self.link_among(item))?;
                }
                partners.clear();
                for partner in
                    flips.iter().map(|flip| prefix ^ flip).filter(|&own| !is_one || own >= prefix)
                {
                    let mut others = right.items(right.layout.bucket(partner), directory)?;
                    if is_one && partner == prefix {
                        self.join_pieces(own, own, true)?;
                        others.start = items.end;
                    }
                    partners.extend(pieces(others).map(|piece| (partner, piece)));
                }
                for (position, (prefix, items)) in partners.iter().cloned().enumerate() {
                    if let Some((_, ahead)) = partners.get(position + WINDOW) {
                        right.prefetch_tags(ahead.clone());
                    }
                    let other =
                        Piece { prefix, first: items.start, tags: right.tags(items, tags)? };
                    self.join_pieces(own, other, false)?;
                }
                self.pulse.add(flips.len())?;
            }
        }
        self.outbox.flush()
    }

    fn join_pieces(&mut self, left: Piece, right: Piece, is_same: bool) -> Result<()> {
        let (planner, radius) = (self.join.planner, self.join.all.radius);
        let (ring, layout) = (&self.join.right.target.segment.ring, self.sides[1].table.layout);
        let (budgets, flip) = (planner.budgets(radius, self.number), left.prefix ^ right.prefix);
        let (items, mut survived) = (left.tags.len() + right.tags.len(), 0);
        let at_once =
            if items <= COMPARISONS / PATTERNS { PATTERNS } else { (COMPARISONS / items).max(1) };
        for (part, tags) in left.tags.chunks(at_once).enumerate() {
            self.survivors.clear();
            self.patterns.clear();
            let pattern = |(label, &tag)| budgets.pattern(tag, flip.count_ones(), label);
            self.patterns.extend(tags.iter().enumerate().map(pattern));
            let compared = sift(planner.kernel, right.tags, &self.patterns, &mut self.survivors);
            self.pulse.add(compared + Pulse::LOOKUP)?;
            survived += self.survivors.len();
            if survived > (items / 8).max(CROWDED * (part * at_once + tags.len()))
                && self.may_be_crowd(items)
            {
                let pieces = &[left, right][..2 - usize::from(is_same)];
                return if self.join.all.connect_only {
                    self.connect_crowd(pieces)
                } else {
                    self.pair_crowd(pieces)
                };
            }
            for position in 0..self.survivors.len() {
                let Survivor { label, index } = self.survivors[position];
                let (a, b) = (part * at_once + usize::from(label), index as usize);
                let difference = layout.known_key(flip, left.tags[a] ^ right.tags[b]);
                if (!is_same || a < b) && planner.may_own(ring, radius, self.number, difference) {
                    self.settle(left.first + a as u32, right.first + index)?;
                }
            }
        }
        Ok(())
    }

    fn may_be_crowd(&self, items: usize) -> bool {
        let usual = self.join.right.target.segment.rows() >> self.sides[1].table.layout.prefix_bits;
        (self.join.all.connect_only || self.join.is_multi()) && items > 8 * usual as usize + 128
    }

    /// [`Self::connect_crowd`] for every pair. A crowd in a multi index is mostly one entry's own.
    #[cold]
    fn pair_crowd(&mut self, pieces: &[Piece]) -> Result<()> {
        let mut crowds = Vec::new();
        for (piece, reader) in pieces.iter().zip(&mut self.sides) {
            let mut all = Gathered::default();
            reader.read(piece, usize::MAX, &mut all, &mut self.pulse)?;
            crowds.push(Distinct::new(&all.0, all.1, reader.fingerprint.len(), Some(&[])));
        }
        compare_parts(self.join, 1, (&crowds[0], crowds.get(1)), &|_| Ok(()))
    }

    /// Connects all items of a left piece and maybe a right one, whichever table owns their pairs.
    #[cold]
    fn connect_crowd(&mut self, pieces: &[Piece]) -> Result<()> {
        let (words, radius) = (self.sides[0].fingerprint.len(), self.join.all.radius);
        let mut all = Gathered::default();
        for (piece, reader) in pieces.iter().zip(&mut self.sides) {
            reader.read(piece, 1, &mut all, &mut self.pulse)?;
        }
        let (fingerprints, positions) = all;
        let mut entries = Vec::from_iter(fingerprints.chunks(words).zip(positions));
        entries.sort_unstable();
        let positions = Vec::from_iter(entries.iter().map(|entry| entry.1));
        let fingerprints = Vec::from_iter(entries.into_iter().flat_map(|entry| entry.0).copied());
        let links = spanning_links(&fingerprints, words, radius, &mut self.pulse)?;
        links.iter().try_for_each(|&(a, b)| self.outbox.link(positions[a], positions[b], radius))
    }

    /// Reports two items if they are within the radius and this table is the one that owns them.
    fn settle(&mut self, a: u32, b: u32) -> Result<()> {
        let (join, [left, right]) = (self.join, &mut self.sides);
        self.pulse.add(Pulse::LOOKUP)?;
        let (mut own_rows, other_rows) = ((left.load(a)?, None), (right.load(b)?, None));
        let distance = differ(&mut right.fingerprint, &left.fingerprint);
        right.loaded = None;
        let ring = &join.right.target.segment.ring;
        if distance > join.all.radius || !ring.owns(self.number, &right.fingerprint, distance) {
            return Ok(());
        }
        for _ in 0..self.outbox.most() {
            let (Some(a), mut rows) = (left.next(&mut own_rows)?, other_rows) else { break };
            for _ in 0..self.outbox.most() {
                let Some(b) = right.next(&mut rows)? else { break };
                self.outbox.link(a, b, distance)?;
            }
        }
        Ok(())
    }

    /// Links the rows of one item with each other.
    fn link_among(&mut self, item: u32) -> Result<()> {
        let [left, right] = &mut self.sides;
        let mut rows = (left.table.rows(item, &mut left.buffers)?, None);
        for _ in 0..if rows.0.is_list() { self.outbox.most() } else { 0 } {
            let (Some(a), mut later) = (left.next(&mut rows)?, rows) else { break };
            while let Some(b) = right.next(&mut later)? {
                self.outbox.link(a, b, 0)?;
            }
        }
        Ok(())
    }
}
