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
    /// Up to and with each row.
    pub by_row: Numbers,
    /// Up to the end of each entry.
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
        let mut extras = |end: u32| match end.checked_sub(1) {
            Some(last) => self.by_entry.get(last as usize, &mut buffers.owners),
            None => Ok(0),
        };
        let (before, after) = (extras(entries.start)?, extras(entries.end)?);
        let most = (entries.len() * (MAX_FINGERPRINTS - 1)) as u64;
        match before <= after && after <= self.extras.into() && after - before <= most {
            true => Ok(entries.start + before as u32..entries.end + after as u32),
            false => Err(self.malformed()),
        }
    }

    pub fn malformed(&self) -> Error {
        self.by_row.part.damaged("its fingerprints do not match their ids")
    }
}
