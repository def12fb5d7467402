//! One pass of one text over the references' table.

use std::cell::LazyCell;

use super::passages::{Counts, Passage};
use super::phrases::{Occurrence, Phrases, key_of_equals, with_key};
use super::rule::Rule;
use super::table::NgramTable;
use crate::text::grams;
use crate::{Error, Result};

/// A reference as a whole, or one of its values.
#[derive(Clone, Copy)]
pub struct Text {
    pub record: u32,
    /// How many of its n-grams are not common.
    pub counted_ngrams: u32,
}

/// The references, in the form in which they are looked for.
pub(crate) struct Finder {
    pub(super) rule: Rule,
    /// Everything else knows a text by its number here.
    pub(super) texts: Vec<Text>,
    /// From an n-gram that is not common to the texts that have it.
    pub(super) table: NgramTable,
    pub(super) phrases: Phrases,
    /// The key and the text of each record that only an equal document matches, ascending.
    pub(super) equals: Vec<(u64, u32)>,
    /// None of those has more words.
    pub(super) longest_equal: usize,
    /// A record and a later copy of it, ascending.
    pub(super) copies: Vec<(u32, u32)>,
    /// The totals that do not depend on what is searched.
    pub counts: Counts,
}

/// A stretch of a document, counted in characters.
#[derive(Clone, Copy)]
struct Stretch {
    start: u32,
    end: u32,
}

impl Stretch {
    fn length(self) -> u32 {
        self.end - self.start
    }
}

/// One of the references' texts, and where a document has it.
struct Match {
    text: u32,
    coverage: f64,
    stretch: Stretch,
}

/// An n-gram that a document has in common with one of the references' texts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SharedNgram {
    text: u32,
    /// Its number among the document's n-grams that passed the filter.
    ngram: u32,
}

impl Finder {
    /// The matches in the order of the references, or `None` for a document without words that has none.
    pub fn find(&self, document: &str) -> Result<Option<Vec<Passage>>> {
        if u32::try_from(document.len()).is_err() {
            return Err(Error::invalid("a text is over the limit of 4 GiB"));
        }
        let words = self.rule.words(document);
        let has_words = !words.is_empty();
        // These are slow to find, and only a match needs them.
        let stretches = LazyCell::new(|| word_stretches(document, self.rule));

        let mut matches = Vec::new();
        self.find_equal(document, &words, &mut matches);
        for Occurrence { text, first_word, words } in self.phrases.find(&words)? {
            let stretch = stretch_of(&stretches, first_word, first_word + words - 1);
            matches.push(Match { text, coverage: 1.0, stretch });
        }
        self.find_covered(&self.rule.ngrams(words), || &stretches, &mut matches)?;

        Ok((has_words || !matches.is_empty()).then(|| self.best_for_each_record(matches)))
    }

    /// Adds the records that only an equal document matches, if this is one.
    fn find_equal(&self, document: &str, words: &[u64], matches: &mut Vec<Match>) {
        if words.len() <= self.longest_equal
            && let Some(key) = key_of_equals(words, document)
        {
            let stretch = Stretch { start: 0, end: document.chars().count() as u32 };
            for text in with_key(&self.equals, key) {
                matches.push(Match { text, coverage: 1.0, stretch });
            }
        }
    }

    /// Adds the texts that have enough of their n-grams among these.
    fn find_covered<'s>(
        &self,
        ngrams: &[u64],
        word_stretches: impl Fn() -> &'s [Stretch],
        matches: &mut Vec<Match>,
    ) -> Result<()> {
        let mut likely = self.table.sift(ngrams);
        grams::make_set(&mut likely);

        // From here on an n-gram is known by its number in `likely`.
        let mut shared = Vec::new();
        let mut buffer = Vec::new();
        for (ngram, &hash) in (0u32..).zip(&likely) {
            let note = |text| shared.push(SharedNgram { text, ngram });
            self.table.for_each_value(hash, &mut buffer, note)?;
        }
        shared.sort_unstable();

        let locator = LazyCell::new(|| Locator::new(word_stretches(), self.rule, ngrams, &likely));
        for of_text in shared.chunk_by(|a, b| a.text == b.text) {
            let text = of_text[0].text;
            let total = self.texts[text as usize].counted_ngrams;
            if let Some(coverage) = self.rule.matches(of_text.len() as u32, total) {
                matches.push(Match { text, coverage, stretch: locator.shortest_holding(of_text) });
            }
        }
        Ok(())
    }

    /// One passage for each record that has a match, and for each of its copies. Among equal
    /// coverages, the whole record comes before its values, and those in their order.
    fn best_for_each_record(&self, mut matches: Vec<Match>) -> Vec<Passage> {
        let record_of = |found: &Match| self.texts[found.text as usize].record;
        matches.sort_unstable_by(|a, b| {
            let by_coverage = b.coverage.total_cmp(&a.coverage);
            record_of(a).cmp(&record_of(b)).then(by_coverage).then(a.text.cmp(&b.text))
        });
        matches.dedup_by_key(|found| record_of(found));

        let mut passages = Vec::new();
        for found in &matches {
            let original = record_of(found);
            for record in with_key(&self.copies, original).chain([original]) {
                passages.push(Passage {
                    // The document gets its number when it is counted.
                    text: 0,
                    reference: record as usize,
                    coverage: found.coverage,
                    start: found.stretch.start as usize,
                    end: found.stretch.end as usize,
                });
            }
        }
        passages.sort_unstable_by_key(|passage| passage.reference);
        passages
    }
}

