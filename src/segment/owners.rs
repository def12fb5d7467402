//! Which rows belong to which entry.
//!
//! A row after its entry's first is an *extra*. Both arrays count the extras so far, so they take no
//! space where each entry has one fingerprint.

use std::ops::Range;

use super::buffers::Buffers;
use super::numbers::Numbers;
use crate::{Error, MAX_FINGERPRINTS, Result};

pub struct Owners {
    pub entries: u32,
    pub extras: u32,
    /// For each row, the extras up to and including it.
    pub by_row: Numbers,
    /// For each entry, the extras up to its end.
    pub by_entry: Numbers,
}

impl Owners {
    #[inline(always)]
    pub fn entry(&self, row: u32, buffers: &mut Buffers) -> Result<u32> {
        if self.extras == 0 {
            return Ok(row);
        }
        let extras = self.by_row.get(row as usize, &mut buffers.owners)? as u32;
        row.checked_sub(extras)
            .filter(|&entry| entry < self.entries)
            .ok_or_else(|| self.malformed())
    }

    /// The rows of some consecutive entries.
    #[inline]
    pub fn rows(&self, entries: Range<u32>, buffers: &mut Buffers) -> Result<Range<u32>> {
        if self.extras == 0 || entries.is_empty() {
            return Ok(entries);
        }
        let mut extras_before = |entry: u32| match entry.checked_sub(1) {
            Some(previous) => self.by_entry.get(previous as usize, &mut buffers.owners),
            None => Ok(0),
        };
        let at_start = extras_before(entries.start)?;
        let at_end = extras_before(entries.end)?;

        let most = (entries.len() * (MAX_FINGERPRINTS - 1)) as u64;
        if at_start > at_end || at_end > self.extras.into() || at_end - at_start > most {
            return Err(self.malformed());
        }
        Ok(entries.start + at_start as u32..entries.end + at_end as u32)
    }

    pub fn malformed(&self) -> Error {
        self.by_row.part.damaged("its fingerprints do not match their ids")
    }
}
