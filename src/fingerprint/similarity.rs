//! Between the similarity of documents and the distance of their fingerprints.
//!
//! Two documents whose features have cosine `s` differ in each bit with probability
//! `arccos(s) / π`, so their distance is binomial.

use std::f64::consts::PI;

use crate::fingerprint::typed::{Fingerprint, width_of};
use crate::{Error, Result, Width};

/// A radius for a similarity takes in this fraction of the pairs that have it.
const RECALL: f64 = 0.99;

/// The radius within which 99% of the pairs of documents with this similarity lie. Similarity is
/// the cosine of their features, from 0 to 1.
///
/// ```
/// assert_eq!(hamdex::radius_for_similarity::<u64>(0.95)?, 13);
/// assert_eq!(hamdex::radius_for_similarity::<u128>(1.0)?, 0);
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn radius_for_similarity<F: Fingerprint>(similarity: f64) -> Result<u32> {
    width_of::<F>().radius_for_similarity(similarity)
}

/// The similarity at which `distance` is the expected distance; 0 from half of the bits on.
pub fn estimated_similarity<F: Fingerprint>(distance: u32) -> f64 {
    width_of::<F>().estimated_similarity(distance)
}

/// The probability that two documents with nothing in common lie within `radius`. Among `n` of
/// them, expect `n(n − 1)/2` times this many false pairs.
pub fn chance_within<F: Fingerprint>(radius: u32) -> f64 {
    width_of::<F>().chance_within(radius)
}

impl Width {
    /// [`radius_for_similarity`] at this width.
    pub(crate) fn radius_for_similarity(self, similarity: f64) -> Result<u32> {
        if !(0.0..=1.0).contains(&similarity) {
            return Err(Error::invalid(format!("a similarity is from 0 to 1, not {similarity}")));
        }
        let recalls = binomial_at_most(self.bits(), similarity.acos() / PI);
        Ok(recalls.take_while(|&recall| recall < RECALL).count() as u32)
    }

    /// [`estimated_similarity`] at this width.
    pub(crate) fn estimated_similarity(self, distance: u32) -> f64 {
        let angle = PI * f64::from(distance.min(self.bits())) / f64::from(self.bits());
        angle.cos().max(0.0)
    }

    /// [`chance_within`] at this width.
    pub(crate) fn chance_within(self, radius: u32) -> f64 {
        let chance = binomial_at_most(self.bits(), 0.5).nth(radius as usize);
        chance.map_or(1.0, |chance| chance.min(1.0))
    }
}

/// The binomial distribution function at 0, 1, … `bits`, for a `chance` of at most a half.
pub(crate) fn binomial_at_most(bits: u32, chance: f64) -> impl Iterator<Item = f64> {
    // The first terms of a wide fingerprint are too small for a float, so a term is kept with
    // some of its factors of `step` left out.
    const STRIDE: u32 = 512;
    let step = (1.0 - chance).powi(STRIDE as i32);
    let mut exactly = (1.0 - chance).powi((bits % STRIDE) as i32);
    let mut left_out = bits / STRIDE;
    let mut sum = 0.0;
    (0..=bits).map(move |errors| {
        while left_out > 0 && exactly > 1.0 {
            exactly *= step;
            left_out -= 1;
        }
        sum += (0..left_out).fold(exactly, |term, _| term * step);
        exactly *= f64::from(bits - errors) / f64::from(errors + 1) * chance / (1.0 - chance);
        sum
    })
}
