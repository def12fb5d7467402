//! From the references' n-grams to their table, by one sort.

use std::ops::Range;

use super::finder::{Finder, Text};
use super::passages::Counts;
use super::phrases::{Phrase, Phrases, with_key};
use super::reference::Reference;
use super::rule::{LEAST_NGRAMS, LEAST_WORDS, Rule, most_sharing};
use super::table::NgramTable;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::{Posting, Sorter};
use crate::{Error, Options, Result};

/// A record is a reference as it was given, and its *texts* are what is looked for: itself and its values.
pub(crate) struct Gathering<'a> {
    rule: Rule,
    options: &'a Options,
    /// Each n-gram with the number of its text.
    postings: Sorter<Posting>,
    posting_count: usize,
    texts: Vec<Text>,
    phrases: Vec<Phrase>,
    /// For each record that has any text, 96 bits that tell it from others and then its position.
    identities: Sorter<u128>,
    /// For each record, what a document must have to equal it.
    keys: Vec<u64>,
    withdrawn: Vec<Range<u32>>,
    with_short_value: usize,
}

/// Copies of a record count as one, for which the first stands.
struct Originals {
    is_original: Vec<bool>,
    /// An original and a later copy of it, ascending.
    copies: Vec<(u32, u32)>,
    /// How many of them may have some wording before it is common.
    most_sharing: usize,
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
                self.postings.extend(ngrams.iter().map(|&key| Posting { key, serial }))?;
            }
        }
        Ok(())
    }

    /// The latest references take no part after all.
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
        let lacks_ngrams = |&number: &usize| {
            let Text { record, counted_ngrams } = self.texts[number];
            originals.is_original[record as usize] && counted_ngrams < LEAST_NGRAMS
        };
        let mut lacking = Vec::from_iter((0..self.texts.len()).filter(lacks_ngrams));
        lacking.sort_unstable_by_key(|&number| self.phrases[number]);

        let mut counts = Counts {
            references: self.keys.len(),
            with_short_value: self.with_short_value,
            ..Counts::default()
        };
        let mut phrases = Vec::new();
        let mut equals = Vec::new();
        let mut longest_equal = LEAST_WORDS;
        for alike in lacking.chunk_by(|&a, &b| self.phrases[a] == self.phrases[b]) {
            let phrase = self.phrases[alike[0]];
            let is_short = (phrase.words as usize) < LEAST_WORDS;
            let can_occur = !is_short && alike.len() <= originals.most_sharing;
            for &number in alike {
                let record = self.texts[number].record;
                if can_occur {
                    phrases.push((phrase, number as u32));
                }
                if number > 0 && self.texts[number - 1].record == record {
                    continue;
                }
                let count = if is_short { &mut counts.too_short } else { &mut counts.too_common };
                *count += 1 + with_key(&originals.copies, record).count();
                if !can_occur {
                    equals.push((self.keys[record as usize], number as u32));
                    longest_equal = longest_equal.max(phrase.words as usize);
                }
            }
        }
        equals.sort_unstable();
        Ok(Finder {
            rule: self.rule,
            table,
            phrases: Phrases::new(phrases, self.options.memory / 4)?,
            equals,
            longest_equal,
            texts: self.texts,
            copies: originals.copies,
            counts,
        })
    }

    fn find_originals(&mut self) -> Result<Originals> {
        let mut is_original = vec![false; self.keys.len()];
        let mut copies = Vec::new();
        let mut latest = None;
        let identities = Sorter::new(std::env::temp_dir().into(), 0, 1);
        std::mem::replace(&mut self.identities, identities).drain(
            usize::MAX,
            |&entry| -> Result<()> {
                let (identity, record) = (entry >> 32, entry as u32);
                let next = self
                    .withdrawn
                    .get(self.withdrawn.partition_point(|records| records.end <= record));
                match latest {
                    _ if next.is_some_and(|records| records.contains(&record)) => {}
                    Some((other, original)) if other == identity => copies.push((original, record)),
                    _ => {
                        latest = Some((identity, record));
                        is_original[record as usize] = true;
                    }
                }
                Ok(())
            },
        )?;
        copies.sort_unstable();
        let most_sharing = most_sharing(is_original.iter().filter(|&&is| is).count());
        Ok(Originals { is_original, copies, most_sharing })
    }

    /// With the n-grams that are not common, which it counts for each text.
    fn fill_table(&mut self, originals: &Originals) -> Result<NgramTable> {
        let meter = Meter::new(self.options.observer.as_deref(), Stage::Reading, None);
        let mut table = NgramTable::new(self.posting_count, self.options.memory)?;
        let mut sharing = Sharing::default();
        let texts = &mut self.texts;
        self.postings.finish()?;
        self.postings.read().for_each(|postings| {
            for &Posting { key, serial } in postings {
                if key != sharing.ngram {
                    sharing.close(originals.most_sharing, texts, &mut table)?;
                    sharing.ngram = key;
                }
                let record = texts[serial as usize].record;
                if originals.is_original[record as usize]
                    && sharing.records <= originals.most_sharing
                {
                    let is_new = sharing
                        .texts
                        .last()
                        .is_none_or(|&last| texts[last as usize].record != record);
                    sharing.records += usize::from(is_new);
                    sharing.texts.push(serial as u32);
                }
            }
            meter.advance(0)
        })?;
        sharing.close(originals.most_sharing, texts, &mut table)?;
        table.finish().map(|()| table)
    }
}

/// Who has one n-gram.
#[derive(Default)]
struct Sharing {
    ngram: u64,
    texts: Vec<u32>,
    records: usize,
}

impl Sharing {
    fn close(
        &mut self,
        most_sharing: usize,
        texts: &mut [Text],
        table: &mut NgramTable,
    ) -> Result<()> {
        let is_common = std::mem::take(&mut self.records) > most_sharing;
        for text in self.texts.drain(..).filter(|_| !is_common) {
            texts[text as usize].counted_ngrams += 1;
            table.push(self.ngram, text)?;
        }
        Ok(())
    }
}
