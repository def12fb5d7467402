//! Compares the words in each bucket of a cell, and passes on the pairs that the mask owns.

use std::ops::Range;

use super::all_pairs::compare_crowds;
use super::cover::{Family, Mask};
use super::crowd::Crowd;
use super::job::{Join, Outbox, Wanted};
use super::partition::{Buckets, Cells, Key, Stretch};
use crate::Result;
use crate::kernel::{BLOCK, Comparisons, Meeting, Span};
use crate::support::progress::Pulse;

/// A block is compared with so many words in one call of the kernel, which bounds the meetings.
const WORDS_AT_ONCE: u32 = 1 << 13;
/// With more near pairs than this for each word, a bucket is a crowd.
const CROWDED: usize = 4;
/// A bucket is tried for that by one block for each so many words.
const WORDS_FOR_A_TRIAL: usize = 256;
/// Wide pairs whose other words are fetched together.
const FETCHED_TOGETHER: usize = 64;

/// The room for one thread's work.
pub(super) struct CellJoiner<'a> {
    join: &'a Join<'a>,
    sides: [Buckets; 2],
    /// Whether the last cell had a crowd, so that the next is likely to.
    is_wary: bool,
    findings: Findings<'a>,
}

struct Findings<'a> {
    spans: Vec<Span>,
    meetings: Vec<Meeting>,
    /// Wide pairs that are near in the mask's word.
    candidates: Vec<[u64; 2]>,
    outbox: Outbox<'a>,
    pulse: Pulse<'a>,
}

/// One cell in its buckets.
struct Cell<'a> {
    join: &'a Join<'a>,
    mask: &'a Mask<'a>,
    key: Key,
    left: &'a Buckets,
    right: &'a Buckets,
    is_one_side: bool,
    /// The indexes from which the places on the left and on the right count.
    origins: [u64; 2],
}

impl<'a> CellJoiner<'a> {
    pub fn new(join: &'a Join<'a>) -> Self {
        let findings = Findings {
            spans: Vec::new(),
            meetings: Vec::new(),
            candidates: Vec::new(),
            outbox: Outbox::new(join.outlet),
            pulse: Pulse::new(join.meter),
        };
        Self { join, sides: Default::default(), is_wary: false, findings }
    }

    /// Each of one or two `sides` comes with the pieces in which its cells lie.
    pub fn join_cells(
        &mut self,
        family: &Family,
        sides: &[(&Stretch, &[Cells])],
        cells: Range<usize>,
    ) -> Result<()> {
        for number in cells {
            family.masks.iter().try_for_each(|mask| self.join_cell(mask, sides, number))?;
        }
        self.findings.outbox.flush()
    }

    fn join_cell(
        &mut self,
        mask: &Mask,
        sides: &[(&Stretch, &[Cells])],
        number: usize,
    ) -> Result<()> {
        let last = sides.len() - 1;
        let pieces = |side: usize| sides[side].1.iter().map(move |cells| cells.cell(number));
        let [left, right] = [0, last].map(|side| pieces(side).map(<[_]>::len).sum::<usize>());
        if left == 0 || right == 0 {
            return Ok(());
        }
        let key = Key::for_buckets(mask.bits, left.max(right));
        (0..=last).for_each(|side| self.sides[side].fill(key, pieces(side)));
        let cell = Cell {
            join: self.join,
            mask,
            key,
            left: &self.sides[0],
            right: &self.sides[last],
            is_one_side: last == 0,
            origins: [sides[0].0.origin, sides[last].0.origin],
        };
        // Most cells have no crowd, and are spared the search for one.
        let patience = match self.join.wanted {
            Wanted::Every => usize::MAX,
            _ => CROWDED * (left + right) / 2,
        };
        if self.is_wary || !cell.compare(0..key.values(), patience, &mut self.findings)? {
            self.is_wary = cell.compare_warily(&mut self.findings)?;
        }
        cell.verify_candidates(&mut self.findings)?;
        self.findings.pulse.add(64 * (left + right))
    }
}

