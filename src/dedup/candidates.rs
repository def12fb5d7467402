//! From every text's keys to the buckets that each shares with a text before it, by two sorts.
//!
//! The first sort brings equal keys together, as a table's does. The second puts the members of
//! those buckets back in the order in which texts are taken, their *rank*.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::blocks::TABLE_BITS;
use crate::load::{Merge, Sorter};
use crate::parallel::lock;
use crate::progress::Meter;
use crate::store::{Posting, Sorted};
use crate::{Result, parallel};

/// The tables are sorted in this many parts at most, a thread for each.
const MAX_PARTS: usize = 8;

/// A bucket is known by its table and its first member.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BucketId {
    pub first: u32,
    pub table: u8,
}

/// A text's place in a bucket of which it is not the first.
pub struct Membership {
    pub bucket: BucketId,
    pub is_last: bool,
}

pub struct Keys {
    parts: Vec<Sorter<Posting>>,
    folder: Arc<Path>,
    /// For each sorter.
    memory: usize,
}

impl Keys {
    pub fn new(folder: &Path, memory: usize, threads: usize) -> Self {
        let (folder, count) = (Arc::<Path>::from(folder), threads.min(MAX_PARTS));
        let memory = memory / 2 / count;
        Self {
            parts: (0..count).map(|_| Sorter::new(folder.clone(), memory, 1)).collect(),
            folder,
            memory,
        }
    }

    /// Positions must ascend.
    pub fn push(&mut self, position: usize, keys: &[u64]) -> Result<()> {
        let share = keys.len().div_ceil(self.parts.len());
        let posting = |&key| Posting { key, serial: position as u64 };
        self.parts
            .iter_mut()
            .zip(keys.chunks(share))
            .try_for_each(|(part, keys)| part.extend(keys.iter().map(posting)))
    }

    /// `ranks` has the rank of each position.
    pub fn into_memberships(self, ranks: &[u32], meter: &Meter) -> Result<Vec<Sorter<Posting>>> {
        let Self { parts, folder, memory } = self;
        let parts = Vec::from_iter(parts.into_iter().map(|part| Mutex::new(Some(part))));
        parallel::map(parts.len(), parts.len(), |part| {
            let mut memberships = Sorter::new(folder.clone(), memory, 1);
            if let Some(keys) = lock(&parts[part]).take() {
                find_buckets(keys, ranks, &mut memberships, meter)?;
            }
            memberships.finish().map(|()| memberships)
        })
    }
}

fn find_buckets(
    mut keys: Sorter<Posting>,
    ranks: &[u32],
    memberships: &mut Sorter<Posting>,
    meter: &Meter,
) -> Result<()> {
    let mut close = |key: u64, members: &mut Vec<u32>| {
        members.iter_mut().for_each(|member| *member = ranks[*member as usize]);
        let first = members.iter().copied().min().unwrap_or(0);
        let last = members.iter().copied().max().unwrap_or(0);
        let membership = |rank: u32| Posting {
            key: u64::from(rank) << TABLE_BITS | key >> (64 - TABLE_BITS),
            serial: u64::from(first) << 1 | u64::from(rank == last),
        };
        members
            .iter()
            .filter(|&&rank| rank != first)
            .try_for_each(|&rank| memberships.push(membership(rank)))
    };
    keys.finish()?;
    let (mut key, mut members) = (0, Vec::new());
    keys.read().for_each(|postings| {
        for posting in postings {
            if posting.key != key {
                if members.len() > 1 {
                    close(key, &mut members)?;
                }
                key = posting.key;
                members.clear();
            }
            members.push(posting.serial as u32);
        }
        meter.advance(0)
    })?;
    close(key, &mut members)
}

/// Reads the memberships of one rank after another.
pub struct Memberships<'a>(Vec<Merge<'a, Posting>>);

impl<'a> Memberships<'a> {
    pub fn new(parts: &'a [Sorter<Posting>]) -> Self {
        Self(parts.iter().map(Sorter::read).collect())
    }

    /// They come in the order of their tables.
    pub fn take(&mut self, rank: u32, found: &mut Vec<Membership>) -> Result<()> {
        found.clear();
        for part in &mut self.0 {
            while let Some(&Posting { key, serial }) = part.head()?.first()
                && key >> TABLE_BITS == u64::from(rank)
            {
                let bucket = BucketId {
                    first: (serial >> 1) as u32,
                    table: (key % (1 << TABLE_BITS)) as u8,
                };
                found.push(Membership { bucket, is_last: serial & 1 == 1 });
                part.advance(1);
            }
        }
        Ok(())
    }
}
