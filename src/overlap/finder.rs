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
    /// Those that are not common.
    pub counted_ngrams: u32,
}

pub(crate) struct Finder {
    pub(super) rule: Rule,
    pub(super) texts: Vec<Text>,
    pub(super) table: NgramTable,
    pub(super) phrases: Phrases,
    /// The key and the text of each record that only an equal document matches, ascending.
    pub(super) equals: Vec<(u64, u32)>,
    /// None of those has more words.
    pub(super) longest_equal: usize,
    /// A record and a later copy of it, ascending.
    pub(super) copies: Vec<(u32, u32)>,
    pub counts: Counts,
}

struct Match {
    text: u32,
    coverage: f64,
    /// In characters.
    stretch: [u32; 2],
}

impl Finder {
    /// The matches in the order of the references, or `None` for a text without words that has none.
    pub fn find(&self, text: &str) -> Result<Option<Vec<Passage>>> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::invalid("a text is over the limit of 4 GiB"));
        }
        let words = self.rule.words(text);
        let has_words = !words.is_empty();
        let places = LazyCell::new(|| word_places(text, self.rule));
        let mut matches = Vec::new();
        if words.len() <= self.longest_equal
            && let Some(key) = key_of_equals(&words, text)
        {
            let stretch = [0, text.chars().count() as u32];
            matches.extend(with_key(&self.equals, key).map(|text| Match {
                text,
                coverage: 1.0,
                stretch,
            }));
        }
        for Occurrence { text, first_word, words } in self.phrases.find(&words)? {
            let stretch = [places[first_word][0], places[first_word + words - 1][1]];
            matches.push(Match { text, coverage: 1.0, stretch });
        }
        self.find_covered(&self.rule.ngrams(words), || &places, &mut matches)?;
        Ok((has_words || !matches.is_empty()).then(|| self.best_for_each_record(matches)))
    }

    fn find_covered<'p>(
        &self,
        ngrams: &[u64],
        word_places: impl Fn() -> &'p [[u32; 2]],
        matches: &mut Vec<Match>,
    ) -> Result<()> {
        let mut likely = self.table.sift(ngrams);
        grams::make_set(&mut likely);
        // From here on an n-gram is known by its place in `likely`.
        let mut shared = Vec::new();
        let room = &mut Vec::new();
        for (place, &ngram) in (0u32..).zip(&likely) {
            self.table.for_each_reference(ngram, room, |text| shared.push((text, place)))?;
        }
        shared.sort_unstable();
        let places = LazyCell::new(|| Places::new(word_places(), self.rule, ngrams, &likely));
        for of_text in shared.chunk_by(|a, b| a.0 == b.0) {
            let text = of_text[0].0;
            let total = self.texts[text as usize].counted_ngrams;
            if let Some(coverage) = self.rule.matches(of_text.len() as u32, total) {
                let stretch = places.shortest(of_text.iter().map(|&(_, ngram)| ngram));
                matches.push(Match { text, coverage, stretch });
            }
        }
        Ok(())
    }

    /// Of equal coverages the whole record's counts, and then the first value's.
    fn best_for_each_record(&self, mut matches: Vec<Match>) -> Vec<Passage> {
        let record_of = |found: &Match| self.texts[found.text as usize].record;
        matches.sort_unstable_by(|a, b| {
            let by_coverage = b.coverage.total_cmp(&a.coverage);
            record_of(a).cmp(&record_of(b)).then(by_coverage).then(a.text.cmp(&b.text))
        });
        matches.dedup_by_key(|found| record_of(found));
        let mut passages = Vec::new();
        for found in &matches {
            let [start, end] = found.stretch.map(|at| at as usize);
            for record in with_key(&self.copies, record_of(found)).chain([record_of(found)]) {
                passages.push(Passage {
                    text: 0,
                    reference: record as usize,
                    coverage: found.coverage,
                    start,
                    end,
                });
            }
        }
        passages.sort_unstable_by_key(|passage| passage.reference);
        passages
    }
}

/// Each word's first character, and the one after its last.
fn word_places(text: &str, rule: Rule) -> Vec<[u32; 2]> {
    let mut places = Vec::new();
    // The starts ascend and so do the ends, so each is counted on from the last.
    let mut bytes = [0; 2];
    let mut characters = [0; 2];
    grams::for_each_placed(text, rule.by, |_, place| {
        for (side, at) in [place.start, place.end].into_iter().enumerate() {
            characters[side] += text[bytes[side]..at].chars().count() as u32;
            bytes[side] = at;
        }
        places.push(characters);
    });
    places
}

/// Where some of a text's n-grams are.
struct Places<'a> {
    ngram: usize,
    words: &'a [[u32; 2]],
    /// An n-gram and a word at which it starts, ascending.
    starts: Vec<(u32, u32)>,
}

impl<'a> Places<'a> {
    fn new(words: &'a [[u32; 2]], rule: Rule, ngrams: &[u64], wanted: &[u64]) -> Self {
        let start = |(word, ngram)| Some((wanted.binary_search(ngram).ok()? as u32, word));
        let mut starts = Vec::from_iter((0..).zip(ngrams).filter_map(start));
        starts.sort_unstable();
        Self { ngram: rule.ngram as usize, words, starts }
    }

    /// The first of the shortest stretches that hold each of these n-grams.
    fn shortest(&self, ngrams: impl ExactSizeIterator<Item = u32>) -> [u32; 2] {
        let (mut inside, mut missing, mut found) =
            (vec![0u32; ngrams.len()], ngrams.len(), Vec::new());
        for (number, ngram) in (0u32..).zip(ngrams) {
            found.extend(with_key(&self.starts, ngram).map(|word| (word, number)));
        }
        found.sort();
        let (mut best, mut left) = ([0, u32::MAX], 0);
        for &(last, number) in &found {
            missing -= usize::from(inside[number as usize] == 0);
            inside[number as usize] += 1;
            while inside[found[left].1 as usize] > 1 {
                inside[found[left].1 as usize] -= 1;
                left += 1;
            }
            let [start, end] = [
                self.words[found[left].0 as usize][0],
                self.words[last as usize + self.ngram - 1][1],
            ];
            if missing == 0 && end - start < best[1] - best[0] {
                best = [start, end];
            }
        }
        best
    }
}
