//! From the references' n-grams to their table, by one sort.

use std::ops::Range;

use super::finder::{Finder, Text};
use super::passages::Counts;
use super::phrases::{Phrase, Phrases, with_key};
use super::reference::Reference;
use super::rule::{LEAST_NGRAMS, LEAST_WORDS, Rule, most_sharing};
use super::table::NgramTable;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::{Keyed, Sorter};
use crate::{Error, Options, Result};

/// Takes the references one by one, and makes a [`Finder`] of them.
///
/// A *record* is a reference as it was given, and its *texts* are what is looked for: itself and its values.
pub(crate) struct Gathering<'a> {
    rule: Rule,
    options: &'a Options,
    /// Each n-gram with the number of its text.
    postings: Sorter<Keyed>,
    posting_count: usize,
    texts: Vec<Text>,
    /// One for each text.
    phrases: Vec<Phrase>,
    /// For each record that has any text, 96 bits that tell it from others and then its number.
    identities: Sorter<u128>,
    /// For each record, what a document must have to equal it.
    keys: Vec<u64>,
    /// The records that take no part after all, ascending.
    withdrawn: Vec<Range<u32>>,
    /// For [`Counts::with_short_value`].
    with_short_value: usize,
}

/// Copies of a record count as one, for which the first stands.
struct Originals {
    /// One for each record.
    is_original: Vec<bool>,
    /// An original and a later copy of it, ascending.
    copies: Vec<(u32, u32)>,
    /// How many of them may have some wording before it is common.
    most_sharing: usize,
}

/// How the texts are looked for that have too few n-grams to be found by those.
struct WholeTexts {
    /// Each text that matches wherever it occurs whole, with its number.
    phrases: Vec<(Phrase, u32)>,
    /// These two become the [`Finder`]'s.
    equals: Vec<(u64, u32)>,
    longest_equal: usize,
    /// These two become those of [`Counts`].
    too_short: usize,
    too_common: usize,
}

impl<'a> Gathering<'a> {
    pub fn new(rule: Rule, options: &'a Options) -> Result<Self> {
        rule.check()?;
        let folder = || std::env::temp_dir().into();
        Ok(Self {
            rule,
            options,
            // Larger buffers sort no faster, and fresh memory is dearer than a spill.
            postings: Sorter::new(folder(), (options.memory / 4).min(64 << 20), 1),
            posting_count: 0,
            texts: Vec::new(),
            phrases: Vec::new(),
            identities: Sorter::new(folder(), options.memory / 16, 1),
            keys: Vec::new(),
            withdrawn: Vec::new(),
            with_short_value: 0,
        })
    }

    pub fn push(&mut self, reference: &Reference) -> Result<()> {
        if self.keys.len().max(self.texts.len() + reference.texts.len()) >= u32::MAX as usize {
            let cause = format!("one search takes at most {} references and values", u32::MAX);
            return Err(Error::invalid(cause));
        }

        let record = self.keys.len() as u32;
        self.keys.push(reference.key);
        self.with_short_value += usize::from(reference.has_short_value);
        if !reference.texts.is_empty() {
            self.identities.push(reference.identity() << 32 | u128::from(record))?;
        }

        for text in &reference.texts {
            let serial = self.texts.len() as u64;
            self.texts.push(Text { record, counted_ngrams: 0 });
            self.phrases.push(text.phrase);
            self.posting_count += text.ngrams.len();
            for ngrams in text.ngrams.chunks(1 << 12) {
                self.postings.extend(ngrams.iter().map(|&key| Keyed { key, serial }))?;
            }
        }
        Ok(())
    }

    /// Takes back the latest `count` references.
    #[cfg(feature = "documents")]
    pub fn withdraw(&mut self, count: usize) {
        let end = self.keys.len() as u32;
        self.withdrawn.push(end - count as u32..end);
    }

    pub fn finish(mut self) -> Result<Finder> {
        let originals = self.find_originals()?;
        if !originals.is_original.contains(&true) {
            let cause = "there are no references with any text, so nothing could match";
            return Err(Error::invalid(cause));
        }
        let table = self.fill_table(&originals)?;
        let whole = self.choose_whole_texts(&originals);

        let counts = Counts {
            references: self.keys.len(),
            too_short: whole.too_short,
            too_common: whole.too_common,
            with_short_value: self.with_short_value,
            ..Counts::default()
        };
        Ok(Finder {
            rule: self.rule,
            table,
            phrases: Phrases::new(whole.phrases, self.options.memory / 4)?,
            equals: whole.equals,
            longest_equal: whole.longest_equal,
            texts: self.texts,
            copies: originals.copies,
            counts,
        })
    }

