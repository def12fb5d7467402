//! A chain's fences and checksums in memory, which spares a lookup one of its two trees.
//!
//! It is a copy of the checksums' tree, and vouches for no more than that does.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use redb::{ReadableTable, ReadableTableMetadata};

use super::boundary::guard;
use crate::Result;

/// Copying this many fences takes as long as one search of their tree.
const FENCES_PER_LOOKUP: u64 = 32;
const BYTES_PER_FENCE: u64 = 24;

/// For chains whose fences are one number or two.
#[derive(Default)]
pub struct Directory {
    lookups: AtomicU64,
    fences: OnceLock<Box<[Fence]>>,
}

#[derive(Clone, Copy)]
pub struct Fence {
    key: [u64; 2],
    pub sum: u64,
}

impl Fence {
    /// A fence of one number is the first half.
    pub fn bytes(self) -> [u8; 16] {
        bytemuck::cast(self.key.map(u64::to_be_bytes))
    }
}

fn numbers(key: &[u8]) -> [u64; 2] {
    let halves = key.as_chunks().0;
    [0, 1].map(|half| halves.get(half).copied().map_or(0, u64::from_be_bytes))
}

impl Directory {
    /// The last fence up to `key`. `None` until lookups have paid for the copy, and for ever if that
    /// would take more than `most_bytes`.
    pub fn covering(
        &self,
        path: &Path,
        sums: &impl ReadableTable<&'static [u8], u64>,
        key: &[u8],
        most_bytes: u64,
    ) -> Result<Option<Fence>> {
        let Some(fences) = self.fences.get() else {
            let count = guard(path, || Ok(ReadableTableMetadata::len(sums)?))?;
            let is_due =
                self.lookups.fetch_add(1, Ordering::Relaxed) == 16 + count / FENCES_PER_LOOKUP;
            if is_due && count <= most_bytes / BYTES_PER_FENCE {
                let mut fences = Vec::new();
                guard(path, || {
                    for pair in sums.iter()?.take(count as usize) {
                        let (fence, sum) = pair?;
                        fences.push(Fence { key: numbers(fence.value()), sum: sum.value() });
                    }
                    Ok(())
                })?;
                self.fences.get_or_init(|| fences.into());
            }
            return Ok(None);
        };
        let key = numbers(key);
        // Uniform keys lie close to their share of the list, which spares most cache misses.
        let guess = ((u128::from(key[0]) * fences.len() as u128) >> 64) as usize;
        let near = &fences[guess.saturating_sub(32)..fences.len().min(guess + 32)];
        let is_near = near.first().is_some_and(|first| first.key <= key)
            && near.last().is_some_and(|last| key < last.key);
        let fences = if is_near { near } else { fences };
        Ok(fences.partition_point(|fence| fence.key <= key).checked_sub(1).map(|last| fences[last]))
    }
}
