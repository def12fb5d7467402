//! Links, which are pairs of positions: within one commit, or between two.

use std::sync::{Mutex, PoisonError};

use super::matched::MatchOutlet;
use super::reader::Reader;
use super::rounds::Rounds;
use super::runner::Runner;
use crate::index::filter::Filter;
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::search::{Deliver, JoinOptions, JoinSource, Link, Position, RawHit, find_pairs};
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Observer, Stage};
use crate::support::spill::Sorter;
use crate::{Error, Plan, Result};

/// So many links are passed on at once.
const LINKS_AT_ONCE: usize = 4096;
/// An index that is so many times smaller than the other asks it as a batch of queries, which the stored
/// tables may answer without reading all of it.
const MUCH_SMALLER: u64 = 16;

/// A search for the links within a query's radius.
pub struct LinkSearch<'a> {
    /// Its entries are each link's `a`, and only they must meet its conditions.
    pub left: &'a Runner<'static>,
    /// Its entries are each link's `b`. Without it, `left` is paired with itself.
    pub right: Option<&'a Reader>,
    pub observer: &'a Observer<'a>,
}

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

impl LinkSearch<'_> {
    /// Delivers one link for each pair of entries, with its least distance.
    pub fn run(&self, deliver: Deliver) -> Result<()> {
        if self.left.matched != 1 {
            let mut batcher = LinkBatcher::new(deliver);
            self.left.find_matched(self.right, Some(self.observer), &mut batcher)?;
            return batcher.finish();
        }
        let left = self.left.reader.segments()?;
        let right = self.right.unwrap_or(&self.left.reader).segments()?;
        if left.iter().chain(right).any(|live| live.segment.is_multi()) {
            self.link_entries(deliver)
        } else {
            self.link_rows(&self.left.join_options(), deliver)
        }
    }

    /// Entries with several rows may be linked several times, so this sorts all links first.
    fn link_entries(&self, deliver: Deliver) -> Result<()> {
        let memory = self.left.memory_for_results();
        let sorter = Mutex::new(Sorter::new(std::env::temp_dir().into(), memory, 1));
        self.link_rows(&self.left.join_options().without_memory(memory), &|links| {
            let mut sorter = lock(&sorter);
            links.iter().try_for_each(|link| sorter.push(pack(link)))
        })?;

        let sorter = sorter.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut batcher = LinkBatcher::new(deliver);
        let mut latest = None::<Link>;
        sorter.drain(usize::MAX, |&record| {
            let link = unpack(record);
            let is_repeat = latest.is_some_and(|latest| latest.a == link.a && latest.b == link.b);
            latest = Some(link);
            if is_repeat { Ok(()) } else { batcher.push(link) }
        })?;
        batcher.finish()
    }

    /// Delivers a link for each pair of rows.
    fn link_rows(&self, options: &JoinOptions, deliver: Deliver) -> Result<()> {
        let words = self.left.words();
        let radius = self.left.bounded_radius();
        let filtered = self.left.filtered()?;
        let left_targets = Vec::from_iter(filtered.targets());
        let left_rows = JoinSource::segments(&left_targets, words);
        let Some(right) = self.right else {
            let meter = self.meter(&left_rows);
            return find_pairs(None, left_rows, radius, options, &meter, deliver);
        };

        let right_segments = right.segments()?;
        let right_targets = right_segments.iter().zip(0..);
        let right_targets = Vec::from_iter(right_targets.map(|(live, number)| live.target(number)));
        let right_rows = JoinSource::segments(&right_targets, words);

        match self.much_smaller_side(filtered.allowed(), right_segments) {
            Some(Side::Left) => self.ask(Side::Left, left_rows, right, deliver),
            Some(Side::Right) => self.ask(Side::Right, right_rows, &self.left.reader, deliver),
            None => {
                let meter = self.meter(&left_rows);
                find_pairs(Some(left_rows), right_rows, radius, options, &meter, deliver)
            }
        }
    }

    /// The side that should ask the other, if that is better than a join.
    fn much_smaller_side(&self, left_count: u64, right: &[LiveSegment]) -> Option<Side> {
        let right_count = live_rows_in(right);
        if !matches!(self.left.reader.strategy.plan, Plan::Auto | Plan::Tables) {
            None
        } else if left_count * MUCH_SMALLER <= right_count {
            Some(Side::Left)
        } else if right_count * MUCH_SMALLER <= left_count {
            Some(Side::Right)
        } else {
            None
        }
    }

    /// Links each of the `rows` of one `side` to its hits in the other, which is `asked`.
    fn ask(&self, side: Side, rows: JoinSource, asked: &Reader, deliver: Deliver) -> Result<()> {
        let meter = self.meter(&rows);
        let filter = match side {
            Side::Left => &Filter::new(),
            Side::Right => self.left.filter(),
        };
        let runner = self.left.side_job(asked, filter, &meter);

        let most_words = self.left.memory_for_results() / 16;
        let mut askers = AskingRows::default();
        rows.for_each_batch(|records| {
            askers.extend(records, runner.words());
            if askers.queries.len() < most_words {
                return meter.advance(0);
            }
            std::mem::take(&mut askers).answer(side, &runner, &meter, deliver)
        })?;
        askers.answer(side, &runner, &meter, deliver)?;
        meter.complete()
    }

    fn meter(&self, rows: &JoinSource) -> Meter<'_> {
        Meter::new(Some(self.observer), Stage::Pairing, Some(rows.rows()))
    }
}

