//! From the references' n-grams to their table, by one sort.

use std::ops::Range;

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_128;

use super::finder::Finder;
use super::passages::Counts;
use super::rule::{LEAST_NGRAMS, MOST_SHARING, Rule};
use super::table::NgramTable;
use crate::spill::{Posting, Sorter};
use crate::work::progress::{Meter, Stage};
use crate::{Error, Options, Result};

pub(crate) struct Gathering<'a> {
    rule: Rule,
    options: &'a Options,
    postings: Sorter<Posting>,
    posting_count: usize,
    /// For each reference, 96 bits for its whole set and then its position.
    sets: Sorter<u128>,
    is_short: Vec<bool>,
    withdrawn: Vec<Range<u32>>,
}

impl<'a> Gathering<'a> {
    pub fn new(rule: Rule, options: &'a Options) -> Result<Self> {
        rule.check()?;
        let folder = || std::env::temp_dir().into();
        // Larger buffers sort no faster, and fresh memory is dearer than a spill.
        let postings = Sorter::new(folder(), (options.memory / 4).min(64 << 20), 1);
        let (sets, (is_short, withdrawn)) =
            (Sorter::new(folder(), options.memory / 16, 1), Default::default());
        Ok(Self { rule, options, postings, posting_count: 0, sets, is_short, withdrawn })
    }

    /// Takes the set of the next reference.
    pub fn push(&mut self, set: &[u64]) -> Result<()> {
        let serial = self.is_short.len() as u64;
        if serial == u64::from(u32::MAX) {
            return Err(Error::InvalidArgument(format!(
                "one search takes at most {serial} references"
            )));
        }
        self.is_short.push(set.len() < LEAST_NGRAMS as usize);
        self.posting_count += set.len();
        self.sets.push(xxh3_128(cast_slice(set)) << 32 | u128::from(serial))?;
        set.chunks(1 << 12).try_for_each(|some| {
            self.postings.extend(some.iter().map(|&key| Posting { key, serial }))
        })
    }

    /// The latest references take no part after all.
    #[cfg(feature = "documents")]
    pub fn withdraw(&mut self, count: usize) {
        let end = self.is_short.len() as u32;
        self.withdrawn.push(end - count as u32..end);
    }

    /// References with equal sets count as one, for which the first stands.
    pub fn finish(mut self) -> Result<Finder> {
        let references = self.is_short.len();
        let meter = Meter::new(self.options.observer.as_deref(), Stage::Reading, None);
        let (mut is_first, mut copies, mut latest) = (vec![false; references], Vec::new(), None);
        self.sets.drain(usize::MAX, |&own| -> Result<()> {
            let (set, position) = (own >> 32, own as u32);
            let stretch =
                self.withdrawn.get(self.withdrawn.partition_point(|own| own.end <= position));
            match latest {
                _ if stretch.is_some_and(|own| own.contains(&position)) => {}
                Some((other, first)) if other == set => copies.push((first, position)),
                _ => (latest, is_first[position as usize]) = (Some((set, position)), true),
            }
            Ok(())
        })?;
        copies.sort_unstable();

        let (mut table, mut totals) =
            (NgramTable::new(self.posting_count, self.options.memory)?, vec![0u32; references]);
        let mut close = |ngram, sharing: &mut Vec<u32>| {
            let is_common = sharing.len() > MOST_SHARING;
            sharing.drain(..).filter(|_| !is_common).try_for_each(|reference| {
                totals[reference as usize] += 1;
                table.push(ngram, reference)
            })
        };
        let (mut ngram, mut sharing) = (0, Vec::new());
        self.postings.finish()?;
        self.postings.read().for_each(|postings| {
            for &Posting { key, serial } in postings {
                if key != ngram {
                    close(std::mem::replace(&mut ngram, key), &mut sharing)?;
                }
                if is_first[serial as usize] && sharing.len() <= MOST_SHARING {
                    sharing.push(serial as u32);
                }
            }
            meter.advance(0)
        })?;
        close(ngram, &mut sharing)?;
        table.finish()?;

        let mut counts = Counts { references, ..Counts::default() };
        let (firsts, mut usable) = ((0..references).filter(|&own| is_first[own]), 0);
        for first in firsts.chain(copies.iter().map(|own| own.0 as usize)) {
            *match (self.is_short[first], totals[first] < LEAST_NGRAMS) {
                (true, _) => &mut counts.too_short,
                (_, true) => &mut counts.too_common,
                _ => &mut usable,
            } += 1;
        }
        if references == 0 {
            return Err(Error::InvalidArgument(
                "there are no references, so nothing could match".into(),
            ));
        } else if usable == 0 {
            return Err(Error::InvalidArgument(format!(
                "no reference can be looked for, so nothing could match: of {references}, {} have fewer than {} words or too few different ones, and {} consist of wording that more than {MOST_SHARING} references share",
                counts.too_short,
                self.rule.ngram + LEAST_NGRAMS - 1,
                counts.too_common
            )));
        }
        Ok(Finder { rule: self.rule, table, totals, copies, counts })
    }
}
