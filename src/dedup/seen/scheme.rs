//! How a remembered text becomes a fingerprint, whose blocks are the bands of its MinHashes.
//!
//! ```text
//! 32 bits for each band | 128 bits for all features | 768 bits that estimate the Jaccard index
//! ```

use std::fmt;

use crate::dedup::sketch::{LEAST_MINHASHES, Signature, is_enough, longest_band};
use crate::text::shingles::{self, check_ngram};
use crate::text::{By, Spelling};
use crate::{Result, Width};

pub const ESTIMATE: Width = Width::checked(768).unwrap();
/// A new index serves this threshold even if its first run asks for a higher one.
const USUAL_JACCARD: f64 = 0.7;

/// It displays as the index's recipe, such as `seen@2:words:3:32x5`.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub by: By,
    pub ngram: u32,
    /// Version 1 has the words as they are written.
    pub spelling: Spelling,
    /// An even number, so that they fill whole words.
    pub bands: usize,
    band_size: usize,
}

impl Scheme {
    pub fn new(by: By, ngram: u32, jaccard: f64) -> Self {
        let jaccard = jaccard.min(USUAL_JACCARD);
        let (band_size, most) = longest_band(LEAST_MINHASHES, jaccard);
        let bands = (2..most).step_by(2).find(|&bands| is_enough(bands, band_size, jaccard));
        Self {
            by,
            ngram,
            spelling: Spelling::Unified,
            bands: if by == By::Exact { 0 } else { bands.unwrap_or(most) },
            band_size,
        }
    }

    pub fn parse(recipe: &str) -> Option<Self> {
        let parts = Vec::from_iter(recipe.strip_prefix("seen@")?.split(':'));
        let [version, by, ngram, bands] = parts[..] else { return None };
        let spelling = match version {
            "1" => Spelling::AsWritten,
            "2" => Spelling::Unified,
            _ => return None,
        };
        let (by, ngram, (bands, size)) =
            (by.parse().ok()?, ngram.parse().ok()?, bands.split_once('x')?);
        let [bands, band_size] = [bands.parse::<u8>().ok()?, size.parse().ok()?].map(usize::from);
        let is_sound =
            check_ngram(ngram).is_ok() && bands % 2 == 0 && (bands == 0) == (by == By::Exact);
        (is_sound && band_size > 1 && bands * band_size <= LEAST_MINHASHES).then_some(Self {
            by,
            ngram,
            spelling,
            bands,
            band_size,
        })
    }

    pub fn serves(self, jaccard: f64) -> bool {
        jaccard == 1.0 || is_enough(self.bands, self.band_size, jaccard)
    }

    pub fn least_jaccard(self) -> f64 {
        (30..100)
            .map(|percent| f64::from(percent) / 100.0)
            .find(|&own| self.serves(own))
            .unwrap_or(1.0)
    }

    /// The words after the bands.
    pub fn end_words(self) -> usize {
        2 + if self.bands > 0 { ESTIMATE.words() } else { 0 }
    }

    pub fn width(self) -> Result<Width> {
        Width::new((32 * self.bands + 64 * self.end_words()) as u32)
    }

    /// One for each band and one for the set. 128 bits take no fewer than four.
    pub fn tables(self) -> u32 {
        (self.bands as u32 + 1).max(4)
    }

    pub fn fingerprint(self, signature: &Signature) -> Vec<u64> {
        let mut words = vec![0; self.bands / 2];
        for (band, hash) in signature.band_hashes(self.band_size).take(self.bands).enumerate() {
            words[band / 2] |= hash >> 32 << (32 - band % 2 * 32);
        }
        words.extend([(signature.digest >> 64) as u64, signature.digest as u64]);
        if self.bands > 0 {
            words.extend(shingles::fingerprint(&signature.minima, ESTIMATE));
        }
        words
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by, ngram, spelling, bands, band_size } = self;
        let version = if *spelling == Spelling::AsWritten { 1 } else { 2 };
        write!(f, "seen@{version}:{by}:{ngram}:{bands}x{band_size}")
    }
}
