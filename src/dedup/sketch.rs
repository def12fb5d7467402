//! What a record is known by: its profile, and the keys that make candidates of two records.
//!
//! Two records are candidates if they have an equal *band* of MinHashes. A band's key is a hash of the
//! whole MinHashes, so unrelated texts do not meet by chance however many there are.
//!
//! The bands of the whole text are no help among chats with one long prompt, or among the fillings of
//! one template: all have them. So such a record gets a second set of bands, *by values*. Their
//! MinHashes come from its values in turn, and their keys are salted with what a duplicate has exactly.

use bytemuck::cast_slice;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use super::profile::Profile;
use super::rule::Rule;
use crate::Width;
use crate::text::{By, Record, shingles};

/// Fewer MinHashes than this are too few for bands, whatever the estimate's width.
pub const LEAST_MINHASHES: usize = 192;
const MAX_BANDS: usize = 96;
/// The share of the pairs exactly at the threshold that may have no equal band.
const MISSED_AT_THRESHOLD: f64 = 0.003;

/// The most candidates of one text that are verified: those with the best estimates.
pub const VERIFIED_CAP: usize = 32;
/// The share of the pairs at the threshold whose estimates are near enough to be verified.
pub const ESTIMATE_COVERS: f64 = 0.9999;

/// A key starts with its band's number.
pub const BAND_BITS: u32 = 8;

/// Says which band a key is of. The bands of a whole text count from 0, and those by values from 128.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BandNumber(pub u8);

impl BandNumber {
    const OF_WHOLE: u8 = 0;
    const BY_VALUES: u8 = 128;
    /// The last of either kind is keyed by all features. It finds equal ones even where all bands are crowded.
    const OF_EQUALS: u8 = 127;

    pub fn of_key(key: u64) -> Self {
        Self((key >> (64 - BAND_BITS)) as u8)
    }

    /// The key of a hash in this band.
    fn key(self, hash: u64) -> u64 {
        u64::from(self.0) << (64 - BAND_BITS) | hash >> BAND_BITS
    }

    pub fn is_by_values(self) -> bool {
        self.0 >= Self::BY_VALUES
    }

    pub fn is_of_equals(self) -> bool {
        self.0 % Self::BY_VALUES == Self::OF_EQUALS
    }
}

/// How MinHashes are cut into bands.
#[derive(Clone, Copy)]
pub struct Banding {
    pub bands: usize,
    /// The MinHashes in each.
    pub band_size: usize,
}

impl Banding {
    /// The longest bands that are enough, which give the fewest candidates.
    pub fn longest(minhashes: usize, jaccard: f64) -> Self {
        let of_size =
            |band_size: usize| Self { bands: (minhashes / band_size).min(MAX_BANDS), band_size };
        let longest = (1..=minhashes).rfind(|&size| of_size(size).is_enough(jaccard));
        of_size(longest.unwrap_or(1))
    }

    /// Whether next to no pair with this Jaccard index is without an equal band.
    pub fn is_enough(self, jaccard: f64) -> bool {
        let band_differs = 1.0 - jaccard.powi(self.band_size as i32);
        band_differs.powi(self.bands as i32) <= MISSED_AT_THRESHOLD
    }
}

/// Makes the sketches of records.
#[derive(Clone, Copy)]
pub(crate) struct Sketcher {
    pub rule: Rule,
    width: Width,
    minhashes: usize,
    banding: Banding,
}

/// All that a deduplication needs of one record.
pub(crate) struct Sketch {
    pub profile: Profile,
    /// The record's length in words.
    pub length: usize,
    pub whole: Signature,
    /// Only a record has this of which a duplicate needs more than a like text.
    pub by_values: Option<Signature>,
}

/// A record's MinHashes, as a whole or by values.
#[derive(Clone)]
pub(crate) struct Signature {
    pub minima: Vec<u32>,
    /// What the hash of each band starts from.
    salt: u64,
    /// A hash of all that the MinHashes stand for.
    pub digest: u128,
    /// The `shingles` fingerprint of the MinHashes.
    pub estimate: Vec<u64>,
    /// One for each band, and one for the digest.
    pub keys: Vec<u64>,
}

