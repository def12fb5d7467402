//! From the postings in the file to buckets.

use std::ops::RangeInclusive;

use super::bucket::BucketBuilder;
use super::state::State;
use crate::Result;
use crate::store::Posting;

/// Wide fingerprints that share a key are worth comparing once there are this many.
const LEAST_TO_GROUP: usize = 4;

impl State {
    /// Builds the bucket of each of `prefixes`, which have `bits` bits, with one range scan.
    pub(super) fn read_buckets(
        &self,
        table: usize,
        bits: u32,
        prefixes: RangeInclusive<u32>,
        mut visit: impl FnMut(u32, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let (mut current, last) = (u64::from(*prefixes.start()), u64::from(*prefixes.end()));
        let keys = current << (64 - bits)..=last << (64 - bits) | u64::MAX >> bits;
        let mut builder = BucketBuilder::default();
        let usual = (self.entries() >> bits).min(1 << 11) as usize;
        let mut postings: Vec<Posting> = Vec::with_capacity(usual + usual / 2);
        let mut finish_before = |end: u64, postings: &mut Vec<Posting>| {
            let mut rest = postings.as_slice();
            while current < end.min(last + 1) {
                let count = rest.partition_point(|posting| posting.key >> (64 - bits) <= current);
                let (own, later) = rest.split_at(count);
                match builder.plain(bits, own) {
                    Some(words) => visit(current as u32, words)?,
                    None => {
                        self.add_items(&mut builder, own)?;
                        visit(current as u32, builder.finish(bits))?
                    }
                }
                (rest, current) = (later, current + 1);
            }
            postings.drain(..postings.len() - rest.len());
            Ok(())
        };
        self.view.scan_postings(table, keys, |run, positions| {
            Posting::extend(&mut postings, run, positions);
            finish_before(postings.last().map_or(0, |last| last.key >> (64 - bits)), &mut postings)
        })?;
        finish_before(last + 1, &mut postings)
    }

    /// Folds equal fingerprints into one item, so that a value repeated a million times costs a
    /// search no more than one that is not.
    fn add_items(&self, builder: &mut BucketBuilder, postings: &[Posting]) -> Result<()> {
        let words = self.width().words();
        for same_key in postings.chunk_by(|a, b| a.key == b.key) {
            let (key, serials) = (same_key[0].key, same_key.iter().map(|posting| posting.serial));
            if self.ring().keys_are_whole() || same_key.len() == 1 {
                builder.push(key, serials);
            } else if same_key.len() < LEAST_TO_GROUP {
                serials.for_each(|serial| builder.push(key, [serial].into_iter()));
            } else {
                let mut fingerprints = vec![0; same_key.len() * words];
                for (serial, fingerprint) in serials.clone().zip(fingerprints.chunks_mut(words)) {
                    self.read_present(serial, fingerprint)?;
                }
                let mut entries: Vec<_> = fingerprints.chunks(words).zip(serials).collect();
                entries.sort_unstable();
                for equal in entries.chunk_by(|a, b| a.0 == b.0) {
                    builder.push(key, equal.iter().map(|entry| entry.1));
                }
            }
        }
        Ok(())
    }

    /// Splits each table into ranges of `bits(table)`-bit prefixes, as units of parallel work.
    pub(super) fn ranges(&self, bits: impl Fn(usize) -> u32) -> Vec<(usize, RangeInclusive<u32>)> {
        let split_bits = (self.entries() / 4096).clamp(1, 256).ilog2();
        let range = |table, part: u32| {
            let shift = bits(table) - split_bits;
            (table, part << shift..=part << shift | ((1u64 << shift) - 1) as u32)
        };
        let parts = |table| (0..1 << split_bits).map(move |part| (table, part));
        (0..self.ring().tables()).flat_map(parts).map(|(table, part)| range(table, part)).collect()
    }
}
