//! What counts as a match.

use crate::text::shingles::check_ngram;
use crate::text::{By, Spelling, grams};
use crate::{Error, Result};

/// Wording that more different records have is common, and does not count.
const MOST_SHARING: usize = 32;
/// Among at least so many, wording is common too if over half of them have it.
const LEAST_RECORDS_FOR_A_MAJORITY: usize = 4;
/// A text with fewer n-grams would be found by chance, so it must occur whole.
pub const LEAST_NGRAMS: u32 = 4;
/// A text of fewer words occurs whole by chance too.
pub const LEAST_WORDS: usize = 8;
/// A shorter value, such as one answer among several, is no reference unless it is of the first field.
pub const LEAST_WORDS_ALONE: usize = 20;
/// Half of a short reference is a common phrase, so a text needs so many n-grams, or all.
const LEAST_SHARED: u32 = 9;

/// How many of so many different records may have some wording before it is common.
pub fn most_sharing(records: usize) -> usize {
    if records < LEAST_RECORDS_FOR_A_MAJORITY {
        MOST_SHARING
    } else {
        MOST_SHARING.min(records / 2)
    }
}

/// The options that decide what matches.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The least coverage of a match.
    pub coverage: f64,
    pub by: By,
    pub ngram: u32,
}

impl Rule {
    /// Fails if an option is outside its limits.
    pub fn check(self) -> Result<()> {
        let Self { coverage, by, ngram } = self;
        let is_coverage_valid = coverage > 0.0 && coverage <= 1.0;
        if !is_coverage_valid {
            let cause = format!("the coverage is above 0 and at most 1, not {coverage}");
            return Err(Error::invalid(cause));
        }
        if !matches!(by, By::Words | By::Symbols) {
            let cause = format!("passages are found by words or symbols, not by {by}");
            return Err(Error::invalid(cause));
        }
        check_ngram(ngram)
    }

    /// A hash for each word of the text.
    pub fn words(self, text: &str) -> Vec<u64> {
        grams::units(text, self.by, Spelling::Unified)
    }

    /// The n-grams of these words, in their order.
    pub fn ngrams(self, mut words: Vec<u64>) -> Vec<u64> {
        grams::join(&mut words, self.ngram as usize);
        words
    }

    /// The coverage, if a text with `shared` of a reference's `total` n-grams matches it.
    pub fn matches(self, shared: u32, total: u32) -> Option<f64> {
        let coverage = f64::from(shared) / f64::from(total);
        let is_enough = total >= LEAST_NGRAMS && shared >= LEAST_SHARED.min(total);
        (is_enough && coverage >= self.coverage).then_some(coverage)
    }
}
