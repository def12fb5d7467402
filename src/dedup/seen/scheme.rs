//! How a remembered text becomes a fingerprint, whose blocks are the bands of its MinHashes.
//!
//! ```text
//! 32 bits for each band | 128 bits for all features | 768 bits that estimate the Jaccard index
//! ```

use std::fmt;

use crate::dedup::sketch::{Banding, LEAST_MINHASHES, Signature};
use crate::text::shingles::{self, check_ngram};
use crate::text::{By, Spelling};
use crate::{Result, Width};

/// The width of the estimate at the end of a fingerprint.
pub const ESTIMATE: Width = Width::checked(768).unwrap();
/// The words of the hash of all features.
const DIGEST_WORDS: usize = 2;
/// A new index serves this threshold even if its first run asks for a higher one.
const USUAL_JACCARD: f64 = 0.7;

/// How an index cuts and hashes its texts. It displays as the index's recipe, such as `seen@2:words:3:32x5`.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub by: By,
    pub ngram: u32,
    /// Version 1 has the words as they are written.
    pub spelling: Spelling,
    /// The number of bands is even, so that they fill whole words.
    banding: Banding,
}

impl Scheme {
    /// The scheme of a new index, with the fewest bands that serve the threshold.
    pub fn new(by: By, ngram: u32, jaccard: f64) -> Self {
        let jaccard = jaccard.min(USUAL_JACCARD);
        let longest = Banding::longest(LEAST_MINHASHES, jaccard);
        let with_bands = |bands| Banding { bands, ..longest };
        let banding = if by == By::Exact {
            with_bands(0)
        } else {
            let mut fewer = (2..longest.bands).step_by(2).map(with_bands);
            fewer.find(|banding| banding.is_enough(jaccard)).unwrap_or(longest)
        };
        Self { by, ngram, spelling: Spelling::Unified, banding }
    }

    /// `None` if the recipe is not that of a sound scheme.
    pub fn parse(recipe: &str) -> Option<Self> {
        let fields = Vec::from_iter(recipe.strip_prefix("seen@")?.split(':'));
        let [version, by, ngram, banding] = fields[..] else { return None };
        let spelling = match version {
            "1" => Spelling::AsWritten,
            "2" => Spelling::Unified,
            _ => return None,
        };
        let (bands, band_size) = banding.split_once('x')?;
        let banding = Banding {
            bands: bands.parse::<u8>().ok()?.into(),
            band_size: band_size.parse::<u8>().ok()?.into(),
        };
        let scheme = Self { by: by.parse().ok()?, ngram: ngram.parse().ok()?, spelling, banding };
        scheme.is_sound().then_some(scheme)
    }

    fn is_sound(self) -> bool {
        let Banding { bands, band_size } = self.banding;
        check_ngram(self.ngram).is_ok()
            && bands % 2 == 0
            && (bands == 0) == (self.by == By::Exact)
            && band_size > 1
            && bands * band_size <= LEAST_MINHASHES
    }

    /// How many bands a fingerprint has. The block after them is that of the digest.
    pub fn bands(self) -> usize {
        self.banding.bands
    }

    /// Whether its bands find the duplicates at this threshold.
    pub fn serves(self, jaccard: f64) -> bool {
        jaccard == 1.0 || self.banding.is_enough(jaccard)
    }

    /// The lowest threshold that it serves, in whole percent.
    pub fn least_jaccard(self) -> f64 {
        let mut thresholds = (30..100).map(|percent| f64::from(percent) / 100.0);
        thresholds.find(|&threshold| self.serves(threshold)).unwrap_or(1.0)
    }

    pub fn width(self) -> Result<Width> {
        let estimate_words = if self.bands() > 0 { ESTIMATE.words() } else { 0 };
        Width::new((32 * self.bands() + 64 * (DIGEST_WORDS + estimate_words)) as u32)
    }

    /// One for each band and one for the digest. 128 bits take no fewer than four.
    pub fn tables(self) -> u32 {
        (self.bands() as u32 + 1).max(4)
    }

    pub fn fingerprint(self, signature: &Signature) -> Vec<u64> {
        let mut words = vec![0; self.bands() / 2];
        for (band, hash) in signature.band_hashes(self.banding).enumerate() {
            // The upper half of each hash is kept, and an even band has the upper half of its word.
            words[band / 2] |= hash >> 32 << (32 - band % 2 * 32);
        }
        words.extend([(signature.digest >> 64) as u64, signature.digest as u64]);
        if self.bands() > 0 {
            words.extend(shingles::fingerprint(&signature.minima, ESTIMATE));
        }
        words
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by, ngram, spelling, banding: Banding { bands, band_size } } = self;
        let version = if *spelling == Spelling::AsWritten { 1 } else { 2 };
        write!(f, "seen@{version}:{by}:{ngram}:{bands}x{band_size}")
    }
}