    fn find_originals(&mut self) -> Result<Originals> {
        let empty = Sorter::new(std::env::temp_dir().into(), 0, 1);
        let identities = std::mem::replace(&mut self.identities, empty);

        let mut is_original = vec![false; self.keys.len()];
        let mut copies = Vec::new();
        let mut latest_identity = None;
        let mut latest_original = 0;
        identities.drain(usize::MAX, |&packed| -> Result<()> {
            let identity = packed >> 32;
            let record = packed as u32;
            if self.is_withdrawn(record) {
                return Ok(());
            }
            if latest_identity == Some(identity) {
                copies.push((latest_original, record));
            } else {
                latest_identity = Some(identity);
                latest_original = record;
                is_original[record as usize] = true;
            }
            Ok(())
        })?;
        copies.sort_unstable();

        let original_count = is_original.iter().filter(|&&is_original| is_original).count();
        Ok(Originals { is_original, copies, most_sharing: most_sharing(original_count) })
    }

    fn is_withdrawn(&self, record: u32) -> bool {
        let next = self.withdrawn.partition_point(|records| records.end <= record);
        self.withdrawn.get(next).is_some_and(|records| records.contains(&record))
    }

    /// Makes the table of the n-grams that are not common, and counts those for each text.
    fn fill_table(&mut self, originals: &Originals) -> Result<NgramTable> {
        let meter = Meter::new(self.options.observer.as_deref(), Stage::Reading, None);
        let mut table = NgramTable::new(self.posting_count, self.options.memory)?;
        let mut holders = Holders::new(originals.most_sharing);
        let texts = &mut self.texts;

        self.postings.finish()?;
        self.postings.read().for_each(|postings| {
            for &Keyed { key, serial } in postings {
                if key != holders.ngram {
                    holders.move_into(&mut table, texts)?;
                    holders.ngram = key;
                }
                let record = texts[serial as usize].record;
                if originals.is_original[record as usize] {
                    holders.add(serial as u32, texts);
                }
            }
            meter.advance(0)
        })?;
        holders.move_into(&mut table, texts)?;
        table.finish()?;
        Ok(table)
    }

    /// Decides how to look for each text that the table has too few n-grams of.
    fn choose_whole_texts(&self, originals: &Originals) -> WholeTexts {
        let lacks_ngrams = |&number: &usize| {
            let Text { record, counted_ngrams } = self.texts[number];
            originals.is_original[record as usize] && counted_ngrams < LEAST_NGRAMS
        };
        let mut lacking = Vec::from_iter((0..self.texts.len()).filter(lacks_ngrams));
        lacking.sort_unstable_by_key(|&number| self.phrases[number]);

        let mut whole = WholeTexts {
            phrases: Vec::new(),
            equals: Vec::new(),
            longest_equal: LEAST_WORDS,
            too_short: 0,
            too_common: 0,
        };
        for alike in lacking.chunk_by(|&a, &b| self.phrases[a] == self.phrases[b]) {
            let phrase = self.phrases[alike[0]];
            let is_short = (phrase.words as usize) < LEAST_WORDS;
            let matches_anywhere = !is_short && alike.len() <= originals.most_sharing;
            for &number in alike {
                if matches_anywhere {
                    whole.phrases.push((phrase, number as u32));
                }

                // What follows concerns only a whole record, which is the first of its texts.
                let record = self.texts[number].record;
                let is_value = number > 0 && self.texts[number - 1].record == record;
                if is_value {
                    continue;
                }
                let count = if is_short { &mut whole.too_short } else { &mut whole.too_common };
                *count += 1 + with_key(&originals.copies, record).count();
                if !matches_anywhere {
                    whole.equals.push((self.keys[record as usize], number as u32));
                    whole.longest_equal = whole.longest_equal.max(phrase.words as usize);
                }
            }
        }
        whole.equals.sort_unstable();
        whole
    }
}

/// The texts that have one n-gram.
struct Holders {
    ngram: u64,
    /// Their numbers, ascending. No more are added once the n-gram is common.
    numbers: Vec<u32>,
    /// How many records they belong to.
    records: usize,
    most_sharing: usize,
}

impl Holders {
    fn new(most_sharing: usize) -> Self {
        Self { ngram: 0, numbers: Vec::new(), records: 0, most_sharing }
    }

    fn is_common(&self) -> bool {
        self.records > self.most_sharing
    }

    #[inline]
    fn add(&mut self, number: u32, texts: &[Text]) {
        if self.is_common() {
            return;
        }
        let record_of = |number: u32| texts[number as usize].record;
        let is_new_record =
            self.numbers.last().is_none_or(|&last| record_of(last) != record_of(number));
        self.records += usize::from(is_new_record);
        self.numbers.push(number);
    }

    /// Lists and counts the n-gram for each of them unless it is common, and then forgets them.
    fn move_into(&mut self, table: &mut NgramTable, texts: &mut [Text]) -> Result<()> {
        if !self.is_common() {
            for &number in &self.numbers {
                texts[number as usize].counted_ngrams += 1;
                table.push(self.ngram, number)?;
            }
        }
        self.numbers.clear();
        self.records = 0;
        Ok(())
    }
}
