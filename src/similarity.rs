//! Between the similarity of documents and the distance of their fingerprints.
//!
//! Two documents whose features have cosine `s` differ in each bit with probability
//! `arccos(s) / π`, so their distance is binomial.

use std::f64::consts::PI;

use crate::{Error, Fingerprint, Result};

/// The radius within which 99% of the pairs of documents with this similarity lie. Similarity is
/// the cosine of their features, from 0 to 1.
///
/// ```
/// assert_eq!(hamdex::radius_for_similarity::<u64>(0.95)?, 13);
/// assert_eq!(hamdex::radius_for_similarity::<u128>(1.0)?, 0);
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn radius_for_similarity<F: Fingerprint>(similarity: f64) -> Result<u32> {
    if !(0.0..=1.0).contains(&similarity) {
        return Err(Error::InvalidArgument(format!(
            "a similarity is from 0 to 1, not {similarity}"
        )));
    }
    let short = binomial_at_most(F::BITS, similarity.acos() / PI).take_while(|&share| share < 0.99);
    Ok(short.count() as u32)
}

/// The similarity at which `distance` is the expected distance; 0 from half of the bits on.
pub fn estimated_similarity<F: Fingerprint>(distance: u32) -> f64 {
    (PI * f64::from(distance.min(F::BITS)) / f64::from(F::BITS)).cos().max(0.0)
}

/// The probability that two documents with nothing in common lie within `radius`. Among `n` of
/// them, expect `n(n − 1)/2` times this many false pairs.
pub fn chance_within<F: Fingerprint>(radius: u32) -> f64 {
    binomial_at_most(F::BITS, 0.5).nth(radius as usize).map_or(1.0, |chance| chance.min(1.0))
}

/// The binomial distribution function at 0, 1, … `bits`.
pub(crate) fn binomial_at_most(bits: u32, chance: f64) -> impl Iterator<Item = f64> {
    let (mut exactly, mut sum) = ((1.0 - chance).powi(bits as i32), 0.0);
    (0..=bits).map(move |errors| {
        sum += exactly;
        exactly *= f64::from(bits - errors) / f64::from(errors + 1) * chance / (1.0 - chance);
        sum
    })
}
