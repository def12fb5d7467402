//! The texts that have too few n-grams of their own, and match only where they occur whole.
//!
//! A document's runs of eight words are looked up as n-grams are. Where a run is the opening of such a
//! text, a rolling hash over that text's length tells whether the rest follows.

use std::collections::HashSet;

use super::rule::LEAST_WORDS;
use super::table::NgramTable;
use crate::Result;
use crate::text::details;
use crate::text::grams::{self, GOLDEN, append};

/// A text as a sequence of words.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Phrase {
    /// The hash of its first eight words, or 0 if it has fewer.
    pub opening: u64,
    /// How many words it has.
    pub words: u32,
    /// The rolling hash of all its words.
    pub sequence: u64,
}

/// The hash of the eight words that start at each word.
fn openings(words: &[u64]) -> Vec<u64> {
    let mut openings = words.to_vec();
    grams::join(&mut openings, LEAST_WORDS);
    openings
}

impl Phrase {
    pub fn of(words: &[u64]) -> Self {
        let opening = words.get(..LEAST_WORDS).map_or(0, |first| openings(first)[0]);
        Self { opening, words: words.len() as u32, sequence: words.iter().fold(0, append) }
    }
}

/// A hash of a text's words, and of its signs too if it is short. `None` if it has neither.
pub fn key_of_equals(words: &[u64], text: &str) -> Option<u64> {
    let details = if words.len() < LEAST_WORDS { details::digest(text) } else { 0 };
    (!words.is_empty() || details != 0).then(|| words.iter().fold(details, append))
}

/// Where a document has a phrase for the first time.
pub struct Occurrence {
    pub text: u32,
    pub first_word: usize,
    pub words: usize,
}

/// The phrases that are looked for.
pub struct Phrases {
    /// From an opening to the lengths of the phrases that have it.
    lengths: NgramTable,
    /// Each phrase's sequence and the number of its text, ascending.
    sequences: Vec<(u64, u32)>,
}

impl Phrases {
    /// Takes each phrase with the number of its text.
    pub fn new(mut phrases: Vec<(Phrase, u32)>, memory: usize) -> Result<Self> {
        let mut sequences =
            Vec::from_iter(phrases.iter().map(|(phrase, text)| (phrase.sequence, *text)));
        sequences.sort_unstable();

        phrases.sort_unstable();
        phrases.dedup_by_key(|(phrase, _)| (phrase.opening, phrase.words));
        let mut lengths = NgramTable::new(phrases.len(), memory)?;
        for (phrase, _) in &phrases {
            lengths.push(phrase.opening, phrase.words)?;
        }
        lengths.finish()?;
        Ok(Self { lengths, sequences })
    }

    /// The first occurrence of each phrase among these words.
    pub fn find(&self, words: &[u64]) -> Result<Vec<Occurrence>> {
        let openings = if self.sequences.is_empty() { Vec::new() } else { openings(words) };
        let mut likely = self.lengths.sift(&openings);
        if likely.is_empty() {
            return Ok(Vec::new());
        }
        grams::make_set(&mut likely);
        let prefixes = PrefixHashes::new(words);

        let mut occurrences = Vec::new();
        let mut found = HashSet::new();
        let mut buffer = Vec::new();
        for (first_word, &opening) in openings.iter().enumerate() {
            if likely.binary_search(&opening).is_err() {
                continue;
            }
            self.lengths.for_each_value(opening, &mut buffer, |length| {
                let Some(sequence) = prefixes.sequence(first_word, length) else { return };
                for text in with_key(&self.sequences, sequence) {
                    if found.insert(text) {
                        occurrences.push(Occurrence { text, first_word, words: length as usize });
                    }
                }
            })?;
        }
        Ok(occurrences)
    }
}

/// The rolling hash of a text's first words, for each count of them. Any run's hash follows from two.
struct PrefixHashes(Vec<u64>);

impl PrefixHashes {
    fn new(words: &[u64]) -> Self {
        let mut hash = 0;
        let mut hashes = vec![hash];
        for word in words {
            hash = append(hash, word);
            hashes.push(hash);
        }
        Self(hashes)
    }

    /// The [`Phrase::sequence`] of `length` words from `first_word` on, unless the text ends before.
    fn sequence(&self, first_word: usize, length: u32) -> Option<u64> {
        let to_end = self.0.get(first_word + length as usize)?;
        let before = self.0[first_word];
        Some(to_end.wrapping_sub(before.wrapping_mul(GOLDEN.wrapping_pow(length))))
    }
}

/// The values that a key has in ascending pairs.
pub fn with_key<K: Ord + Copy>(pairs: &[(K, u32)], key: K) -> impl Iterator<Item = u32> {
    let first = pairs.partition_point(|&(other, _)| other < key);
    pairs[first..].iter().take_while(move |&&(other, _)| other == key).map(|&(_, value)| value)
}
