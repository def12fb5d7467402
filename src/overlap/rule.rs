//! What counts as a match.

use crate::text::shingles::check_ngram;
use crate::text::{By, grams};
use crate::{Error, Result};

/// An n-gram that more different references have is their common wording, and does not count.
pub const MOST_SHARING: usize = 32;
/// A reference with fewer n-grams would be found by chance.
pub const LEAST_NGRAMS: u32 = 4;
/// Half of a short reference is a common phrase, so a text needs so many n-grams, or all.
const LEAST_SHARED: u32 = 9;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub coverage: f64,
    pub by: By,
    pub ngram: u32,
}

impl Rule {
    pub fn check(self) -> Result<()> {
        let cause = match self {
            Self { coverage, .. } if !(coverage > 0.0 && coverage <= 1.0) => {
                format!("the coverage is above 0 and at most 1, not {coverage}")
            }
            Self { by: By::Words | By::Symbols, ngram, .. } => return check_ngram(ngram),
            Self { by, .. } => format!("passages are found by words or symbols, not by {by}"),
        };
        Err(Error::InvalidArgument(cause))
    }

    /// A text's n-grams in their order, or `None` if it has no words.
    pub fn ngrams(self, text: &str) -> Option<Vec<u64>> {
        let mut units = Some(grams::units(text, self.by)).filter(|units| !units.is_empty())?;
        grams::join(&mut units, self.ngram as usize);
        Some(units)
    }

    pub fn set(self, text: &str) -> Option<Vec<u64>> {
        let mut ngrams = self.ngrams(text)?;
        grams::make_set(&mut ngrams);
        Some(ngrams)
    }

    /// The coverage, if a text with `shared` of a reference's `total` n-grams matches it.
    pub fn matches(self, shared: u32, total: u32) -> Option<f64> {
        let coverage = f64::from(shared) / f64::from(total);
        let is_enough = total >= LEAST_NGRAMS && shared >= LEAST_SHARED.min(total);
        (is_enough && coverage >= self.coverage).then_some(coverage)
    }
}
