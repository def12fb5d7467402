//! Pairs of entries of which each has so many different fingerprints near the other's.
//!
//! Each entry asks with all its fingerprints. A partner must be in the hits of N of them, so the hits of any
//! N − 1 may stay unlisted. Those are the *crowded* ones, such as a black frame, which would make the work
//! quadratic. The candidates that the others find are then compared with the entry directly.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::reader::Reader;
use super::rounds::{Found, Rounds};
use super::runner::Runner;
use crate::index::filter::Filter;
use crate::index::state::cursor::SegmentCursor;
use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::item::{BodyBuf, Detail};
use crate::kernel::{Near, PanelBuf};
use crate::search::{Link, Position, RawHit, Sieve};
use crate::segment::Buffers;
use crate::store::Access;
use crate::support::progress::{Meter, Observer, Pulse, Stage};
use crate::support::spill::Sorter;
use crate::{Error, Result};

/// An entry with too many crowded fingerprints asks again, for so many times as many hits.
const GROWTH: usize = 8;

/// Takes the pairs that match.
pub trait MatchOutlet {
    /// Whether it needs only enough pairs to connect all that is connected.
    const ONLY_CONNECTS: bool;

    /// Whether the pair would add nothing.
    fn knows(&mut self, a: Position, b: Position) -> Result<bool>;

    fn take(&mut self, link: Link) -> Result<()>;
}

impl Runner<'_> {
    /// Finds the pairs that match in [so many](Self::matched) fingerprints: with the entries of `other`, or
    /// else among its own.
    pub(super) fn find_matched(
        &self,
        other: Option<&Reader>,
        observer: Option<&Observer>,
        outlet: &mut impl MatchOutlet,
    ) -> Result<()> {
        let rows = live_rows_in(self.reader.segments()?);
        let meter = Meter::new(observer, Stage::Pairing, Some(rows));
        let askers = self.side_job(&self.reader, self.filter(), &meter);
        let asked = other.map(|other| self.side_job(other, &Filter::new(), &meter));
        let search = MatchedSearch {
            askers: &askers,
            asked: asked.as_ref().unwrap_or(&askers),
            is_one_side: other.is_none(),
            least: self.matched,
            meter: &meter,
        };
        search.run(outlet)
    }
}

/// A search for the pairs that match in `least` fingerprints.
struct MatchedSearch<'a, 'f> {
    /// Its entries ask, if they meet its conditions.
    askers: &'a Runner<'f>,
    /// It answers them.
    asked: &'a Runner<'f>,
    /// Whether both are the same entries, so that each pair is met twice.
    is_one_side: bool,
    least: usize,
    meter: &'a Meter<'a>,
}

/// Entries that ask at one time.
#[derive(Default)]
struct Window {
    askers: Vec<Asker>,
    /// The different fingerprints of each in turn.
    words: Vec<u64>,
}

struct Asker {
    position: Position,
    /// The number of its fingerprints, with those that repeat.
    rows: usize,
    /// Its different ones, among the window's.
    fingerprints: Range<usize>,
    /// Those whose hits are not listed, by their numbers among its own.
    crowded: Vec<u32>,
}

impl MatchedSearch<'_, '_> {
    /// Finds each pair once, with its least distance.
    fn run(&self, outlet: &mut impl MatchOutlet) -> Result<()> {
        if self.least == 0 {
            return Err(Error::invalid("a pair must match in at least 1 fingerprint"));
        }
        let segments = self.askers.reader.segments()?;
        let sieves = self.askers.sieves()?;
        let mut buffers = Buffers::new(Access::Pass);
        let mut is_wanted = |position: Position| match sieves.get(position.segment()) {
            Some(sieve) => sieve.allows(position.entry(), &mut buffers),
            None => Ok(true),
        };

        let words = self.askers.words();
        let most_words = self.askers.memory_for_results() / 32;
        let mut entries = SegmentCursor::new(segments, Detail::Fingerprints)?;
        let mut window = Window::default();
        let mut pulse = Pulse::new(self.meter);
        while let Some(entry) = entries.next_where(&mut is_wanted)? {
            pulse.add(entry.body.words.len())?;
            window.push(entry.position, entry.body.words, words, self.least);
            if window.words.len() >= most_words {
                self.answer(std::mem::take(&mut window), outlet)?;
            }
        }
        self.answer(window, outlet)?;
        self.meter.complete()
    }

