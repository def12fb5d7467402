//! Compares the words in each bucket of a pile, and passes on the pairs that the mask owns.

use std::ops::Range;

use super::all_pairs::compare_crowds;
use super::cover::{Family, Mask};
use super::crowd::Crowd;
use super::folded::Folded;
use super::job::{Join, Outbox, Wanted};
use super::partition::{Buckets, Key, PileSet, PiledWord};
use crate::Result;
use crate::kernel::{Comparisons, Meeting, OCTET, Span};
use crate::support::progress::Pulse;

/// A run of [`OCTET`] words is compared with so many words in one call of the kernel, which bounds the meetings.
const WORDS_AT_ONCE: u32 = 1 << 13;
/// With more near pairs than this for each word, a bucket is a crowd.
const CROWDED: usize = 4;
/// A bucket is tried for that by one run for each so many words.
const WORDS_FOR_A_TRIAL: usize = 256;
/// Wide pairs whose other words are fetched together.
const FETCHED_TOGETHER: usize = 64;

/// One side of a join in its piles.
pub(super) struct PiledSide<'a> {
    /// The index from which its words' offsets count.
    pub origin: u64,
    /// Each has a piece of every pile.
    pub sets: &'a [PileSet],
}

impl PiledSide<'_> {
    fn pieces(&self, pile: usize) -> impl Iterator<Item = &[PiledWord]> + Clone {
        self.sets.iter().map(move |set| set.pile(pile))
    }

    fn size_of(&self, pile: usize) -> usize {
        self.pieces(pile).map(<[_]>::len).sum()
    }
}

/// The room for one thread's work.
pub(super) struct PileJoiner<'a> {
    join: &'a Join<'a>,
    /// For the left side, and for the right if that is another.
    buckets: [Buckets; 2],
    /// Whether the last pile had a crowd, so that the next is likely to.
    is_wary: bool,
    findings: Findings<'a>,
}

/// What is on its way from the kernel to the outlet.
struct Findings<'a> {
    spans: Vec<Span>,
    meetings: Vec<Meeting>,
    /// Wide pairs that are near in the mask's word.
    candidates: Vec<WidePair>,
    outbox: Outbox<'a>,
    pulse: Pulse<'a>,
}

/// The indexes of two fingerprints of which only one word has been compared.
struct WidePair {
    left: u64,
    right: u64,
}

/// Where the words of some consecutive buckets lie on each side.
struct BucketRanges {
    left: Range<u32>,
    right: Range<u32>,
}

/// One pile in its buckets.
struct Pile<'a> {
    join: &'a Join<'a>,
    mask: &'a Mask<'a>,
    key: Key,
    left: &'a Buckets,
    right: &'a Buckets,
    is_one_side: bool,
    /// The indexes from which the offsets on each side count.
    left_origin: u64,
    right_origin: u64,
}

impl<'a> PileJoiner<'a> {
    pub fn new(join: &'a Join<'a>) -> Self {
        let findings = Findings {
            spans: Vec::new(),
            meetings: Vec::new(),
            candidates: Vec::new(),
            outbox: Outbox::new(join.outlet),
            pulse: Pulse::new(join.meter),
        };
        Self { join, buckets: Default::default(), is_wary: false, findings }
    }

    /// Joins some `piles` of one side with themselves, or of the first of two `sides` with the second.
    pub fn join_piles(
        &mut self,
        family: &Family,
        sides: &[PiledSide],
        piles: Range<usize>,
    ) -> Result<()> {
        for number in piles {
            for mask in &family.masks {
                self.join_pile(mask, sides, number)?;
            }
        }
        self.findings.outbox.flush()
    }

    fn join_pile(&mut self, mask: &Mask, sides: &[PiledSide], number: usize) -> Result<()> {
        let last = sides.len() - 1;
        let left = sides[0].size_of(number);
        let right = sides[last].size_of(number);
        if left == 0 || right == 0 {
            return Ok(());
        }

        let key = Key::for_buckets(mask.bits, left.max(right));
        for (buckets, side) in self.buckets.iter_mut().zip(sides) {
            buckets.fill(key, side.pieces(number));
        }
        let pile = Pile {
            join: self.join,
            mask,
            key,
            left: &self.buckets[0],
            right: &self.buckets[last],
            is_one_side: last == 0,
            left_origin: sides[0].origin,
            right_origin: sides[last].origin,
        };

        // Most piles have no crowd, and are spared the search for one.
        let patience = match self.join.wanted {
            Wanted::Every => usize::MAX,
            _ => CROWDED * (left + right) / 2,
        };
        if self.is_wary || !pile.compare(0..key.values(), patience, &mut self.findings)? {
            self.is_wary = pile.compare_warily(&mut self.findings)?;
        }
        pile.verify_candidates(&mut self.findings)?;
        self.findings.pulse.add(64 * (left + right))
    }
}

