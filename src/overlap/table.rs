//! From an n-gram to the numbers that go with it, such as those of the texts that have it.
//!
//! Nearly every n-gram of a text is in no reference, and a Bloom filter says so from one word. The
//! rest are looked up in sorted listings, which lie in a temporary file if they outgrow the budget.

use std::io::SeekFrom;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::Result;
use crate::kernel::prefer_huge_pages;
use crate::support::spill::Spill;

/// How many listings go to the file at once.
const LISTINGS_PER_WRITE: usize = 1 << 14;

/// An n-gram and one of its values. The n-gram is in halves, so that there is no padding.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Listing {
    ngram: [u32; 2],
    value: u32,
}

/// It is filled in the order of the n-grams, then finished, and then only read.
pub struct NgramTable {
    filter: Vec<u64>,
    /// Where the listings of each bucket start. Buckets divide the n-grams evenly.
    starts: Vec<u64>,
    bucket_count: usize,
    listing_count: u64,
    /// All of them, or those that are not in the file yet.
    listings: Vec<Listing>,
    file: Option<Spill>,
}

/// Which of `count` equal ranges of all hashes holds the n-gram.
#[inline]
fn range_of(ngram: u64, count: usize) -> usize {
    ((u128::from(ngram) * count as u128) >> 64) as usize
}

/// The bits that the n-gram sets in its word of the filter.
#[inline]
fn filter_bits(ngram: u64) -> u64 {
    1 << (ngram % 64) | 1 << ((ngram >> 6) % 64) | 1 << ((ngram >> 12) % 64)
}

#[inline]
fn halves(ngram: u64) -> [u32; 2] {
    [(ngram >> 32) as u32, ngram as u32]
}

impl NgramTable {
    /// A table for up to `most` listings, within about `memory` bytes.
    pub fn new(most: usize, memory: usize) -> Result<Self> {
        let outgrows_memory = size_of::<Listing>() * most > memory / 2;
        let file = if outgrows_memory { Some(Spill::new(&std::env::temp_dir())?) } else { None };

        let most_words = (memory / 64).max(1 << 10);
        // A filter that fits the CPU's cache anyway can afford more bits.
        let filter_words = (most / 4).max(most.min(1 << 15)).clamp(1, most_words);
        let bucket_count = (most / 4).clamp(1, most_words);

        let filter = vec![0; filter_words];
        let listings = Vec::with_capacity(if outgrows_memory { LISTINGS_PER_WRITE } else { most });
        prefer_huge_pages(&filter);
        prefer_huge_pages(&listings);
        let starts = Vec::with_capacity(bucket_count + 1);
        Ok(Self { filter, starts, bucket_count, listing_count: 0, listings, file })
    }

    /// Lists a value under an n-gram. The n-grams must ascend.
    pub fn push(&mut self, ngram: u64, value: u32) -> Result<()> {
        let word = range_of(ngram, self.filter.len());
        self.filter[word] |= filter_bits(ngram);
        self.starts.resize(range_of(ngram, self.bucket_count) + 1, self.listing_count);
        self.listings.push(Listing { ngram: halves(ngram), value });
        self.listing_count += 1;
        if self.listings.len() == LISTINGS_PER_WRITE {
            self.flush()?;
        }
        Ok(())
    }

    /// Moves the listings to the file, if there is one.
    fn flush(&mut self) -> Result<()> {
        if let Some(file) = &self.file {
            file.write_bytes(SeekFrom::End(0), cast_slice(&self.listings))?;
            self.listings.clear();
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.starts.resize(self.bucket_count + 1, self.listing_count);
        self.flush()
    }

    /// Those of `ngrams` that the table may have.
    pub fn sift(&self, ngrams: &[u64]) -> Vec<u64> {
        let passes = |ngram: u64| {
            let word = self.filter[range_of(ngram, self.filter.len())];
            !word & filter_bits(ngram) == 0
        };
        let mut passed = Vec::new();
        for group in ngrams.chunks(64) {
            // Without a branch, the reads of the filter overlap.
            let mut bits =
                group.iter().rfold(0, |bits, &ngram| bits << 1 | u64::from(passes(ngram)));
            while bits != 0 {
                passed.push(group[bits.trailing_zeros() as usize]);
                bits &= bits - 1;
            }
        }
        passed
    }

    /// Shows `visit` each value of the n-gram. What must be read from the file goes into `buffer`.
    pub fn for_each_value(
        &self,
        ngram: u64,
        buffer: &mut Vec<Listing>,
        mut visit: impl FnMut(u32),
    ) -> Result<()> {
        let bucket = range_of(ngram, self.bucket_count);
        let start = self.starts[bucket];
        let end = self.starts[bucket + 1];
        let listings = match &self.file {
            None => &self.listings[start as usize..end as usize],
            Some(file) => {
                buffer.resize((end - start) as usize, Listing::zeroed());
                file.read_bytes(size_of::<Listing>() as u64 * start, cast_slice_mut(buffer))?;
                buffer
            }
        };

        let wanted = halves(ngram);
        for listing in listings {
            if listing.ngram == wanted {
                visit(listing.value);
            }
        }
        Ok(())
    }
}
