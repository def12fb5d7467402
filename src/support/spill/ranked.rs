//! Ids in the order of a number and then of themselves, as hits and the members of clusters are.

use super::sorter::Sorter;
use crate::{AnyId, Error, IdRef, Result};

/// Sorts any number of one kind in so much memory, with the system's temporary folder for the rest.
pub(crate) struct RankedIds {
    /// The rank is the high half, and the id the low.
    numbers: Sorter<u128>,
    /// The rank's bytes, the highest first, and then the id's.
    texts: Sorter<Box<[u8]>>,
}

impl RankedIds {
    pub fn new(memory: usize) -> Self {
        let folder = || std::env::temp_dir().into();
        Self { numbers: Sorter::new(folder(), memory, 1), texts: Sorter::new(folder(), memory, 1) }
    }

    pub fn push(&mut self, rank: u64, id: IdRef) -> Result<()> {
        match id {
            IdRef::Number(number) => self.numbers.push(u128::from(rank) << 64 | u128::from(number)),
            IdRef::Text(text) => {
                self.texts.push([&rank.to_be_bytes(), text.as_bytes()].concat().into())
            }
        }
    }

    /// Shows `visit` the first `most`.
    pub fn drain<E: From<Error>>(
        self,
        most: usize,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        self.numbers.drain(most, |&key| visit((key >> 64) as u64, AnyId::Number(key as u64)))?;
        self.texts.drain(most, |key| {
            let (rank, text) = key.split_at(size_of::<u64>());
            let rank = u64::from_be(bytemuck::pod_read_unaligned(rank));
            visit(rank, AnyId::Text(String::from_utf8_lossy(text).into()))
        })
    }
}
