//! What a deduplication is asked to do.

use std::path::PathBuf;

use super::preference::Prefer;
use super::rule::Rule;
use super::sketch::Sketcher;
use crate::text::shingles::check_ngram;
use crate::text::{By, Spelling};
use crate::{Error, Options, Result, Width};

/// Below this, bands are so short that unrelated texts crowd them.
const LEAST_JACCARD: f64 = 0.3;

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

impl Settings {
    pub fn threshold(&self) -> f64 {
        if self.by == By::Exact { 1.0 } else { self.jaccard }
    }

    pub fn ngram(&self) -> u32 {
        self.ngram.filter(|_| self.by != By::Exact).unwrap_or(self.by.default_ngram())
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        self.ngram.map_or(Ok(()), check_ngram)?;
        if !(LEAST_JACCARD..=1.0).contains(&self.jaccard) {
            return Err(Error::invalid(format!(
                "the threshold is a Jaccard index from {LEAST_JACCARD} to 1, not {}",
                self.jaccard
            )));
        } else if self.batch.is_some() && self.seen.is_none() {
            return Err(Error::invalid("a batch needs an index to be remembered in; set `seen`"));
        }
        Ok(())
    }

    pub fn sketcher(&self, spelling: Spelling) -> Sketcher {
        let Self { by, is_loose, width, .. } = *self;
        let rule =
            Rule { threshold: self.threshold(), by, ngram: self.ngram(), spelling, is_loose };
        Sketcher::new(rule, width)
    }
}