impl Cell<'_> {
    /// Compares within each of some `buckets`. Gives up and returns `false` after more meetings than its
    /// `patience`.
    fn compare(
        &self,
        buckets: Range<usize>,
        patience: usize,
        findings: &mut Findings,
    ) -> Result<bool> {
        let ranges = [self.left.range(buckets.clone()), self.right.range(buckets)];
        let (words, mut queued, mut met) = (&self.left.words, 0, 0);
        for left in ranges[0].clone().step_by(BLOCK) {
            let last = (left + BLOCK as u32).min(ranges[0].end) - 1;
            let end = self.right.bounds[self.key.of(words[last as usize]) + 1];
            let mut start = match self.is_one_side {
                true => left,
                false => self.right.bounds[self.key.of(words[left as usize])],
            };
            loop {
                let right_end = end.min(start + WORDS_AT_ONCE);
                findings.spans.push(Span { left, right_start: start, right_end });
                queued += right_end - start;
                if queued >= WORDS_AT_ONCE {
                    met += self.settle_spans(&ranges, findings)?;
                    queued = 0;
                    if met > patience {
                        return Ok(false);
                    }
                }
                start = right_end;
                if start == end {
                    break;
                }
            }
        }
        self.settle_spans(&ranges, findings).map(|_| true)
    }

    /// Empties the spans into the meetings, which lie in the two `ranges`.
    fn meet(&self, ranges: &[Range<u32>; 2], findings: &mut Findings) {
        let work = Comparisons {
            left: &self.left.words,
            right: &self.right.words,
            is_one_list: self.is_one_side,
            spans: &findings.spans,
            radius: self.mask.word_radius,
        };
        findings.meetings.clear();
        self.join.options.kernel.compare(&work, &mut findings.meetings);
        findings.meetings.retain(|met| met.left < ranges[0].end && met.right < ranges[1].end);
        findings.spans.clear();
    }

    /// Returns how many pairs met.
    fn settle_spans(&self, ranges: &[Range<u32>; 2], findings: &mut Findings) -> Result<usize> {
        self.meet(ranges, findings);
        let met = findings.meetings.len();
        let meetings = findings.meetings.as_mut_slice();
        let owned = self.join.options.kernel.with_instructions(|| self.keep_owned(meetings));
        let is_wide = self.join.right.words() > 1;
        for position in 0..owned {
            let Meeting { left, right, distance } = findings.meetings[position];
            let left = self.origins[0] + u64::from(self.left.places[left as usize]);
            let right = self.origins[1] + u64::from(self.right.places[right as usize]);
            if !is_wide {
                findings.outbox.push(left, right, distance)?;
                continue;
            }
            self.join.left().prefetch_words(left);
            self.join.right.prefetch_words(right);
            findings.candidates.push([left, right]);
            if findings.candidates.len() == FETCHED_TOGETHER {
                self.verify_candidates(findings)?;
            }
        }
        findings.pulse.add(BLOCK * WORDS_AT_ONCE as usize + 256 * met).map(|()| met)
    }

    /// Moves the meetings that the mask owns to the front, and returns how many those are. Which ones they
    /// are cannot be foreseen, so it takes no branch.
    #[inline(always)]
    fn keep_owned(&self, meetings: &mut [Meeting]) -> usize {
        let (left, right, mut owned) = (&self.left.words, &self.right.words, 0);
        for position in 0..meetings.len() {
            let meeting = meetings[position];
            let errors = left[meeting.left as usize] ^ right[meeting.right as usize];
            meetings[owned] = meeting;
            owned += usize::from(self.mask.owns_in_word(errors));
        }
        owned
    }

    fn verify_candidates(&self, findings: &mut Findings) -> Result<()> {
        if findings.candidates.is_empty() {
            return Ok(());
        }
        let mut readers = [self.join.left().reader(), self.join.right.reader()];
        let [a, b] = &mut [0, 1].map(|_| vec![0; self.join.right.words()]);
        for [left, right] in findings.candidates.drain(..) {
            readers[0].read(left, a)?;
            readers[1].read(right, b)?;
            let errors = a.iter().zip(b.iter()).map(|(a, b)| (a ^ b).count_ones());
            let distance = errors.clone().sum();
            if distance <= self.join.radius && self.mask.is_first_word(errors) {
                findings.outbox.push(left, right, distance)?;
            }
        }
        Ok(())
    }

    /// [`Self::compare`] for all buckets, but each crowd is joined as a whole.
    /// Returns whether there was one.
    fn compare_warily(&self, findings: &mut Findings) -> Result<bool> {
        let mut start = 0;
        for bucket in 0..self.key.values() {
            let ranges =
                [self.left.range(bucket..bucket + 1), self.right.range(bucket..bucket + 1)];
            if self.is_crowd(&ranges, findings) {
                self.compare(start..bucket, usize::MAX, findings)?;
                self.join_crowd(&ranges, findings)?;
                start = bucket + 1;
            }
        }
        self.compare(start..self.key.values(), usize::MAX, findings).map(|_| start > 0)
    }

    /// Judges a bucket by the meetings of its first blocks with its last words.
    fn is_crowd(&self, ranges: &[Range<u32>; 2], findings: &mut Findings) -> bool {
        let [left, right] = ranges;
        let (members, pairs) = (left.len() + right.len(), left.len() * right.len());
        if pairs < 3 * CROWDED * members {
            return false;
        }
        let trials = left.len().div_ceil(WORDS_FOR_A_TRIAL);
        let untried = if self.is_one_side { trials * BLOCK } else { 0 };
        let others = (right.len() - untried).min(WORDS_AT_ONCE as usize);
        let compared = (trials * BLOCK).min(left.len()) * others;
        let enough = (CROWDED * members) as f64 / pairs as f64 * compared as f64;
        let mut met = 0;
        left.clone().step_by(BLOCK).take(trials).any(|left| {
            findings.spans.push(Span {
                left,
                right_start: right.end - others as u32,
                right_end: right.end,
            });
            self.meet(ranges, findings);
            met += findings.meetings.len();
            met as f64 >= enough
        })
    }

    fn join_crowd(&self, ranges: &[Range<u32>; 2], findings: &mut Findings) -> Result<()> {
        let mut gather = |side: usize| {
            let (buckets, folded) =
                [(self.left, self.join.left()), (self.right, self.join.right)][side];
            let places = &buckets.places[ranges[side].start as usize..ranges[side].end as usize];
            let indexes = places.iter().map(|&place| self.origins[side] + u64::from(place));
            findings.pulse.add(Pulse::LOOKUP * places.len())?;
            Crowd::gather(self.join, folded, indexes.collect())
        };
        let left = gather(0)?;
        let right = (!self.is_one_side).then(|| gather(1)).transpose()?;
        compare_crowds(self.join, (&left, right.as_ref()), Some(self.mask), 1, &|_| Ok(()))
    }
}