    fn answer(&self, mut window: Window, outlet: &mut impl MatchOutlet) -> Result<()> {
        let hits = self.list_hits(&mut window, outlet)?;
        let mut verifier = Verifier::new(self, &window)?;
        let mut group = Vec::<ListedHit>::new();
        hits.drain(usize::MAX, |&record| {
            let hit = ListedHit::unpack(record);
            if group
                .last()
                .is_some_and(|last| (last.asker, last.position) != (hit.asker, hit.position))
            {
                verifier.judge(&group, outlet)?;
                group.clear();
            }
            // The nearest of a fingerprint's hits on one entry comes first.
            if group.last().is_none_or(|last| last.fingerprint != hit.fingerprint) {
                group.push(hit);
            }
            Ok::<_, Error>(())
        })?;
        verifier.judge(&group, outlet)?;
        self.meter.advance(window.askers.iter().map(|asker| asker.rows).sum())
    }

    /// Lists the hits of all fingerprints but those that it leaves as crowded.
    fn list_hits<O: MatchOutlet>(
        &self,
        window: &mut Window,
        outlet: &mut O,
    ) -> Result<Sorter<u128>> {
        let mut hits =
            Sorter::new(std::env::temp_dir().into(), self.askers.memory_for_results(), 1);
        for asker in &mut window.askers {
            asker.crowded = (0..asker.fingerprints.len() as u32).collect();
        }
        let mut asking = Vec::from_iter(0..window.askers.len());
        let mut limit = self.askers.reader.options().thresholds.crowded_hits;
        while !asking.is_empty() {
            self.ask_with_crowded(window, &asking, limit, &mut hits)?;
            asking.retain(|&number| window.askers[number].crowded.len() >= self.least);
            if O::ONLY_CONNECTS {
                asking = self.connect_equal_crowds(window, asking, outlet)?;
            }
            limit = limit.saturating_mul(GROWTH);
        }
        Ok(hits)
    }

    /// Asks with the crowded fingerprints of some entries. Those with fewer than `limit` hits are so no more.
    fn ask_with_crowded(
        &self,
        window: &mut Window,
        asking: &[usize],
        limit: usize,
        hits: &mut Sorter<u128>,
    ) -> Result<()> {
        let mut queries = Vec::new();
        let mut owners = Vec::new();
        for &number in asking {
            for fingerprint in std::mem::take(&mut window.askers[number].crowded) {
                queries.extend_from_slice(window.fingerprint(
                    number,
                    fingerprint,
                    self.askers.words(),
                ));
                owners.push((number as u32, fingerprint));
            }
        }

        Rounds::run::<Error>(self.asked, queries, limit, &mut |query, found| {
            let (number, fingerprint) = owners[query];
            let asker = &mut window.askers[number as usize];
            if matches!(found, Found::Listed(listed) if listed.len() >= limit) {
                asker.crowded.push(fingerprint);
                return Ok(());
            }
            found.for_each(&mut |RawHit { distance, position }| {
                if self.is_one_side && position == asker.position {
                    return Ok(());
                }
                hits.push(ListedHit { asker: number, position, fingerprint, distance }.pack())
            })
        })?;
        Ok(())
    }

    /// Entries whose crowded fingerprints are the same match each other, and whatever those alone would find
    /// for one of them. So only the first asks on, and this returns those.
    fn connect_equal_crowds(
        &self,
        window: &Window,
        asking: Vec<usize>,
        outlet: &mut impl MatchOutlet,
    ) -> Result<Vec<usize>> {
        let mut first_with = HashMap::new();
        let mut firsts = Vec::new();
        for number in asking {
            let Asker { position, crowded, .. } = &window.askers[number];
            let words_of =
                |&fingerprint| window.fingerprint(number, fingerprint, self.askers.words());
            let crowd = Vec::from_iter(crowded.iter().flat_map(words_of).copied());
            let first = *first_with.entry(crowd).or_insert(*position);
            if first == *position {
                firsts.push(number);
            } else {
                outlet.take(Link { a: first, b: *position, distance: 0 })?;
            }
        }
        Ok(firsts)
    }
}

impl Window {
    /// Adds an entry whose fingerprints have so many `words` each, unless fewer than `least` are different.
    fn push(&mut self, position: Position, fingerprints: &[u64], words: usize, least: usize) {
        let mut different = Vec::from_iter(fingerprints.chunks_exact(words));
        let rows = different.len();
        different.sort_unstable();
        different.dedup();
        if different.len() >= least {
            let first = self.words.len() / words;
            let fingerprints = first..first + different.len();
            self.askers.push(Asker { position, rows, fingerprints, crowded: Vec::new() });
            self.words.extend(different.into_iter().flatten());
        }
    }

    fn fingerprint(&self, asker: usize, number: u32, words: usize) -> &[u64] {
        let index = self.askers[asker].fingerprints.start + number as usize;
        &self.words[index * words..][..words]
    }
}

