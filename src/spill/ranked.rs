//! Ids in the order of a number and then of themselves, as hits and the members of clusters are.

use std::cmp::Ordering;

use super::item::{HEAP_OVERHEAD, Item};
use super::sorter::Sorter;
use crate::{AnyId, Error, Result};

/// In the place of a text's length.
const NUMBER: u64 = u64::MAX;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Ranked(u64, AnyId);

/// Sorts any number of them in so much memory, with the system's temporary folder for the rest.
pub(crate) struct RankedIds(Sorter<Ranked>);

impl RankedIds {
    pub fn new(memory: usize) -> Self {
        Self(Sorter::new(std::env::temp_dir().into(), memory, 1))
    }

    pub fn push(&mut self, rank: u64, id: AnyId) -> Result<()> {
        self.0.push(Ranked(rank, id))
    }

    /// Shows `visit` the first `most`.
    pub fn drain<E: From<Error>>(
        mut self,
        mut most: usize,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.finish()?;
        let mut sorted = self.0.read();
        while most > 0
            && let Some(Ranked(rank, id)) = sorted.head()?.first().cloned()
        {
            visit(rank, id)?;
            sorted.advance(1);
            most -= 1;
        }
        Ok(())
    }
}

impl Item for Ranked {
    #[inline]
    fn compare(&self, other: &Self) -> Ordering {
        self.cmp(other)
    }

    fn bytes(&self) -> usize {
        match &self.1 {
            AnyId::Number(_) => size_of::<Self>(),
            AnyId::Text(text) => size_of::<Self>() + HEAP_OVERHEAD + text.len(),
        }
    }

    // rank: u64 | length: u64 | text or number
    fn write(items: &[Self], out: &mut Vec<u8>) {
        for Self(rank, id) in items {
            let (length, bytes) = match id {
                AnyId::Number(number) => (NUMBER, bytemuck::bytes_of(number)),
                AnyId::Text(text) => (text.len() as u64, text.as_bytes()),
            };
            out.extend(bytemuck::bytes_of(&[*rank, length]).iter().chain(bytes));
        }
    }

    fn read(mut bytes: &[u8], out: &mut Vec<Self>) {
        while let Some(head) = bytes.split_off(..16) {
            let [rank, length]: [u64; 2] = bytemuck::pod_read_unaligned(head);
            let id = bytes.split_off(..if length == NUMBER { 8 } else { length as usize });
            out.extend(id.map(|id| match length {
                NUMBER => Self(rank, AnyId::Number(bytemuck::pod_read_unaligned(id))),
                _ => Self(rank, AnyId::Text(String::from_utf8_lossy(id).into())),
            }));
        }
    }
}
