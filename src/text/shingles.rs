//! A text's set of word n-grams, and its b-bit MinHash.

use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use super::words::{Splitter, for_each_piece};
use crate::fingerprint::simhash::stretch;
use crate::kernel::MINHASH_LANES;
use crate::{Error, Kernel, Result, Width};

/// The bits that a fingerprint keeps of each MinHash.
pub(crate) const BITS_PER_MINHASH: u32 = 4;
const MAX_NGRAM: u32 = 32;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The set of a text's word n-grams, each as a 64-bit hash. A text of fewer words than an n-gram
/// has one, all its words.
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
    /// Ascending.
    pub(crate) features: Vec<u64>,
    #[cfg_attr(not(feature = "dedup"), allow(dead_code))]
    pub(crate) words: usize,
}

impl Shingles {
    /// `ngram` is from 1 to 32.
    pub fn new(text: &str, ngram: u32) -> Result<Self> {
        check_ngram(ngram)?;
        let mut features = word_hashes(text);
        let (words, ngram) = (features.len(), features.len().min(ngram as usize));
        let count = if words == 0 { 0 } else { words + 1 - ngram };
        for start in 0..count {
            let gram = features[start..start + ngram].iter();
            features[start] = stretch(
                gram.fold(0u64, |sum, &word| sum.wrapping_mul(GOLDEN).wrapping_add(word)),
            )(0);
        }
        features.truncate(count);
        features.sort_unstable();
        features.dedup();
        Ok(Self { features, words })
    }

    /// Whether the text has no words.
    pub fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    /// The share of all their n-grams that both have. A text without words matches nothing.
    pub fn jaccard(&self, other: &Self) -> f64 {
        jaccard(&self.features, &other.features)
    }

    /// At least `count` MinHashes. Each is the same whatever the count.
    pub(crate) fn min_hashes(&self, count: usize) -> Vec<u32> {
        let (kernel, mut minima) = (Kernel::default(), Vec::with_capacity(count + MINHASH_LANES));
        for multipliers in &MULTIPLIERS[..count.div_ceil(MINHASH_LANES)] {
            minima.extend(kernel.min_hashes(&self.features, multipliers));
        }
        minima
    }
}

pub(crate) fn check_ngram(ngram: u32) -> Result<()> {
    if (1..=MAX_NGRAM).contains(&ngram) {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!("an n-gram has 1 to {MAX_NGRAM} words, not {ngram}")))
}

/// Of two ascending sets.
pub(crate) fn jaccard(a: &[u64], b: &[u64]) -> f64 {
    let (mut in_a, mut in_b, mut shared) = (0, 0, 0);
    while let (Some(x), Some(y)) = (a.get(in_a), b.get(in_b)) {
        shared += usize::from(x == y);
        (in_a, in_b) = (in_a + usize::from(x <= y), in_b + usize::from(y <= x));
    }
    shared as f64 / (a.len() + b.len() - shared).max(1) as f64
}

pub(crate) fn minhash_count(width: Width) -> usize {
    (width.bits() / BITS_PER_MINHASH) as usize
}

/// The words of the fingerprint: four well-mixed bits of each MinHash in turn.
pub(crate) fn fingerprint(minima: &[u32], width: Width) -> Vec<u64> {
    let kept = |least: &u32| u64::from(least.wrapping_mul((GOLDEN >> 32) as u32) >> 28);
    let word = |minima: &[u32]| {
        minima.iter().fold(0, |word, least| word << 4 | kept(least)) << (64 - 4 * minima.len())
    };
    minima[..minhash_count(width)].chunks(16).map(word).collect()
}

/// Odd numbers, enough for the widest fingerprint.
static MULTIPLIERS: LazyLock<Vec<[u32; MINHASH_LANES]>> = LazyLock::new(|| {
    let group =
        |group| std::array::from_fn(|lane| stretch(0)(group * MINHASH_LANES + lane) as u32 | 1);
    (0..1024usize.div_ceil(MINHASH_LANES)).map(group).collect()
});

fn word_hashes(text: &str) -> Vec<u64> {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
    let (mut hashes, mut splitter) =
        (Vec::with_capacity((text.len() / 5).min(1 << 16)), Splitter::default());
    for_each_piece(text, |piece| {
        // Nearly every word is short and ASCII, and then takes one load and no branch on its length.
        if piece.len() <= 16
            && let Some(bytes) = text.as_bytes()[piece.start..].first_chunk()
        {
            let within = u128::MAX >> (128 - 8 * piece.len());
            // This bit makes a letter small, and a digit has it.
            let word = (u128::from_le_bytes(*bytes) | (0x20 * EACH_BYTE)) & within;
            if word & (0x80 * EACH_BYTE) == 0 {
                splitter.forget_syllables();
                return hashes.push(short_word_hash(word));
            }
        }
        splitter.split_piece(&text[piece], &mut |word| hashes.push(word_hash(word)));
    });
    hashes
}

fn word_hash(word: &str) -> u64 {
    let mut padded = [0; 16];
    let Some(start) = padded.get_mut(..word.len()) else { return xxh3_64(word.as_bytes()) };
    start.copy_from_slice(word.as_bytes());
    short_word_hash(u128::from_le_bytes(padded))
}

#[inline]
fn short_word_hash(word: u128) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    // Each constant has a byte that UTF-8 never has, so neither factor can be zero.
    let halves =
        fold(word as u64 ^ 0xff51_afd7_ed55_8ccd, (word >> 64) as u64 ^ 0xc4ce_b9fe_1a85_ec53);
    fold(halves, GOLDEN)
}

/// The Jaccard index at which `distance` is the expected distance. Where two MinHashes agree so do
/// their bits, and elsewhere each bit agrees by chance.
pub(crate) fn estimated_jaccard(width: Width, distance: u32) -> f64 {
    (1.0 - 2.0 * f64::from(distance) / f64::from(width.bits())).max(0.0)
}

/// The least radius that holds `share` of the pairs with this Jaccard index.
pub(crate) fn radius_holding(share: f64, width: Width, jaccard: f64) -> u32 {
    let mut of_one = [1.0, 4.0, 6.0, 4.0, 1.0].map(|ways| ways / 16.0 * (1.0 - jaccard));
    of_one[0] += jaccard;
    let mut chances = vec![1.0];
    for _ in 0..minhash_count(width) {
        let earlier = std::mem::take(&mut chances);
        chances.resize(earlier.len() + 4, 0.0);
        for (errors, chance) in of_one.iter().enumerate() {
            chances[errors..]
                .iter_mut()
                .zip(&earlier)
                .for_each(|(sum, earlier)| *sum += chance * earlier);
        }
    }
    let at_most = chances.iter().scan(0.0, |sum, chance| {
        *sum += chance;
        Some(*sum)
    });
    (at_most.take_while(|&sum| sum < share).count() as u32).min(width.bits())
}

#[cfg(test)]
mod tests {
    use super::super::words::for_each_word;
    use super::*;

    #[test]
    fn the_short_path_hashes_the_words_that_the_plain_one_finds() {
        let mut rng = fastrand::Rng::with_seed(27);
        let alphabet: Vec<char> = "abzAZ09aaaaaaaaaaaa \n.@[`{/:éßฝั\u{301}’".chars().collect();
        for _ in 0..5000 {
            let letters = &alphabet[..rng.usize(19..=alphabet.len())];
            let text: String =
                (0..rng.usize(..150)).map(|_| rng.choice(letters).unwrap()).collect();
            let mut expected = Vec::new();
            for_each_word(&text, |word| expected.push(word_hash(word)));
            assert_eq!(word_hashes(&text), expected, "{text:?}");
        }
    }
}
