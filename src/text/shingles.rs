//! A text's set of n-grams, and its b-bit MinHash.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_128;

use super::by::By;
use super::grams::{self, GOLDEN};
use super::words::Spelling;
use crate::fingerprint::simhash::stretch;
use crate::kernel::MINHASH_LANES;
use crate::{Error, Kernel, Result, Width};

/// The bits that a fingerprint keeps of each MinHash.
pub(crate) const BITS_PER_MINHASH: u32 = 4;
const MAX_NGRAM: u32 = 32;
/// The MinHashes of the widest fingerprint.
const MAX_MINHASHES: usize = 1024;

/// An odd number for each MinHash, in the groups that the kernel takes at once.
static MULTIPLIERS: LazyLock<Vec<[u32; MINHASH_LANES]>> = LazyLock::new(|| {
    let multiplier = |number: usize| stretch(0)(number) as u32 | 1;
    (0..MAX_MINHASHES.div_ceil(MINHASH_LANES))
        .map(|group| std::array::from_fn(|lane| multiplier(group * MINHASH_LANES + lane)))
        .collect()
});

/// The set of a text's word n-grams, each as a 64-bit hash. A text of fewer words than an n-gram
/// has one, all its words. They are the words of `dedup`, without Arabic and Hebrew vowel marks.
///
/// ```
/// use hamdex::text::Shingles;
///
/// let a = Shingles::new("The ferry leaves at nine.", 3)?;
/// let b = Shingles::new("the FERRY leaves at ten", 3)?;
/// assert_eq!(a.jaccard(&b), 2.0 / 4.0);
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shingles {
    /// The n-grams in ascending order, or the two halves of a whole text's hash.
    pub(crate) features: Vec<u64>,
}

impl Shingles {
    /// The text's n-grams of `ngram` words, which is from 1 to 32.
    pub fn new(text: &str, ngram: u32) -> Result<Self> {
        Self::by(text, By::Words, ngram)
    }

    /// The same of other units than words. With [`By::Exact`] the Jaccard index is 1 or 0.
    pub fn by(text: &str, by: By, ngram: u32) -> Result<Self> {
        Self::with_spelling(text, by, ngram, Spelling::Unified)
    }

    pub(super) fn with_spelling(
        text: &str,
        by: By,
        ngram: u32,
        spelling: Spelling,
    ) -> Result<Self> {
        check_ngram(ngram)?;
        if by == By::Exact {
            return Ok(Self { features: exact_features(text) });
        }
        let mut features = grams::units(text, by, spelling);
        join_at_least_one(&mut features, ngram);
        grams::make_set(&mut features);
        Ok(Self { features })
    }

    /// Whether the text has no words.
    pub fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    /// The share of all their n-grams that both have. A text without words matches nothing.
    pub fn jaccard(&self, other: &Self) -> f64 {
        jaccard(&self.features, &other.features)
    }
}

/// The two halves of the text's hash, unless it is empty.
pub(crate) fn exact_features(text: &str) -> Vec<u64> {
    let hash = xxh3_128(text.as_bytes());
    if text.is_empty() { Vec::new() } else { vec![hash as u64, (hash >> 64) as u64] }
}

/// Replaces units by their n-grams. Fewer units than `ngram` make one.
pub(crate) fn join_at_least_one(units: &mut Vec<u64>, ngram: u32) {
    let ngram = units.len().clamp(1, ngram as usize);
    grams::join(units, ngram);
}

/// At least `count` MinHashes of a set. Each is the same whatever the count.
pub(crate) fn min_hashes(features: &[u64], count: usize) -> Vec<u32> {
    let mut minima = Vec::with_capacity(count + MINHASH_LANES);
    let kernel = Kernel::default();
    for multipliers in &MULTIPLIERS[..count.div_ceil(MINHASH_LANES)] {
        minima.extend(kernel.min_hashes(features, multipliers));
    }
    minima
}

pub(crate) fn check_ngram(ngram: u32) -> Result<()> {
    if (1..=MAX_NGRAM).contains(&ngram) {
        return Ok(());
    }
    Err(Error::invalid(format!("an n-gram has 1 to {MAX_NGRAM} words or characters, not {ngram}")))
}

/// How many features two ascending sets have in common.
pub(crate) fn shared(a: &[u64], b: &[u64]) -> usize {
    let mut in_a = 0;
    let mut in_b = 0;
    let mut shared = 0;
    while let (Some(x), Some(y)) = (a.get(in_a), b.get(in_b)) {
        shared += usize::from(x == y);
        in_a += usize::from(x <= y);
        in_b += usize::from(y <= x);
    }
    shared
}

/// The Jaccard index of two ascending sets, or 0 if both are empty.
pub(crate) fn jaccard(a: &[u64], b: &[u64]) -> f64 {
    let shared = shared(a, b);
    shared as f64 / (a.len() + b.len() - shared).max(1) as f64
}

/// How many MinHashes a fingerprint of this width is made from.
pub(crate) fn minhash_count(width: Width) -> usize {
    (width.bits() / BITS_PER_MINHASH) as usize
}

/// The words of the fingerprint: four well-mixed bits of each MinHash in turn.
pub(crate) fn fingerprint(minima: &[u32], width: Width) -> Vec<u64> {
    const PER_WORD: usize = (64 / BITS_PER_MINHASH) as usize;
    minima[..minhash_count(width)].chunks(PER_WORD).map(pack_word).collect()
}

/// The kept bits of up to 16 MinHashes, from the top of the word downward.
#[inline]
fn pack_word(minima: &[u32]) -> u64 {
    let mut word = 0;
    for minimum in minima {
        let mixed = minimum.wrapping_mul((GOLDEN >> 32) as u32);
        word = word << BITS_PER_MINHASH | u64::from(mixed >> (32 - BITS_PER_MINHASH));
    }
    word << (64 - BITS_PER_MINHASH as usize * minima.len())
}

/// The Jaccard index at which `distance` is the expected distance. Where two MinHashes agree so do
/// their bits, and elsewhere each bit agrees by chance.
pub(crate) fn estimated_jaccard(width: Width, distance: u32) -> f64 {
    (1.0 - 2.0 * f64::from(distance) / f64::from(width.bits())).max(0.0)
}

/// The least radius that holds `fraction` of the pairs with this Jaccard index.
pub(crate) fn radius_holding(fraction: f64, width: Width, jaccard: f64) -> u32 {
    let mut held = 0.0;
    let mut radius = 0;
    for chance in distance_chances(width, jaccard) {
        held += chance;
        if held < fraction {
            radius += 1;
        } else {
            break;
        }
    }
    width.bits().min(radius)
}

/// The chance of each distance, from 0 upward, for a pair with this Jaccard index.
fn distance_chances(width: Width, jaccard: f64) -> Vec<f64> {
    // Equal MinHashes differ in none of their four bits, and unequal ones as four coins do.
    let mut of_one_minhash = [1.0, 4.0, 6.0, 4.0, 1.0].map(|ways| ways / 16.0 * (1.0 - jaccard));
    of_one_minhash[0] += jaccard;

    let mut chances = vec![1.0];
    for _ in 0..minhash_count(width) {
        let mut with_one_more = vec![0.0; chances.len() + BITS_PER_MINHASH as usize];
        for (differing, chance) in of_one_minhash.iter().enumerate() {
            for (sum, earlier) in with_one_more[differing..].iter_mut().zip(&chances) {
                *sum += chance * earlier;
            }
        }
        chances = with_one_more;
    }
    chances
}
