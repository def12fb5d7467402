//! The texts that have too few n-grams of their own, and match only where they occur whole.
//!
//! A document's runs of eight words are looked up as n-grams are. Where one opens such a text, the hash of
//! as many words as that has tells whether it goes on so.

use super::rule::LEAST_WORDS;
use super::table::NgramTable;
use crate::Result;
use crate::text::{details, grams};

const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A text as a sequence of words.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Phrase {
    /// The hash of its first eight.
    pub opening: u64,
    pub words: u32,
    /// The hash of all.
    pub sequence: u64,
}

fn append(hash: u64, word: &u64) -> u64 {
    hash.wrapping_mul(BASE).wrapping_add(*word)
}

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

pub struct Phrases {
    /// From an opening to the lengths of the phrases that have it.
    lengths: NgramTable,
    /// Each phrase's sequence and the number of its text, ascending.
    sequences: Vec<(u64, u32)>,
}

impl Phrases {
    pub fn new(mut phrases: Vec<(Phrase, u32)>, memory: usize) -> Result<Self> {
        let mut sequences =
            Vec::from_iter(phrases.iter().map(|(phrase, text)| (phrase.sequence, *text)));
        sequences.sort_unstable();
        phrases.sort_unstable();
        phrases.dedup_by_key(|(phrase, _)| (phrase.opening, phrase.words));
        let mut lengths = NgramTable::new(phrases.len(), memory)?;
        phrases.iter().try_for_each(|(phrase, _)| lengths.push(phrase.opening, phrase.words))?;
        lengths.finish()?;
        Ok(Self { lengths, sequences })
    }

    pub fn find(&self, words: &[u64]) -> Result<Vec<Occurrence>> {
        let openings = if self.sequences.is_empty() { Vec::new() } else { openings(words) };
        let mut likely = self.lengths.sift(&openings);
        if likely.is_empty() {
            return Ok(Vec::new());
        }
        grams::make_set(&mut likely);
        let mut prefixes = vec![0];
        words.iter().for_each(|word| prefixes.push(append(prefixes[prefixes.len() - 1], word)));

        let mut occurrences = Vec::new();
        let mut found = std::collections::HashSet::new();
        let room = &mut Vec::new();
        let starts = openings
            .iter()
            .enumerate()
            .filter(|(_, opening)| likely.binary_search(opening).is_ok());
        for (first_word, &opening) in starts {
            self.lengths.for_each_reference(opening, room, |length| {
                let Some(end) = prefixes.get(first_word + length as usize) else { return };
                let sequence =
                    end.wrapping_sub(prefixes[first_word].wrapping_mul(BASE.wrapping_pow(length)));
                let texts = with_key(&self.sequences, sequence).filter(|&text| found.insert(text));
                occurrences.extend(texts.map(|text| Occurrence {
                    text,
                    first_word,
                    words: length as usize,
                }));
            })?;
        }
        Ok(occurrences)
    }
}

/// The values that a key has in ascending pairs.
pub fn with_key<K: Ord + Copy>(pairs: &[(K, u32)], key: K) -> impl Iterator<Item = u32> {
    let first = pairs.partition_point(|&(other, _)| other < key);
    pairs[first..].iter().take_while(move |&&(other, _)| other == key).map(|&(_, value)| value)
}
