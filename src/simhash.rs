use std::fmt;
use std::marker::PhantomData;

use xxhash_rust::xxh3::xxh3_64;

use crate::fingerprint::Words;
use crate::{Error, Fingerprint, Result};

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
    /// Counts for the latest features of weight 1, eight to a word: byte `b` of `lanes[w][s]`
    /// counts bit `8 * b + s` of word `w`.
    lanes: [[u64; 8]; 4],
    in_lanes: u8,
    sums: [[f64; 64]; 4],
    width: PhantomData<F>,
}

impl<F: Fingerprint> SimHash<F> {
    const WORDS: usize = F::BITS as usize / 64;

    /// An accumulator without features, whose fingerprint is 0.
    pub fn new() -> Self {
        Self { lanes: [[0; 8]; 4], in_lanes: 0, sums: [[0.0; 64]; 4], width: PhantomData }
    }

    /// Adds a feature of weight 1, hashed in a way that is the same on every platform and in every
    /// release.
    #[inline]
    pub fn add(&mut self, feature: impl AsRef<[u8]>) {
        self.add_hash(expand(xxh3_64(feature.as_ref())));
    }

    /// Adds a feature of any finite weight.
    pub fn add_weighted(&mut self, feature: impl AsRef<[u8]>, weight: f64) -> Result<()> {
        self.add_weighted_hash(expand(xxh3_64(feature.as_ref())), weight)
    }

    /// Adds a feature of weight 1 by the caller's own hash. Several times faster than a weight.
    #[inline]
    pub fn add_hash(&mut self, hash: F) {
        for (lanes, word) in self.lanes[..Self::WORDS].iter_mut().zip(hash.to_words()) {
            for (shift, lane) in lanes.iter_mut().enumerate() {
                *lane += word >> shift & LOW_BIT_OF_EACH_BYTE;
            }
        }
        self.in_lanes += 1;
        if self.in_lanes == u8::MAX {
            self.empty_lanes();
        }
    }

    /// Adds a feature of any finite weight by the caller's own hash.
    pub fn add_weighted_hash(&mut self, hash: F, weight: f64) -> Result<()> {
        if !weight.is_finite() {
            return Err(Error::InvalidArgument(format!(
                "a feature's weight must be finite, not {weight}"
            )));
        }
        for (sums, word) in self.sums[..Self::WORDS].iter_mut().zip(hash.to_words()) {
            for (bit, sum) in sums.iter_mut().enumerate() {
                *sum += if word >> bit & 1 == 1 { weight * SCALE } else { -weight * SCALE };
            }
        }
        Ok(())
    }

    /// The fingerprint of the features so far.
    pub fn finish(&self) -> F {
        let mut words = [0; 4];
        for (index, word) in words[..Self::WORDS].iter_mut().enumerate() {
            *word =
                (0..64).fold(0, |word, bit| word | u64::from(self.sum(index, bit) > 0.0) << bit);
        }
        F::from_words(words)
    }

    #[inline]
    fn sum(&self, word: usize, bit: usize) -> f64 {
        let ones = i32::from(self.lanes[word][bit % 8].to_le_bytes()[bit / 8]);
        self.sums[word][bit] + f64::from(2 * ones - i32::from(self.in_lanes)) * SCALE
    }

    #[cold]
    fn empty_lanes(&mut self) {
        for word in 0..Self::WORDS {
            self.sums[word] = std::array::from_fn(|bit| self.sum(word, bit));
        }
        (self.lanes, self.in_lanes) = ([[0; 8]; 4], 0);
    }
}

/// Stretches a 64-bit hash to the fingerprint's width: the first outputs of SplitMix64.
#[inline]
pub(crate) fn expand<F: Fingerprint>(seed: u64) -> F {
    let words: Words = std::array::from_fn(|word| {
        let mut state = seed.wrapping_add(0x9e37_79b9_7f4a_7c15u64.wrapping_mul(word as u64 + 1));
        state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    });
    F::from_words(words)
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
