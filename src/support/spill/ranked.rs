//! Ids in the order of a number and then of themselves, as hits and the members of clusters are.

use super::sorter::Sorter;
use crate::{AnyId, Error, IdRef, Result};

/// Sorts any number of one kind in so much memory, with the system's temporary folder for the rest.
pub(crate) struct RankedIds(Sorter<u128>, Sorter<Box<[u8]>>);

impl RankedIds {
    pub fn new(memory: usize) -> Self {
        let folder = || std::env::temp_dir().into();
        Self(Sorter::new(folder(), memory, 1), Sorter::new(folder(), memory, 1))
    }

    pub fn push(&mut self, rank: u64, id: IdRef) -> Result<()> {
        match id {
            IdRef::Number(number) => self.0.push(u128::from(rank) << 64 | u128::from(number)),
            IdRef::Text(text) => {
                self.1.push([&rank.to_be_bytes(), text.as_bytes()].concat().into())
            }
        }
    }

    /// Shows `visit` the first `most`.
    pub fn drain<E: From<Error>>(
        self,
        most: usize,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.drain(most, |&own| visit((own >> 64) as u64, AnyId::Number(own as u64)))?;
        self.1.drain(most, |own| {
            let rank = u64::from_be(bytemuck::pod_read_unaligned(&own[..8]));
            visit(rank, AnyId::Text(String::from_utf8_lossy(&own[8..]).into()))
        })
    }
}
