//! What makes one record a duplicate of another. Every removal is decided here: those of one run,
//! of `--seen`, of `filter` and of Spark.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::Zeroable;

use super::profile::{Gist, Head, Profile, ValueProfile};
use crate::text::shingles::{exact_features, jaccard, join_at_least_one, shared};
use crate::text::{By, Record, Spelling, details, grams};

/// In a text of fewer words, one number or sign is too much of the meaning to be outvoted.
const SHORT_WORDS: usize = 100;

/// How records are cut into features, and how alike two must be.
#[derive(Clone, Copy)]
pub struct Rule {
    pub threshold: f64,
    pub by: By,
    pub ngram: u32,
    pub spelling: Spelling,
    /// Whether the whole texts' n-grams alone decide.
    pub is_loose: bool,
}

/// What the rule says of two records.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// They are duplicates, and their whole texts have this Jaccard index.
    Duplicate(f64),
    /// The whole texts reach the threshold, but they differ in a value, a detail or their markup.
    Spared,
    /// The whole texts do not reach the threshold.
    Different,
}

impl Rule {
    pub fn judge(&self, a: &Profile, b: &Profile) -> Verdict {
        let similarity = jaccard(a.features(), b.features());
        if similarity < self.threshold {
            Verdict::Different
        } else if may_match(a.gist(), b.gist()) && self.values_match(a, b) {
            Verdict::Duplicate(similarity)
        } else {
            Verdict::Spared
        }
    }

    /// Values are compared one by one. If one record has fewer, those of the other must lie in its text.
    fn values_match(&self, a: &Profile, b: &Profile) -> bool {
        match a.gist().values.cmp(&b.gist().values) {
            Ordering::Less => b.values().all(|value| self.lies_in(value, a.features())),
            Ordering::Greater => a.values().all(|value| self.lies_in(value, b.features())),
            Ordering::Equal => self.counterparts_match(a, b),
        }
    }

    fn counterparts_match(&self, a: &Profile, b: &Profile) -> bool {
        a.values().zip(b.values()).all(|(a, b)| {
            // Two values without words are told apart by their details alone.
            let are_alike =
                a.features == b.features || jaccard(a.features, b.features) >= self.threshold;
            are_alike && details_agree(a.head, b.head)
        })
    }

    /// Whether enough of a value is in the set of n-grams of another record's whole `text`.
    fn lies_in(&self, value: ValueProfile, text: &[u64]) -> bool {
        let is_in_text = |gram: &u64| text.binary_search(gram).is_ok();
        if !value.surroundings.is_empty() {
            return value.surroundings.iter().any(is_in_text);
        }

        // To look a few n-grams up is quicker than to walk both sets.
        let count = if value.features.len() < text.len() / 16 {
            value.features.iter().filter(|gram| is_in_text(gram)).count()
        } else {
            shared(value.features, text)
        };
        value.features.is_empty() || count as f64 / value.features.len() as f64 >= self.threshold
    }

    /// A record's profile and its length in words, or `None` if it has no words.
    pub fn profile(&self, record: &Record) -> Option<(Profile, usize)> {
        let markup = if self.is_loose { 0 } else { record.markup };
        if self.by == By::Exact || record.is_verbatim {
            return Some((exact_profile(&record.text, markup)?, 1));
        }

        let mut features = self.units(&record.text);
        let unit_count = features.len();
        if unit_count == 0 {
            return None;
        }
        let length = match self.by {
            By::Characters => features.split(|&unit| unit == u64::from(b' ')).count(),
            _ => unit_count,
        };
        join_at_least_one(&mut features, self.ngram);

        let mut gist = Gist { markup, ..Gist::zeroed() };
        let values = if self.is_loose {
            Vec::new()
        } else {
            self.encode_values(record, &features, &mut gist)
        };
        grams::make_set(&mut features);
        gist.whole = self.head(&record.text, unit_count, features.len());
        Some((Profile::new(gist, &features, &values), length))
    }

    /// The words, symbols or characters that n-grams are made of.
    fn units(&self, text: &str) -> Vec<u64> {
        grams::units(text, self.by, self.spelling)
    }

    /// Encodes the record's values, and counts them in `gist`. `whole_grams` are in the order of the text.
    fn encode_values(&self, record: &Record, whole_grams: &[u64], gist: &mut Gist) -> Vec<u64> {
        // By characters, a space follows each stretch that has any.
        let step = |units: usize| units + usize::from(self.by == By::Characters && units > 0);
        let mut encoded = Vec::new();
        let mut first_unit = 0;
        let mut previous_end = 0;
        for span in &record.values {
            first_unit += step(self.units(&record.text[previous_end..span.start]).len());
            let text = &record.text[span.clone()];
            let mut features = self.units(text);
            let unit_count = features.len();
            let surroundings = self.surroundings(first_unit..first_unit + unit_count, whole_grams);
            join_at_least_one(&mut features, self.ngram);
            grams::make_set(&mut features);

            let head = self.head(text, unit_count, features.len());
            let head = Head { surroundings: surroundings.len() as u16, ..head };
            ValueProfile { head, features: &features, surroundings }.encode(&mut encoded);
            gist.values += 1;
            gist.long_values += u32::from(features.len() > 1);
            first_unit += step(unit_count);
            previous_end = span.end;
        }
        encoded
    }

    /// The whole text's n-grams that hold all these units, if they are fewer than an n-gram.
    fn surroundings<'g>(&self, units: Range<usize>, whole_grams: &'g [u64]) -> &'g [u64] {
        if units.is_empty() || units.len() >= self.ngram as usize {
            return &[];
        }
        let first = units.end.saturating_sub(self.ngram as usize);
        whole_grams.get(first..whole_grams.len().min(units.start + 1)).unwrap_or_default()
    }

    fn head(&self, text: &str, units: usize, features: usize) -> Head {
        let mut head = Head { features: features as u32, ..Head::zeroed() };
        if self.is_loose || self.by == By::Characters {
            return head;
        }

        // By symbols there are more units than words.
        let is_short =
            units < SHORT_WORDS || self.by == By::Symbols && !grams::has_words(text, SHORT_WORDS);
        let needs_details = is_short || self.threshold == 1.0;
        let may_match_short =
            self.by == By::Symbols || features as f64 * self.threshold <= SHORT_WORDS as f64;
        head.needs_details = needs_details.into();
        if needs_details || may_match_short {
            head.details = details::digest(text);
        }
        head
    }
}

/// The profile of a text that only an equal one matches, or `None` if it is empty.
fn exact_profile(text: &str, markup: u64) -> Option<Profile> {
    let mut features = exact_features(text);
    *features.first_mut()? ^= markup;
    let whole = Head { features: 2, ..Head::zeroed() };
    Some(Profile::new(Gist { whole, ..Gist::zeroed() }, &features, &[]))
}

/// As much of the rule as needs no features.
#[inline]
pub fn may_match(a: Gist, b: Gist) -> bool {
    let have_as_many = a.values == b.values || !a.has_several_values() || !b.has_several_values();
    have_as_many && a.markup == b.markup && details_agree(a.whole, b.whole)
}

#[inline]
fn details_agree(a: Head, b: Head) -> bool {
    a.details == b.details || a.needs_details == 0 && b.needs_details == 0
}