impl Signature {
    /// A hash of each band.
    pub fn band_hashes(&self, banding: Banding) -> impl Iterator<Item = u64> {
        let mix = |hash: u64, &least: &u32| {
            (hash.rotate_left(29) ^ u64::from(least)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let bands = self.minima.chunks_exact(banding.band_size).take(banding.bands);
        bands.map(move |band| band.iter().fold(self.salt, mix))
    }
}

impl Sketch {
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        [&self.whole].into_iter().chain(&self.by_values)
    }

    /// Frees the MinHashes, once the keys and fingerprints have been made from them.
    pub fn drop_minima(&mut self) {
        if let Some(by_values) = &mut self.by_values {
            by_values.minima = Vec::new();
        }
        self.whole.minima = Vec::new();
    }

    /// A hash that is equal for records that the rule cannot tell apart.
    pub fn identity(&self) -> u128 {
        self.by_values.as_ref().unwrap_or(&self.whole).digest
    }
}

/// A hash of what a duplicate with as many values must have exactly, if there is any such thing.
fn salt_of(profile: &Profile) -> Option<u64> {
    let gist = profile.gist();
    if !gist.asks_more_than_whole_text() {
        return None;
    }

    let mut exact = vec![gist.markup];
    if gist.has_several_values() {
        for value in profile.values() {
            // Nothing but the same n-gram is much like a single one.
            let only_gram = if let [only] = value.features { *only } else { 0 };
            exact.extend([value.head.binding_details(), only_gram]);
        }
    } else {
        exact.push(gist.whole.binding_details());
    }
    Some(xxh3_64(cast_slice(&exact)))
}

/// [`Sketch::identity`] for a record of which there is only the profile.
pub fn identity_of(profile: &Profile) -> u128 {
    match salt_of(profile) {
        Some(salt) => digest_by_values(profile, salt),
        None => whole_digest(profile),
    }
}

fn whole_digest(profile: &Profile) -> u128 {
    xxh3_128(cast_slice(profile.features()))
}

fn digest_by_values(profile: &Profile, salt: u64) -> u128 {
    let mut seed = salt;
    for value in profile.values() {
        seed = xxh3_128_with_seed(cast_slice(value.features), seed) as u64;
    }
    xxh3_128_with_seed(cast_slice(profile.features()), seed)
}

impl Sketcher {
    pub(super) fn new(rule: Rule, width: Width) -> Self {
        let minhashes = shingles::minhash_count(width).max(LEAST_MINHASHES);
        let mut banding = Banding::longest(minhashes, rule.threshold);
        // Equal sets need no bands.
        if rule.threshold == 1.0 {
            banding.bands = 0;
        }
        Self { rule, width, minhashes, banding }
    }

    /// `None` for a record without words.
    pub fn sketch(&self, record: &Record) -> Option<Sketch> {
        let (profile, length) = self.rule.profile(record)?;
        let minima = match self.rule.by {
            By::Exact => Vec::new(),
            _ => shingles::min_hashes(profile.features(), self.minhashes),
        };
        let by_values = salt_of(&profile).map(|salt| {
            let minima = self.minima_by_values(&profile, &minima);
            self.signature(minima, salt, digest_by_values(&profile, salt), BandNumber::BY_VALUES)
        });
        let whole = self.signature(minima, 0, whole_digest(&profile), BandNumber::OF_WHOLE);
        Some(Sketch { profile, length, whole, by_values })
    }

    /// Takes the MinHashes from the long values in turn. Each value of a duplicate reaches the threshold,
    /// so each of them agrees as often as a whole text's does.
    fn minima_by_values(&self, profile: &Profile, of_whole: &[u32]) -> Vec<u32> {
        let mut minima = of_whole.to_vec();
        let gist = profile.gist();
        let long_values =
            profile.values().filter(|value| gist.has_several_values() && value.features.len() > 1);
        for (first, value) in (0..self.minhashes).zip(long_values) {
            let of_value = shingles::min_hashes(value.features, self.minhashes);
            for slot in (first..self.minhashes).step_by(gist.long_values as usize) {
                minima[slot] = of_value[slot];
            }
        }
        minima
    }

    fn signature(&self, minima: Vec<u32>, salt: u64, digest: u128, first_band: u8) -> Signature {
        let estimate = if minima.is_empty() {
            vec![0; self.width.words()]
        } else {
            shingles::fingerprint(&minima, self.width)
        };
        let mut signature = Signature { minima, salt, digest, estimate, keys: Vec::new() };

        let bands = (0..BandNumber::OF_EQUALS).zip(signature.band_hashes(self.banding));
        let hashes = bands.chain([(BandNumber::OF_EQUALS, digest as u64)]);
        signature.keys =
            hashes.map(|(band, hash)| BandNumber(first_band + band).key(hash)).collect();
        signature
    }
}
