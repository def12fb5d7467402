//! From every text's keys to the buckets that each shares with a text before it, by two sorts.
//!
//! The first sort brings equal keys together. The second puts the members of
//! those buckets back in the order in which texts are taken, their *rank*.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::sketch::{BAND_BITS, BandNumber};
use crate::Result;
use crate::support::parallel;
use crate::support::parallel::lock;
use crate::support::progress::Meter;
use crate::support::spill::{Keyed, Merge, Sorter};

/// The bands are sorted in this many shares at most, a thread for each.
const MAX_SHARES: usize = 8;

/// Says that a text is in a bucket of which it is not the first member.
pub struct Membership {
    pub band: BandNumber,
    /// The rank of the bucket's first member.
    pub first: u32,
    /// The rank of the member after this text.
    pub next: Option<u32>,
}

impl Membership {
    /// As a posting that sorts by the text's rank. No member comes before rank 0, so that can stand for
    /// no next one.
    ///
    /// ```text
    /// key: rank | band        serial: first | next
    /// ```
    #[inline]
    fn encode(&self, rank: u32) -> Keyed {
        Keyed {
            key: u64::from(rank) << BAND_BITS | u64::from(self.band.0),
            serial: u64::from(self.first) << 32 | u64::from(self.next.unwrap_or(0)),
        }
    }

    #[inline]
    fn decode(Keyed { key, serial }: Keyed) -> Self {
        let next = serial as u32;
        Self {
            band: BandNumber(key as u8),
            first: (serial >> 32) as u32,
            next: (next > 0).then_some(next),
        }
    }
}

/// The keys of all texts, each with its text's position.
pub struct Keys {
    /// Each has the keys of some of the bands.
    shares: Vec<Sorter<Keyed>>,
    folder: Arc<Path>,
    sorter_memory: usize,
}

impl Keys {
    pub fn new(folder: &Path, memory: usize, threads: usize) -> Self {
        let folder = Arc::<Path>::from(folder);
        let count = threads.min(MAX_SHARES);
        // Each share has a second sorter while its buckets are found.
        let sorter_memory = memory / 2 / count;
        let shares = (0..count).map(|_| Sorter::new(folder.clone(), sorter_memory, 1)).collect();
        Self { shares, folder, sorter_memory }
    }

    /// Takes the keys of one signature. Positions must not descend.
    pub fn push(&mut self, position: usize, keys: &[u64]) -> Result<()> {
        let keys_per_share = keys.len().div_ceil(self.shares.len());
        for (share, keys) in self.shares.iter_mut().zip(keys.chunks(keys_per_share)) {
            share.extend(keys.iter().map(|&key| Keyed { key, serial: position as u64 }))?;
        }
        Ok(())
    }

    /// Finds the buckets, and returns what [`Memberships`] reads. `ranks` has the rank of each position.
    /// The positions that are `withdrawn` join no bucket.
    pub fn into_memberships(
        self,
        ranks: &[u32],
        withdrawn: &[Range<u32>],
        meter: &Meter,
    ) -> Result<Vec<Sorter<Keyed>>> {
        let Self { shares, folder, sorter_memory } = self;
        // Each thread takes its share out, so that its memory is freed as soon as it is done.
        let shares = Vec::from_iter(shares.into_iter().map(|share| Mutex::new(Some(share))));
        parallel::map(shares.len(), shares.len(), |share| {
            let memberships = Sorter::new(folder.clone(), sorter_memory, 1);
            let mut finder = BucketFinder { ranks, withdrawn, memberships };
            if let Some(keys) = lock(&shares[share]).take() {
                finder.find(keys, meter)?;
            }
            finder.memberships.finish()?;
            Ok(finder.memberships)
        })
    }
}

/// Turns one share of the keys into memberships.
struct BucketFinder<'a> {
    ranks: &'a [u32],
    withdrawn: &'a [Range<u32>],
    memberships: Sorter<Keyed>,
}

impl BucketFinder<'_> {
    fn find(&mut self, mut keys: Sorter<Keyed>, meter: &Meter) -> Result<()> {
        keys.finish()?;

        let mut key = 0;
        let mut members = Vec::new();
        keys.read().for_each(|postings| {
            for posting in postings {
                if posting.key != key {
                    if members.len() > 1 {
                        self.add_bucket(key, &mut members)?;
                    }
                    key = posting.key;
                    members.clear();
                }
                members.push(posting.serial as u32);
            }
            meter.advance(0)
        })?;
        self.add_bucket(key, &mut members)
    }

    /// `members` come as positions, and are left as ranks.
    fn add_bucket(&mut self, key: u64, members: &mut Vec<u32>) -> Result<()> {
        members.retain(|&position| !self.is_withdrawn(position));
        for member in members.iter_mut() {
            *member = self.ranks[*member as usize];
        }
        members.sort_unstable();

        let band = BandNumber::of_key(key);
        for (index, &rank) in members.iter().enumerate().skip(1) {
            let next = members.get(index + 1).copied();
            self.memberships.push(Membership { band, first: members[0], next }.encode(rank))?;
        }
        Ok(())
    }

    fn is_withdrawn(&self, position: u32) -> bool {
        let index = self.withdrawn.partition_point(|stretch| stretch.end <= position);
        self.withdrawn.get(index).is_some_and(|stretch| stretch.contains(&position))
    }
}

/// Reads the memberships of one rank after another.
pub struct Memberships<'a> {
    shares: Vec<Merge<'a, Keyed>>,
}

impl<'a> Memberships<'a> {
    pub fn new(shares: &'a [Sorter<Keyed>]) -> Self {
        Self { shares: shares.iter().map(Sorter::read).collect() }
    }

    /// Replaces `found` with the memberships of `rank`. Call it for each rank in turn.
    pub fn take(&mut self, rank: u32, found: &mut Vec<Membership>) -> Result<()> {
        found.clear();
        for share in &mut self.shares {
            while let Some(&posting) = share.head()?.first()
                && posting.key >> BAND_BITS == u64::from(rank)
            {
                found.push(Membership::decode(posting));
                share.advance(1);
            }
        }
        Ok(())
    }
}