impl Pile<'_> {
    #[inline(always)]
    fn ranges(&self, buckets: Range<usize>) -> BucketRanges {
        BucketRanges { left: self.left.range(buckets.clone()), right: self.right.range(buckets) }
    }

    /// Compares within each of some `buckets`. Gives up and returns `false` after more meetings than its
    /// `patience`.
    fn compare(
        &self,
        buckets: Range<usize>,
        patience: usize,
        findings: &mut Findings,
    ) -> Result<bool> {
        let ranges = self.ranges(buckets);
        let words = &self.left.words;
        let mut queued = 0;
        let mut met = 0;
        for left in ranges.left.clone().step_by(OCTET) {
            // A run meets every bucket that it reaches into.
            let last = (left + OCTET as u32).min(ranges.left.end) - 1;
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
        self.settle_spans(&ranges, findings)?;
        Ok(true)
    }

    /// Empties the spans into the meetings, which lie in the two `ranges`.
    fn meet(&self, ranges: &BucketRanges, findings: &mut Findings) {
        let work = Comparisons {
            left: &self.left.words,
            right: &self.right.words,
            is_one_list: self.is_one_side,
            spans: &findings.spans,
            radius: self.mask.word_radius,
        };
        findings.meetings.clear();
        self.join.options.kernel.compare(&work, &mut findings.meetings);
        findings.meetings.retain(|met| met.left < ranges.left.end && met.right < ranges.right.end);
        findings.spans.clear();
    }

    /// Empties the spans, and passes on the pairs that the mask owns. Returns how many pairs met.
    fn settle_spans(&self, ranges: &BucketRanges, findings: &mut Findings) -> Result<usize> {
        self.meet(ranges, findings);
        let met = findings.meetings.len();
        let meetings = findings.meetings.as_mut_slice();
        let owned = self.join.options.kernel.with_instructions(|| self.keep_owned(meetings));
        let is_wide = self.join.right.words() > 1;
        for index in 0..owned {
            let Meeting { left, right, distance } = findings.meetings[index];
            let left = self.left_origin + u64::from(self.left.offsets[left as usize]);
            let right = self.right_origin + u64::from(self.right.offsets[right as usize]);
            if !is_wide {
                findings.outbox.push(left, right, distance)?;
                continue;
            }
            self.join.left().prefetch_words(left);
            self.join.right.prefetch_words(right);
            findings.candidates.push(WidePair { left, right });
            if findings.candidates.len() == FETCHED_TOGETHER {
                self.verify_candidates(findings)?;
            }
        }
        findings.pulse.add(OCTET * WORDS_AT_ONCE as usize + 256 * met)?;
        Ok(met)
    }

    /// Moves the meetings that the mask owns to the front, and returns how many those are. Which ones they
    /// are cannot be foreseen, so it takes no branch.
    #[inline(always)]
    fn keep_owned(&self, meetings: &mut [Meeting]) -> usize {
        let left = &self.left.words;
        let right = &self.right.words;
        let mut owned = 0;
        for index in 0..meetings.len() {
            let meeting = meetings[index];
            let errors = left[meeting.left as usize] ^ right[meeting.right as usize];
            meetings[owned] = meeting;
            owned += usize::from(self.mask.owns_in_word(errors));
        }
        owned
    }

    /// Compares the wide pairs in all their words.
    fn verify_candidates(&self, findings: &mut Findings) -> Result<()> {
        if findings.candidates.is_empty() {
            return Ok(());
        }
        let mut left_reader = self.join.left().reader();
        let mut right_reader = self.join.right.reader();
        let a = &mut vec![0; self.join.right.words()];
        let b = &mut vec![0; self.join.right.words()];
        for WidePair { left, right } in findings.candidates.drain(..) {
            left_reader.read(left, a)?;
            right_reader.read(right, b)?;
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
            let ranges = self.ranges(bucket..bucket + 1);
            if self.is_crowd(&ranges, findings) {
                self.compare(start..bucket, usize::MAX, findings)?;
                self.join_crowd(&ranges, findings)?;
                start = bucket + 1;
            }
        }
        self.compare(start..self.key.values(), usize::MAX, findings)?;
        Ok(start > 0)
    }

    /// Judges a bucket by the meetings of its first runs with its last words.
    fn is_crowd(&self, ranges: &BucketRanges, findings: &mut Findings) -> bool {
        let BucketRanges { left, right } = ranges;
        let members = left.len() + right.len();
        let pairs = left.len() * right.len();
        if pairs < 3 * CROWDED * members {
            return false;
        }
        let trials = left.len().div_ceil(WORDS_FOR_A_TRIAL);
        let untried = if self.is_one_side { trials * OCTET } else { 0 };
        let others = (right.len() - untried).min(WORDS_AT_ONCE as usize);
        let compared = (trials * OCTET).min(left.len()) * others;
        let enough = (CROWDED * members) as f64 / pairs as f64 * compared as f64;
        let mut met = 0;
        for left in left.clone().step_by(OCTET).take(trials) {
            findings.spans.push(Span {
                left,
                right_start: right.end - others as u32,
                right_end: right.end,
            });
            self.meet(ranges, findings);
            met += findings.meetings.len();
            if met as f64 >= enough {
                return true;
            }
        }
        false
    }

    fn join_crowd(&self, ranges: &BucketRanges, findings: &mut Findings) -> Result<()> {
        let mut gather = |folded: &Folded, buckets: &Buckets, range: &Range<u32>, origin: u64| {
            let offsets = &buckets.offsets[range.start as usize..range.end as usize];
            let indexes = offsets.iter().map(|&offset| origin + u64::from(offset));
            findings.pulse.add(Pulse::LOOKUP * offsets.len())?;
            Crowd::gather(self.join, folded, indexes.collect())
        };
        let left = gather(self.join.left(), self.left, &ranges.left, self.left_origin)?;
        let right = if self.is_one_side {
            None
        } else {
            Some(gather(self.join.right, self.right, &ranges.right, self.right_origin)?)
        };
        compare_crowds(self.join, &left, right.as_ref(), Some(self.mask), 1, &|_| Ok(()))
    }
}
