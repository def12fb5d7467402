//! What a record is known by: its profile, and the keys that make candidates of two records.
//!
//! Two records are candidates if they have an equal *band* of MinHashes. A band's key is a hash of the
//! whole MinHashes, so unrelated texts do not meet by chance however many there are.
//!
//! The bands of the whole text are no help among chats with one long prompt, or among the fillings of
//! one template: all have them. So such a record gets a second set of bands, by its *parts*. Their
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

/// A key starts with its table's number.
pub const TABLE_BITS: u32 = 8;

/// The tables of a whole text's bands count from 0, and those of its parts from 128.
#[derive(Clone, Copy, PartialEq)]
pub struct Table(pub u8);

impl Table {
    const BY_PARTS: u8 = 128;
    /// The last of either kind is keyed by all features. It finds equal ones even where all bands are crowded.
    const OF_EQUALS: u8 = 127;

    #[cfg_attr(not(feature = "python"), allow(dead_code))]
    pub fn of_key(key: u64) -> Self {
        Self((key >> (64 - TABLE_BITS)) as u8)
    }

    pub fn is_by_parts(self) -> bool {
        self.0 >= Self::BY_PARTS
    }

    pub fn is_of_equals(self) -> bool {
        self.0 % Self::BY_PARTS == Self::OF_EQUALS
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sketcher {
    pub rule: Rule,
    width: Width,
    minhashes: usize,
    band_size: usize,
    bands: usize,
}

pub(crate) struct Sketch {
    pub profile: Profile,
    /// In words.
    pub length: usize,
    pub whole: Signature,
    pub parts: Option<Signature>,
}

/// A record's MinHashes, as a whole or by its parts.
#[derive(Clone)]
pub(crate) struct Signature {
    pub minima: Vec<u32>,
    salt: u64,
    /// A hash of all that the MinHashes stand for.
    pub digest: u128,
    /// The `shingles` fingerprint of the MinHashes.
    pub estimate: Vec<u64>,
    /// One for each band, and one for the digest.
    pub keys: Vec<u64>,
}

impl Signature {
    pub fn band_hashes(&self, band_size: usize) -> impl Iterator<Item = u64> {
        let mix = |hash: u64, &least: &u32| {
            (hash.rotate_left(29) ^ u64::from(least)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        self.minima.chunks_exact(band_size).map(move |band| band.iter().fold(self.salt, mix))
    }
}

impl Sketch {
    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        [&self.whole].into_iter().chain(&self.parts)
    }

    /// Equal for records that the rule cannot tell apart.
    pub fn identity(&self) -> u128 {
        self.parts.as_ref().unwrap_or(&self.whole).digest
    }
}

/// Whether so many bands of so many MinHashes lose next to nothing.
pub fn is_enough(bands: usize, size: usize, jaccard: f64) -> bool {
    (1.0 - jaccard.powi(size as i32)).powi(bands as i32) <= MISSED_AT_THRESHOLD
}

/// The size and number of the longest bands that are enough, which give the fewest candidates.
pub fn longest_band(minhashes: usize, jaccard: f64) -> (usize, usize) {
    let bands_of = |size: usize| (minhashes / size).min(MAX_BANDS);
    let size = (1..=minhashes).rfind(|&size| is_enough(bands_of(size), size, jaccard)).unwrap_or(1);
    (size, bands_of(size))
}

/// What a duplicate of as many values has exactly as this record has, if there is any such thing.
fn salt_of(profile: &Profile) -> Option<u64> {
    let gist = Some(profile.gist()).filter(|gist| gist.has_parts())?;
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

/// As [`Sketch::identity`].
pub fn identity_of(profile: &Profile) -> u128 {
    match salt_of(profile) {
        Some(salt) => digest_by_parts(profile, salt),
        None => xxh3_128(cast_slice(profile.features())),
    }
}

fn digest_by_parts(profile: &Profile, salt: u64) -> u128 {
    let add_value =
        |seed: u64, features: &[u64]| xxh3_128_with_seed(cast_slice(features), seed) as u64;
    let seed = profile.values().map(|value| value.features).fold(salt, add_value);
    xxh3_128_with_seed(cast_slice(profile.features()), seed)
}

impl Sketcher {
    pub(super) fn new(rule: Rule, width: Width) -> Self {
        let minhashes = shingles::minhash_count(width).max(LEAST_MINHASHES);
        let (band_size, bands) = longest_band(minhashes, rule.threshold);
        // Equal sets need no bands.
        let bands = if rule.threshold == 1.0 { 0 } else { bands };
        Self { rule, width, minhashes, band_size, bands }
    }

    /// `None` for a record without words.
    pub fn sketch(&self, record: &Record) -> Option<Sketch> {
        let (profile, length) = self.rule.profile(record)?;
        let minima = match self.rule.by {
            By::Exact => Vec::new(),
            _ => shingles::min_hashes(profile.features(), self.minhashes),
        };
        let parts = salt_of(&profile).map(|salt| {
            let minima = self.minima_by_values(&profile, &minima);
            self.signature(minima, salt, digest_by_parts(&profile, salt), Table::BY_PARTS)
        });
        let whole = self.signature(minima, 0, xxh3_128(cast_slice(profile.features())), 0);
        Some(Sketch { profile, length, whole, parts })
    }

    /// Each value of a duplicate reaches the threshold, so each of these agrees as often as a whole text's does.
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

    fn signature(&self, minima: Vec<u32>, salt: u64, digest: u128, first_table: u8) -> Signature {
        let estimate = match minima.is_empty() {
            true => vec![0; self.width.words()],
            false => shingles::fingerprint(&minima, self.width),
        };
        let mut signature = Signature { minima, salt, digest, estimate, keys: Vec::new() };
        let bands =
            (0..Table::OF_EQUALS).zip(signature.band_hashes(self.band_size).take(self.bands));
        let key = |(table, hash): (u8, u64)| {
            u64::from(first_table + table) << (64 - TABLE_BITS) | hash >> TABLE_BITS
        };
        signature.keys = bands.chain([(Table::OF_EQUALS, digest as u64)]).map(key).collect();
        signature
    }
}
