//! SimHash: the features of a document vote on each bit of its fingerprint.

use std::fmt;
use std::marker::PhantomData;

use xxhash_rust::xxh3::xxh3_64;

use crate::fingerprint::typed::{Fingerprint, width_of, with_words};
use crate::{Error, Result, Width};

const LOW_BIT_OF_EACH_BYTE: u64 = 0x0101_0101_0101_0101;
/// Weights are summed at 2⁻⁶⁴ of their size, which is exact and leaves no way to overflow.
const SCALE: f64 = 1.0 / (1u128 << 64) as f64;

/// Sums weighted features into a fingerprint.
///
/// Each feature adds its weight to the bits that its hash has set, and subtracts it from the
/// others. A bit of the fingerprint is set when its sum is above zero.
///
/// ```
/// let mut simhash = hamdex::SimHash::<u64>::new();
/// simhash.add_weighted_hash(0b1100, 1.5)?;
/// simhash.add_hash(0b1010);
/// assert_eq!(simhash.finish(), 0b1100);
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone)]
pub struct SimHash<F: Fingerprint> {
    votes: Votes,
    width: PhantomData<F>,
}

impl<F: Fingerprint> SimHash<F> {
    /// An accumulator without features, whose fingerprint is 0.
    pub fn new() -> Self {
        Self { votes: Votes::new(width_of::<F>()), width: PhantomData }
    }

    /// Adds a feature of weight 1, hashed in a way that is the same on every platform and in every
    /// release.
    #[inline]
    pub fn add(&mut self, feature: impl AsRef<[u8]>) {
        self.votes.add(stretch(xxh3_64(feature.as_ref())));
    }

    /// Adds a feature of any finite weight.
    pub fn add_weighted(&mut self, feature: impl AsRef<[u8]>, weight: f64) -> Result<()> {
        self.votes.add_weighted(stretch(xxh3_64(feature.as_ref())), weight)
    }

    /// Adds a feature of weight 1 by the caller's own hash. Several times faster than a weight.
    #[inline]
    pub fn add_hash(&mut self, hash: F) {
        with_words(hash, |words| self.votes.add(|word| words[word]));
    }

    /// Adds a feature of any finite weight by the caller's own hash.
    pub fn add_weighted_hash(&mut self, hash: F, weight: f64) -> Result<()> {
        with_words(hash, |words| self.votes.add_weighted(|word| words[word], weight))
    }

    /// The fingerprint of the features so far.
    pub fn finish(&self) -> F {
        F::from_words(&self.votes.finish())
    }
}

impl<F: Fingerprint> Default for SimHash<F> {
    fn default() -> Self {
        Self::new()
    }
}

impl<F: Fingerprint> fmt::Debug for SimHash<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimHash").field(&self.finish()).finish()
    }
}

/// [`SimHash`] at any width. A feature's hash is a function that gives each of its words.
#[derive(Clone)]
pub(crate) struct Votes {
    /// Counts for the latest features of weight 1, eight to a word: byte `b` of `lanes[w][s]`
    /// counts bit `8 * b + s` of word `w`.
    lanes: Vec<[u64; 8]>,
    /// How many features the lanes count. They are emptied before a byte can overflow.
    in_lanes: u8,
    /// For each bit, the votes that are not in the lanes. It is empty until it is needed, which for a
    /// short text is never.
    sums: Vec<[f64; 64]>,
}

impl Votes {
    pub fn new(width: Width) -> Self {
        Self { lanes: vec![[0; 8]; width.words()], in_lanes: 0, sums: Vec::new() }
    }

    /// Adds a feature of weight 1.
    #[inline]
    pub fn add(&mut self, hash: impl Fn(usize) -> u64) {
        for (index, lanes) in self.lanes.iter_mut().enumerate() {
            let word = hash(index);
            for (shift, lane) in lanes.iter_mut().enumerate() {
                *lane += word >> shift & LOW_BIT_OF_EACH_BYTE;
            }
        }
        self.in_lanes += 1;
        if self.in_lanes == u8::MAX {
            self.empty_lanes();
        }
    }

    fn add_weighted(&mut self, hash: impl Fn(usize) -> u64, weight: f64) -> Result<()> {
        if !weight.is_finite() {
            return Err(Error::invalid(format!("a feature's weight must be finite, not {weight}")));
        }
        self.sums.resize(self.lanes.len(), [0.0; 64]);
        for (index, sums) in self.sums.iter_mut().enumerate() {
            let word = hash(index);
            for (bit, sum) in sums.iter_mut().enumerate() {
                *sum += if word >> bit & 1 == 1 { weight * SCALE } else { -weight * SCALE };
            }
        }
        Ok(())
    }

    /// Whole words, whose bits beyond the width are for the caller to cut off.
    pub fn finish(&self) -> Vec<u64> {
        let word = |index| (0..64).map(|bit| u64::from(self.sum(index, bit) > 0.0) << bit).sum();
        (0..self.lanes.len()).map(word).collect()
    }

    /// All votes for one bit, less those against it.
    #[inline]
    fn sum(&self, word: usize, bit: usize) -> f64 {
        let ones = i32::from(self.lanes[word][bit % 8].to_le_bytes()[bit / 8]);
        let earlier = self.sums.get(word).map_or(0.0, |sums| sums[bit]);
        earlier + f64::from(2 * ones - i32::from(self.in_lanes)) * SCALE
    }

    #[cold]
    fn empty_lanes(&mut self) {
        self.sums.resize(self.lanes.len(), [0.0; 64]);
        for word in 0..self.lanes.len() {
            self.sums[word] = std::array::from_fn(|bit| self.sum(word, bit));
        }
        self.lanes.fill([0; 8]);
        self.in_lanes = 0;
    }
}

/// Stretches a 64-bit hash to any number of words: the outputs of SplitMix64.
#[inline]
pub(crate) fn stretch(seed: u64) -> impl Fn(usize) -> u64 {
    move |word| {
        let mut state = seed.wrapping_add(0x9e37_79b9_7f4a_7c15u64.wrapping_mul(word as u64 + 1));
        state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    }
}