/// Turns ascending offsets in a text's bytes into offsets in its characters, each from the last.
#[derive(Default)]
struct CharacterCounter {
    bytes: usize,
    characters: u32,
}

impl CharacterCounter {
    fn count_to(&mut self, text: &str, offset: usize) -> u32 {
        self.characters += text[self.bytes..offset].chars().count() as u32;
        self.bytes = offset;
        self.characters
    }
}

/// Where each word of the document is.
fn word_stretches(document: &str, rule: Rule) -> Vec<Stretch> {
    // Words may overlap, but their starts ascend and so do their ends.
    let mut starts = CharacterCounter::default();
    let mut ends = CharacterCounter::default();
    let mut stretches = Vec::new();
    grams::for_each_with_span(document, rule.by, |_, span| {
        let start = starts.count_to(document, span.start);
        let end = ends.count_to(document, span.end);
        stretches.push(Stretch { start, end });
    });
    stretches
}

/// The stretch from the start of one word to the end of another.
fn stretch_of(words: &[Stretch], first: usize, last: usize) -> Stretch {
    Stretch { start: words[first].start, end: words[last].end }
}

/// Knows where some of a document's n-grams are.
struct Locator<'a> {
    words_in_ngram: usize,
    words: &'a [Stretch],
    /// An n-gram's number and a word at which it starts, ascending.
    starts: Vec<(u32, u32)>,
}

/// One occurrence of a wanted n-gram.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    first_word: u32,
    /// Which of the wanted n-grams it is.
    which: u32,
}

impl<'a> Locator<'a> {
    /// `ngrams` are all of the document's in their order, and `likely` is the set of those to locate.
    fn new(words: &'a [Stretch], rule: Rule, ngrams: &[u64], likely: &[u64]) -> Self {
        let mut starts = Vec::new();
        for (first_word, ngram) in (0u32..).zip(ngrams) {
            if let Ok(number) = likely.binary_search(ngram) {
                starts.push((number as u32, first_word));
            }
        }
        starts.sort_unstable();
        Self { words_in_ngram: rule.ngram as usize, words, starts }
    }

    /// The first of the shortest stretches that hold each of these n-grams.
    fn shortest_holding(&self, wanted: &[SharedNgram]) -> Stretch {
        let mut sightings = Vec::new();
        for (which, shared) in (0u32..).zip(wanted) {
            let first_words = with_key(&self.starts, shared.ngram);
            sightings.extend(first_words.map(|first_word| Sighting { first_word, which }));
        }
        sightings.sort();

        // A window slides over the sightings. It drops its first whenever it has that n-gram again.
        let mut times_inside = vec![0u32; wanted.len()];
        let mut missing = wanted.len();
        let mut first = 0;
        let mut best = Stretch { start: 0, end: u32::MAX };
        for last in &sightings {
            missing -= usize::from(times_inside[last.which as usize] == 0);
            times_inside[last.which as usize] += 1;
            while times_inside[sightings[first].which as usize] > 1 {
                times_inside[sightings[first].which as usize] -= 1;
                first += 1;
            }

            let last_word = last.first_word as usize + self.words_in_ngram - 1;
            let window = stretch_of(self.words, sightings[first].first_word as usize, last_word);
            if missing == 0 && window.length() < best.length() {
                best = window;
            }
        }
        best
    }
}
