//! From the postings in the file to buckets.

use std::ops::RangeInclusive;

use super::bucket::BucketBuilder;
use super::state::State;
use crate::Result;
use crate::store::Posting;

/// Wide fingerprints that share a key are worth comparing once there are this many.
const LEAST_TO_GROUP: usize = 4;

/// Which postings a bucket holds: those of a prefix, or if they are too many one piece of them.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub prefix: u32,
    pub piece: Option<usize>,
}

impl State {
    /// How many postings can be made into one bucket in so much memory.
    pub(super) fn postings_in(&self, bytes: usize) -> usize {
        (bytes / (32 + 24 * self.width().words())).max(1)
    }

    /// Builds the buckets of `prefixes`, which have `bits` bits, with one range scan. None has more
    /// than `most` postings.
    pub(super) fn read_buckets(
        &self,
        (table, bits): (usize, u32),
        prefixes: RangeInclusive<u32>,
        most: usize,
        mut visit: impl FnMut(Share, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let (mut current, last) = (u64::from(*prefixes.start()), u64::from(*prefixes.end()));
        let keys = current << (64 - bits)..=last << (64 - bits) | u64::MAX >> bits;
        let (mut builder, mut pieces) = (BucketBuilder::default(), 0);
        let usual = (self.entries() >> bits).min(1 << 11) as usize;
        let mut postings: Vec<Posting> = Vec::with_capacity(usual + usual / 2);
        let mut finish_before = |end: u64, postings: &mut Vec<Posting>| {
            let mut rest = postings.as_slice();
            while current < end.min(last + 1) || rest.len() > most && current <= last {
                let count = rest.partition_point(|posting| posting.key >> (64 - bits) <= current);
                let (own, later) = rest.split_at(count.min(most));
                let piece = (pieces > 0 || count > most).then_some(pieces);
                let share = Share { prefix: current as u32, piece };
                match builder.plain(bits, own) {
                    Some(words) => visit(share, words)?,
                    None => {
                        self.add_items(&mut builder, own)?;
                        visit(share, builder.finish(bits))?
                    }
                }
                rest = later;
                (current, pieces) =
                    if count > most { (current, pieces + 1) } else { (current + 1, 0) };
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