/// One hit of one fingerprint of an asker.
///
/// ```text
/// record: asker: 32 bits | position: 56 | fingerprint: 24 | distance: 16
/// ```
#[derive(Clone, Copy)]
struct ListedHit {
    asker: u32,
    position: Position,
    fingerprint: u32,
    distance: u32,
}

impl ListedHit {
    fn pack(self) -> u128 {
        u128::from(self.asker) << 96
            | u128::from(self.position.to_bits()) << 40
            | u128::from(self.fingerprint) << 16
            | u128::from(self.distance)
    }

    fn unpack(record: u128) -> Self {
        Self {
            asker: (record >> 96) as u32,
            position: Position::from_bits((record >> 40) as u64 & ((1 << 56) - 1)),
            fingerprint: (record >> 16) as u32 & ((1 << 24) - 1),
            distance: u32::from(record as u16),
        }
    }
}

/// Compares askers with their candidates.
struct Verifier<'a, 'f> {
    search: &'a MatchedSearch<'a, 'f>,
    window: &'a Window,
    segments: &'a [LiveSegment],
    buffers: Buffers,
    pulse: Pulse<'a>,
    candidate: BodyBuf,
    /// The same fingerprints, as the kernels take them.
    panel: PanelBuf,
    near: Vec<Near>,
}

impl<'a, 'f> Verifier<'a, 'f> {
    fn new(search: &'a MatchedSearch<'a, 'f>, window: &'a Window) -> Result<Self> {
        Ok(Self {
            search,
            window,
            segments: search.asked.reader.segments()?,
            buffers: Buffers::default(),
            pulse: Pulse::new(search.meter),
            candidate: BodyBuf::default(),
            panel: PanelBuf::new(search.asked.words()),
            near: Vec::new(),
        })
    }

    /// Passes the pair on if it matches. The `hits` are all of one asker on one entry, one for each fingerprint.
    fn judge(&mut self, hits: &[ListedHit], outlet: &mut impl MatchOutlet) -> Result<()> {
        let Some(&ListedHit { asker, position: b, .. }) = hits.first() else { return Ok(()) };
        let Asker { position: a, rows, ref crowded, .. } = self.window.askers[asker as usize];
        self.pulse.add(hits.len())?;
        if hits.len() + crowded.len() < self.search.least || outlet.knows(a, b)? {
            return Ok(());
        }

        // The candidate is read whole, so the larger of the two judges.
        let segment = &self.segments[b.segment()].segment;
        let candidate_rows =
            segment.owners.rows(b.entry()..b.entry() + 1, &mut self.buffers)?.len();
        let is_others_turn = self.search.is_one_side && (rows, a) < (candidate_rows, b);
        if is_others_turn || candidate_rows < self.search.least {
            return Ok(());
        }
        segment.read(b.entry(), Detail::Fingerprints, &mut self.candidate, &mut self.buffers)?;

        match self.compare(hits, crowded)? {
            Some(distance) if self.search.is_one_side => {
                outlet.take(Link { a: a.min(b), b: a.max(b), distance })
            }
            Some(distance) => outlet.take(Link { a, b, distance }),
            None => Ok(()),
        }
    }

    /// The least distance between the asker and the candidate, if they match.
    fn compare(&mut self, hits: &[ListedHit], crowded: &[u32]) -> Result<Option<u32>> {
        let MatchedSearch { asked, least, .. } = *self.search;
        let words = asked.words();
        self.panel.clear();
        for fingerprint in self.candidate.words.chunks_exact(words) {
            self.panel.push(fingerprint);
        }

        let mut least_distance = hits.iter().map(|hit| hit.distance).min();
        let mut ours = hits.len();
        let mut theirs = HashSet::new();
        let listed = hits.iter().map(|hit| hit.fingerprint);
        for (count, fingerprint) in crowded.iter().copied().chain(listed).enumerate() {
            let is_crowded = count < crowded.len();
            if !is_crowded && (ours < least || theirs.len() >= least) {
                break;
            }
            let query = self.window.fingerprint(hits[0].asker as usize, fingerprint, words);
            let kernel = asked.reader.strategy.kernel;
            self.near.clear();
            kernel.scan(self.panel.panel(), query, asked.bounded_radius(), &mut self.near);
            self.pulse.add(self.candidate.words.len())?;

            ours += usize::from(is_crowded && !self.near.is_empty());
            for near in &self.near {
                least_distance = least_distance.min(Some(near.distance));
                if theirs.len() < least {
                    theirs.insert(&self.candidate.words[near.index as usize * words..][..words]);
                }
            }
        }
        Ok(least_distance.filter(|_| ours >= least && theirs.len() >= least))
    }
}