/// Rows of the smaller side that wait to ask the other.
#[derive(Default)]
struct AskingRows {
    queries: Vec<u64>,
    positions: Vec<Position>,
}

impl AskingRows {
    /// Each of the `records` is a position and a fingerprint of so many `words`.
    fn extend(&mut self, records: &[u64], words: usize) {
        for record in records.chunks_exact(1 + words) {
            self.positions.push(Position::from_bits(record[0]));
            self.queries.extend_from_slice(&record[1..]);
        }
    }

    fn answer(self, side: Side, runner: &Runner, meter: &Meter, deliver: Deliver) -> Result<()> {
        let mut batcher = LinkBatcher::new(deliver);
        Rounds::run::<Error>(runner, self.queries, usize::MAX, &mut |number, found| {
            let asker = self.positions[number];
            found.for_each(&mut |RawHit { distance, position }| {
                batcher.push(match side {
                    Side::Left => Link { a: asker, b: position, distance },
                    Side::Right => Link { a: position, b: asker, distance },
                })
            })
        })?;
        batcher.finish()?;
        meter.advance(self.positions.len())
    }
}

/// Takes links one at a time, and delivers them many at once.
struct LinkBatcher<'a> {
    links: Vec<Link>,
    deliver: Deliver<'a>,
}

impl<'a> LinkBatcher<'a> {
    fn new(deliver: Deliver<'a>) -> Self {
        Self { links: Vec::new(), deliver }
    }

    fn push(&mut self, link: Link) -> Result<()> {
        self.links.push(link);
        if self.links.len() == LINKS_AT_ONCE {
            (self.deliver)(&self.links)?;
            self.links.clear();
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        (self.deliver)(&self.links)
    }
}

impl MatchOutlet for LinkBatcher<'_> {
    const ONLY_CONNECTS: bool = false;

    fn knows(&mut self, _: Position, _: Position) -> Result<bool> {
        Ok(false)
    }

    fn take(&mut self, link: Link) -> Result<()> {
        self.push(link)
    }
}

const POSITION_BITS: u32 = 56;
const DISTANCE_BITS: u32 = 16;

/// A link as a number that orders by `a`, then by `b`, then by the distance.
fn pack(link: &Link) -> u128 {
    let ends = u128::from(link.a.to_bits()) << POSITION_BITS | u128::from(link.b.to_bits());
    ends << DISTANCE_BITS | u128::from(link.distance)
}

fn unpack(record: u128) -> Link {
    let ends = record >> DISTANCE_BITS;
    Link {
        a: Position::from_bits((ends >> POSITION_BITS) as u64),
        b: Position::from_bits(ends as u64 & ((1 << POSITION_BITS) - 1)),
        distance: record as u32 & ((1 << DISTANCE_BITS) - 1),
    }
}
