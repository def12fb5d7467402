//! What a deduplication is asked to do.

use std::path::PathBuf;

use super::blocks::Sketcher;
use super::preference::Prefer;
use crate::text::By;
use crate::text::shingles::check_ngram;
use crate::{Error, Options, Result, Width};

/// Below this, blocks are so short that unrelated texts crowd them.
const LEAST_JACCARD: f64 = 0.3;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub jaccard: f64,
    pub by: By,
    pub ngram: Option<u32>,
    pub width: Width,
    pub prefer: Prefer,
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
    pub fn sketcher(&self) -> Result<Sketcher> {
        self.ngram.map_or(Ok(()), check_ngram)?;
        if !(LEAST_JACCARD..=1.0).contains(&self.jaccard) {
            return Err(Error::InvalidArgument(format!(
                "the threshold is a Jaccard index from {LEAST_JACCARD} to 1, not {}",
                self.jaccard
            )));
        } else if self.batch.is_some() && self.seen.is_none() {
            return Err(Error::InvalidArgument(
                "a batch needs an index to be remembered in; set `seen`".into(),
            ));
        }
        Ok(Sketcher::new(self.threshold(), self.by, self.ngram(), self.width))
    }
}
