//! What a deduplication is asked to do.

use std::path::PathBuf;

use super::preference::Prefer;
use super::rule::Rule;
use super::sketch::Sketcher;
use crate::text::shingles::check_ngram;
use crate::text::{By, Recipe, Spelling};
use crate::{Error, Options, Result, Width};

/// Below this, bands are so short that unrelated texts crowd them.
const LEAST_JACCARD: f64 = 0.3;

/// The method of [`Dedup`](super::Dedup) with the same name describes each.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub jaccard: f64,
    pub by: By,
    pub ngram: Option<u32>,
    pub width: Width,
    pub prefer: Prefer,
    pub is_loose: bool,
    pub against_only: bool,
    pub seen: Option<PathBuf>,
    pub batch: Option<String>,
    pub options: Options,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            jaccard: 0.7,
            by: By::Words,
            ngram: None,
            width: Recipe::Shingles(3).default_width(),
            prefer: Prefer::First,
            is_loose: false,
            against_only: false,
            seen: None,
            batch: None,
            options: Options::new(),
        }
    }
}

impl Settings {
    /// The threshold in effect.
    pub fn threshold(&self) -> f64 {
        if self.by == By::Exact { 1.0 } else { self.jaccard }
    }

    /// The length of an n-gram in effect.
    pub fn ngram(&self) -> u32 {
        match self.ngram {
            Some(length) if self.by != By::Exact => length,
            _ => self.by.default_ngram(),
        }
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        if let Some(length) = self.ngram {
            check_ngram(length)?;
        }
        if !(LEAST_JACCARD..=1.0).contains(&self.jaccard) {
            return Err(Error::invalid(format!(
                "the threshold is a Jaccard index from {LEAST_JACCARD} to 1, not {}",
                self.jaccard
            )));
        }
        if self.batch.is_some() && self.seen.is_none() {
            return Err(Error::invalid("a batch needs an index to be remembered in; set `seen`"));
        }
        Ok(())
    }

    pub fn rule(&self, spelling: Spelling) -> Rule {
        Rule {
            threshold: self.threshold(),
            by: self.by,
            ngram: self.ngram(),
            spelling,
            is_loose: self.is_loose,
        }
    }

    pub fn sketcher(&self, spelling: Spelling) -> Sketcher {
        Sketcher::new(self.rule(spelling), self.width)
    }
}
