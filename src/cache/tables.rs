//! One state of the index with its cache, and the buckets of its rotations.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::Cache;
use super::bucket::{Bucket, BucketBuilder};
use crate::fingerprint::Words;
use crate::rotation::Ring;
use crate::store::{Table, View};
use crate::{Result, parallel};

/// A miss reads a whole run anyway, so it fills the buckets of about this many postings.
const FILL_POSTINGS: u64 = 400;
/// Wide fingerprints that share a key are worth comparing once there are this many.
const LEAST_TO_GROUP: usize = 4;
/// Preloading stops with this much room left, rather than read the rest of the file in vain.
const NEARLY_FULL: usize = 16 << 10;

pub(crate) struct Tables {
    pub view: View,
    pub cache: Arc<Cache>,
    pub(super) lookups: AtomicUsize,
}

impl Tables {
    pub fn new(view: View, cache: Arc<Cache>) -> Self {
        Self { view, cache, lookups: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        &self.cache.layout.ring
    }

    pub fn entries(&self) -> u64 {
        self.view.header.entries
    }

    /// How many leading bits of a key choose its bucket: from 8 to the width of the first block.
    #[inline]
    pub fn prefix_bits(&self, table: usize) -> u32 {
        self.cache.layout.prefix_bits(table)
    }

    /// The part of the index that does not fit in the cache, from 0 to 1.
    pub fn cold_share(&self) -> f64 {
        (1.0 - self.cache.shelf.capacity_bytes() as f64 / self.cache.layout.full_bytes() as f64)
            .max(0.0)
    }

    #[inline]
    pub fn prefetch_slot(&self, table: usize, prefix: u32) {
        self.cache.shelf.prefetch_slot(self.cache.layout.bucket_slot(table, prefix));
    }

    #[inline]
    pub fn cached_bucket(&self, table: usize, prefix: u32) -> Option<&[u64]> {
        self.cache.shelf.get(self.cache.layout.bucket_slot(table, prefix))
    }

    /// The words of a [`Bucket`].
    #[inline]
    pub fn bucket(&self, table: usize, prefix: u32) -> Result<Cow<'_, [u64]>> {
        match self.cached_bucket(table, prefix) {
            Some(words) => Ok(words.into()),
            None => self.fill_bucket(table, prefix),
        }
    }

    #[cold]
    fn fill_bucket(&self, table: usize, wanted: u32) -> Result<Cow<'_, [u64]>> {
        let bits = self.prefix_bits(table);
        let neighbours = match self.cache.shelf.free_bytes() > NEARLY_FULL {
            true => {
                (1 << ((FILL_POSTINGS << bits) / self.entries().max(1)).clamp(1, 256).ilog2()) - 1
            }
            false => 0,
        };
        let mut found = Cow::default();
        self.read_buckets(
            table,
            bits,
            wanted & !neighbours..=wanted | neighbours,
            |prefix, words| {
                let stored =
                    self.cache.shelf.put(self.cache.layout.bucket_slot(table, prefix), words);
                if prefix == wanted {
                    found = stored.map_or_else(|| words.to_vec().into(), Cow::from);
                }
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// Builds the bucket of each of `prefixes`, which have `bits` bits, with one range scan.
    pub fn read_buckets(
        &self,
        table: usize,
        bits: u32,
        prefixes: RangeInclusive<u32>,
        mut visit: impl FnMut(u32, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let (mut current, last) = (u64::from(*prefixes.start()), u64::from(*prefixes.end()));
        let keys = current << (64 - bits)..=last << (64 - bits) | u64::MAX >> bits;
        let mut builder = BucketBuilder::with_capacity(256);
        let mut postings: Vec<(u64, u64)> = Vec::with_capacity(256);
        let mut finish_before = |end: u64, postings: &mut Vec<(u64, u64)>| {
            let mut rest = postings.as_slice();
            while current < end.min(last + 1) {
                let count =
                    rest.iter().take_while(|posting| posting.0 >> (64 - bits) == current).count();
                let (own, later) = rest.split_at(count);
                self.add_items(&mut builder, bits, own)?;
                visit(current as u32, builder.finish())?;
                (rest, current) = (later, current + 1);
            }
            postings.drain(..postings.len() - rest.len());
            Ok(())
        };
        self.view.scan(Table::Rotation(table), keys, |run, positions| {
            postings.extend(positions.map(|position| (run.get(0, position), run.get(1, position))));
            finish_before(postings.last().map_or(0, |last| last.0 >> (64 - bits)), &mut postings)
        })?;
        finish_before(last + 1, &mut postings)
    }

    /// Folds equal fingerprints into one item, so that a value repeated a million times costs a
    /// search no more than one that is not.
    fn add_items(
        &self,
        builder: &mut BucketBuilder,
        bits: u32,
        postings: &[(u64, u64)],
    ) -> Result<()> {
        if builder.try_push_plain(bits, postings) {
            return Ok(());
        }
        let keys_are_whole = self.ring().words() == 1;
        for same_key in postings.chunk_by(|a, b| a.0 == b.0) {
            let key = same_key[0].0;
            let rows = same_key.iter().map(|posting| posting.1);
            if keys_are_whole || same_key.len() == 1 {
                builder.push(key, bits, rows);
            } else if same_key.len() < LEAST_TO_GROUP {
                rows.for_each(|row| builder.push(key, bits, [row].into_iter()));
            } else {
                let entries = rows.map(|row| Ok((self.fingerprint_of(row)?, row)));
                let mut entries = entries.collect::<Result<Vec<_>>>()?;
                entries.sort_unstable();
                for equal in entries.chunk_by(|a, b| a.0 == b.0) {
                    builder.push(key, bits, equal.iter().map(|entry| entry.1));
                }
            }
        }
        Ok(())
    }

    /// The whole fingerprint of the item at `index`, whose key is `key`.
    #[inline]
    pub fn complete(&self, table: usize, key: u64, bucket: &Bucket, index: usize) -> Result<Words> {
        match self.ring().words() {
            1 => Ok(self.ring().unrotate(key, table)),
            _ => self.fingerprint_of(bucket.rows(index)[0]),
        }
    }

    /// Splits each rotation into ranges of `bits(table)`-bit prefixes, as units of parallel work.
    pub fn ranges(&self, bits: impl Fn(usize) -> u32) -> Vec<(usize, RangeInclusive<u32>)> {
        let split_bits = (self.entries() / 4096).clamp(1, 256).ilog2();
        let range = |table, part: u32| {
            let shift = bits(table) - split_bits;
            (table, part << shift..=part << shift | ((1u64 << shift) - 1) as u32)
        };
        let parts = |table| (0..1 << split_bits).map(move |part| (table, part));
        (0..self.ring().tables()).flat_map(parts).map(|(table, part)| range(table, part)).collect()
    }

    pub fn preload(&self, threads: usize) -> Result<()> {
        let has_room = || self.cache.shelf.free_bytes() > NEARLY_FULL;
        let ranges = self.ranges(|table| self.prefix_bits(table));
        parallel::map(threads, ranges.len(), |unit| {
            let (table, prefixes) = ranges[unit].clone();
            if !has_room()
                || prefixes.clone().all(|prefix| self.cached_bucket(table, prefix).is_some())
            {
                return Ok(());
            }
            self.read_buckets(table, self.prefix_bits(table), prefixes, |prefix, words| {
                self.cache.shelf.put(self.cache.layout.bucket_slot(table, prefix), words);
                Ok(())
            })
        })?;
        let fill = |block| if has_room() { self.block(block).map(drop) } else { Ok(()) };
        parallel::map(threads, self.block_count()?, fill).map(drop)
    }
}
