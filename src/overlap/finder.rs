//! One pass of one text over the references' table.

use super::passages::{Counts, Passage};
use super::rule::Rule;
use super::table::NgramTable;
use crate::text::grams;
use crate::{Error, Result};

pub(crate) struct Finder {
    pub(super) rule: Rule,
    pub(super) table: NgramTable,
    /// For each reference that is the first with its set, the n-grams that count.
    pub(super) totals: Vec<u32>,
    /// Such a first and a later one with its set, ascending.
    pub(super) copies: Vec<(u32, u32)>,
    pub counts: Counts,
}

impl Finder {
    /// The matches in the order of the references, or `None` for a text without words.
    pub fn find(&self, text: &str) -> Result<Option<Vec<Passage>>> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::InvalidArgument("a text is over the limit of 4 GiB".into()));
        }
        let Some(ngrams) = self.rule.ngrams(text) else { return Ok(None) };
        let (mut likely, mut shared, room) =
            (self.table.sift(&ngrams), Vec::new(), &mut Vec::new());
        grams::make_set(&mut likely);
        // From here on an n-gram is known by its place in `likely`.
        for (place, &ngram) in (0u32..).zip(&likely) {
            self.table
                .for_each_reference(ngram, room, |reference| shared.push((reference, place)))?;
        }
        shared.sort_unstable();
        let (mut passages, mut places) = (Vec::new(), None);
        for own in shared.chunk_by(|a, b| a.0 == b.0) {
            let first = own[0].0;
            let Some(coverage) = self.rule.matches(own.len() as u32, self.totals[first as usize])
            else {
                continue;
            };
            let places =
                places.get_or_insert_with(|| Places::new(text, self.rule, &ngrams, &likely));
            let [start, end] = places.shortest(own.iter().map(|own| own.1)).map(|at| at as usize);
            let copies = &self.copies[self.copies.partition_point(|own| own.0 < first)..];
            let copies = copies.iter().take_while(|own| own.0 == first).map(|own| own.1);
            let passage = |reference| Passage {
                text: 0,
                reference: reference as usize,
                coverage,
                start,
                end,
            };
            passages.extend([first].into_iter().chain(copies).map(passage));
        }
        passages.sort_unstable_by_key(|passage| passage.reference);
        Ok(Some(passages))
    }
}

/// Where some of a text's n-grams are.
struct Places {
    ngram: usize,
    /// Each word's first character, and the one after its last.
    words: Vec<[u32; 2]>,
    /// An n-gram and a word at which it starts, ascending.
    starts: Vec<(u32, u32)>,
}

impl Places {
    fn new(text: &str, rule: Rule, ngrams: &[u64], wanted: &[u64]) -> Self {
        // The starts ascend and so do the ends, so each is counted on from the last.
        let (mut words, mut counted) = (Vec::new(), [(0, 0); 2]);
        grams::for_each_placed(text, rule.by, |_, place| {
            for ((bytes, characters), at) in counted.iter_mut().zip([place.start, place.end]) {
                (*characters, *bytes) = (*characters + text[*bytes..at].chars().count() as u32, at);
            }
            words.push(counted.map(|own| own.1));
        });
        let found = (0..)
            .zip(ngrams)
            .filter_map(|(word, own)| Some((wanted.binary_search(own).ok()? as u32, word)));
        let mut starts = Vec::from_iter(found);
        starts.sort_unstable();
        Self { ngram: rule.ngram as usize, words, starts }
    }

    /// The first of the shortest stretches that hold each of these n-grams.
    fn shortest(&self, ngrams: impl ExactSizeIterator<Item = u32>) -> [u32; 2] {
        let (mut inside, mut missing, mut found) =
            (vec![0u32; ngrams.len()], ngrams.len(), Vec::new());
        for (number, ngram) in (0u32..).zip(ngrams) {
            let own = &self.starts[self.starts.partition_point(|own| own.0 < ngram)..];
            found.extend(own.iter().take_while(|own| own.0 == ngram).map(|own| (own.1, number)));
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
