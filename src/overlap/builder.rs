//! The public way in: the options of a search, and the references that are ready for one.

use std::sync::Arc;

use super::catalogue::Gathering;
use super::finder::Finder;
use super::passages::{Counting, Overlaps};
use super::reference::Reference;
use super::rule::Rule;
use crate::support::debug::debug_as;
use crate::support::progress::{Meter, Stage};
use crate::text::parallel::for_each_record;
use crate::text::{By, Record};
use crate::{Options, Result};

/// How passages are looked for; see [the module](super).
///
/// The result does not depend on the threads or the memory. The references' n-grams take about 16
/// bytes each, and what outgrows the budget goes to the system's temporary folder. About 50 bytes for each
/// reference and value are outside the budget.
#[derive(Clone, Debug)]
#[must_use]
pub struct Overlap {
    pub(crate) rule: Rule,
    pub(crate) options: Options,
}

/// Reference texts that are ready to be looked for, from [`Overlap::against`].
pub struct References {
    finder: Arc<Finder>,
    options: Options,
}

impl Overlap {
    /// The defaults: a coverage of 0.5, on word 5-grams.
    pub fn new() -> Self {
        Self { rule: Rule { coverage: 0.5, by: By::Words, ngram: 5 }, options: Options::new() }
    }

    /// The least share of a reference's n-grams that a text must have: above 0, and at most 1.
    pub fn coverage(mut self, share: f64) -> Self {
        self.rule.coverage = share;
        self
    }

    /// [`By::Words`], or for code [`By::Symbols`].
    pub fn by(mut self, by: By) -> Self {
        self.rule.by = by;
        self
    }

    /// The words in an n-gram, from 1 to 32.
    pub fn ngram(mut self, words: u32) -> Self {
        self.rule.ngram = words;
        self
    }

    /// Takes the memory budget, the threads and the progress callback from `options`.
    pub fn options(mut self, options: &Options) -> Self {
        self.options = options.clone();
        self
    }

    /// Reads the references. It is an error if none has any text.
    pub fn against(&self, references: impl IntoIterator<Item: Into<Record>>) -> Result<References> {
        let rule = self.rule;
        let options = self.options.clone();
        let mut gathering = Gathering::new(rule, &self.options)?;
        let meter = Meter::new(options.observer.as_deref(), Stage::Reading, None);
        for_each_record(
            references,
            options.thread_count(),
            move |record| Reference::new(record, rule).unwrap_or_default(),
            |reference| {
                gathering.push(&reference)?;
                meter.advance(1)
            },
        )?;
        Ok(References { finder: gathering.finish()?.into(), options })
    }
}

impl Default for Overlap {
    fn default() -> Self {
        Self::new()
    }
}

impl References {
    /// Finds the references in each text, which is read once and not kept.
    pub fn search(&self, texts: impl IntoIterator<Item: Into<Record>>) -> Result<Overlaps> {
        let finder = self.finder.clone();
        let mut passages = Vec::new();
        let mut counting = Counting::new(finder.counts);
        let meter = Meter::new(self.options.observer.as_deref(), Stage::Reading, None);
        for_each_record(
            texts,
            self.options.thread_count(),
            move |record| finder.find(record.text()),
            |found| {
                let mut found = found?.unwrap_or_default();
                counting.push(&mut found);
                passages.append(&mut found);
                meter.advance(1)
            },
        )?;
        Ok(Overlaps { passages, counts: counting.counts })
    }
}

debug_as!(<> References, "References", |references| { counts: references.finder.counts });
