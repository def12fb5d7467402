//! From every text's keys to the buckets that each shares with a text before it, by two sorts.
//!
//! The first sort brings equal keys together, as a table's does. The second puts the members of
//! those buckets back in the order in which texts are taken, their *rank*.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::sketch::{TABLE_BITS, Table};
use crate::Result;
use crate::support::parallel;
use crate::support::parallel::lock;
use crate::support::progress::Meter;
use crate::support::spill::{Merge, Posting, Sorter};

/// The tables are sorted in this many parts at most, a thread for each.
const MAX_PARTS: usize = 8;

/// A text's place in a bucket of which it is not the first.
pub struct Membership {
    pub table: Table,
    /// The ranks of the bucket's first member, and of the one after this text.
    pub first: u32,
    pub next: Option<u32>,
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

    /// Takes the keys of one signature. Positions must not descend.
    pub fn push(&mut self, position: usize, keys: &[u64]) -> Result<()> {
        let share = keys.len().div_ceil(self.parts.len());
        let posting = |&key| Posting { key, serial: position as u64 };
        self.parts
            .iter_mut()
            .zip(keys.chunks(share))
            .try_for_each(|(part, keys)| part.extend(keys.iter().map(posting)))
    }

    /// `ranks` has the rank of each position. Those that are `withdrawn` join no bucket.
    pub fn into_memberships(
        self,
        ranks: &[u32],
        withdrawn: &[Range<u32>],
        meter: &Meter,
    ) -> Result<Vec<Sorter<Posting>>> {
        let Self { parts, folder, memory } = self;
        let parts = Vec::from_iter(parts.into_iter().map(|part| Mutex::new(Some(part))));
        parallel::map(parts.len(), parts.len(), |part| {
            let mut memberships = Sorter::new(folder.clone(), memory, 1);
            if let Some(keys) = lock(&parts[part]).take() {
                find_buckets(keys, ranks, withdrawn, &mut memberships, meter)?;
            }
            memberships.finish().map(|()| memberships)
        })
    }
}

fn find_buckets(
    mut keys: Sorter<Posting>,
    ranks: &[u32],
    withdrawn: &[Range<u32>],
    memberships: &mut Sorter<Posting>,
    meter: &Meter,
) -> Result<()> {
    let mut close = |key: u64, members: &mut Vec<u32>| {
        members.retain(|member| {
            let stretch = withdrawn.get(withdrawn.partition_point(|own| own.end <= *member));
            !stretch.is_some_and(|stretch| stretch.contains(member))
        });
        members.iter_mut().for_each(|member| *member = ranks[*member as usize]);
        members.sort_unstable();
        // No rank comes before 0, so that can stand for no next member.
        let membership = |at: usize| Posting {
            key: u64::from(members[at]) << TABLE_BITS | key >> (64 - TABLE_BITS),
            serial: u64::from(members[0]) << 32
                | members.get(at + 1).map_or(0, |&next| next.into()),
        };
        (1..members.len()).try_for_each(|at| memberships.push(membership(at)))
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

    pub fn take(&mut self, rank: u32, found: &mut Vec<Membership>) -> Result<()> {
        found.clear();
        for part in &mut self.0 {
            while let Some(&Posting { key, serial }) = part.head()?.first()
                && key >> TABLE_BITS == u64::from(rank)
            {
                found.push(Membership {
                    table: Table(key as u8),
                    first: (serial >> 32) as u32,
                    next: Some(serial as u32).filter(|&next| next > 0),
                });
                part.advance(1);
            }
        }
        Ok(())
    }
}
