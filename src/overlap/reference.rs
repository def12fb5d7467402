//! One record of the reference, cut into the texts that are looked for.

use std::collections::HashSet;

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_128;

use super::phrases::{Phrase, key_of_equals};
use super::rule::{LEAST_NGRAMS, LEAST_WORDS, LEAST_WORDS_ALONE, Rule};
use crate::text::{Record, grams};

/// A shorter value is a role or a label, of which nobody needs to hear.
const LEAST_WORDS_OF_QUESTION: usize = 3;

/// A text that is looked for: the whole record, or one of its values.
pub struct Sought {
    /// Ascending, and each once.
    pub ngrams: Vec<u64>,
    pub phrase: Phrase,
}

/// A record's texts. The default stands for a record that has none, and matches nothing.
#[derive(Default)]
pub(crate) struct Reference {
    /// The whole record first.
    pub(super) texts: Vec<Sought>,
    /// What a document must have to equal it.
    pub(super) key: u64,
    /// Whether its first field has what may be a question, but is too short to be looked for by itself.
    pub(super) has_short_value: bool,
}

impl Sought {
    fn new(words: Vec<u64>, rule: Rule) -> Self {
        let phrase = Phrase::of(&words);
        let mut ngrams = rule.ngrams(words);
        grams::make_set(&mut ngrams);
        Self { ngrams, phrase }
    }
}

impl Reference {
    /// `None` for a record without words or signs.
    pub fn new(record: &Record, rule: Rule) -> Option<Self> {
        let words = rule.words(&record.text);
        let key = key_of_equals(&words, &record.text)?;
        let mut texts = vec![Sought::new(words, rule)];
        let mut known = HashSet::from([texts[0].phrase.sequence]);
        let mut has_short_value = false;

        for (number, span) in record.values.iter().enumerate() {
            let value = Sought::new(rule.words(&record.text[span.clone()]), rule);
            let words = value.phrase.words as usize;
            let stands_alone = words >= LEAST_WORDS_ALONE || number < record.first_field_values;
            let can_match = words >= LEAST_WORDS || value.ngrams.len() >= LEAST_NGRAMS as usize;
            has_short_value |= stands_alone && !can_match && words >= LEAST_WORDS_OF_QUESTION;
            if stands_alone && can_match && known.insert(value.phrase.sequence) {
                texts.push(value);
            }
        }

        // A record that is too short as a whole is counted as that instead.
        has_short_value &= texts[0].phrase.words as usize >= LEAST_WORDS;
        Some(Self { texts, key, has_short_value })
    }

    /// A hash that is equal for the copies of one record.
    pub(super) fn identity(&self) -> u128 {
        let sequences = self.texts.iter().map(|text| text.phrase.sequence);
        xxh3_128(cast_slice(&Vec::from_iter(sequences.chain([self.key]))))
    }
}
