//! The ids by entry, which ascend.
//!
//! A number id is the first id, plus its entry, plus its *gap*: how many numbers have been skipped so
//! far. Consecutive ids have no gaps and take no space. The gaps stand where text ids have their ends.

use super::buffers::Buffers;
use super::strings::Strings;
use crate::{IdKind, IdRef, MAX_ID_BYTES, Result};

pub struct Ids {
    pub kind: IdKind,
    pub count: u32,
    pub first: u64,
    /// The last gap or end, which is the largest.
    pub last_number: u64,
    pub strings: Strings,
}

impl Ids {
    /// For number ids.
    #[inline(always)]
    pub fn number(&self, entry: u32, buffers: &mut Buffers) -> Result<u64> {
        let gap = self.strings.ends.get(entry as usize, &mut buffers.ids.ends)?;
        Ok(self.first.wrapping_add(entry.into()).wrapping_add(gap))
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, entry: u32, buffers: &'a mut Buffers) -> Result<IdRef<'a>> {
        if self.kind == IdKind::Number {
            return self.number(entry, buffers).map(IdRef::Number);
        }
        let text = str::from_utf8(self.strings.get(entry, MAX_ID_BYTES, &mut buffers.ids)?);
        text.map(IdRef::Text).map_err(|_| self.strings.bytes.damaged("an id is malformed"))
    }

    /// The first id, if the others are the numbers that follow it.
    #[inline]
    pub fn first_of_consecutive(&self) -> Option<u64> {
        (self.kind == IdKind::Number && self.last_number == 0).then_some(self.first)
    }

    /// Finds where `id` is or would be. Where `near` is not past
    /// that entry, the search widens from there, which is quick for ids that come in order.
    pub fn seek(&self, id: IdRef, near: Option<u32>, buffers: &mut Buffers) -> Result<Sought> {
        let mut low = near.unwrap_or(0);
        let mut high = self.count;
        if let IdRef::Number(number) = id {
            // The entry is the distance from the first id, less a gap between none and the largest.
            let ahead = number.saturating_sub(self.first);
            high = ahead.min(high.into()) as u32;
            low = low.max(ahead.saturating_sub(self.last_number).min(high.into()) as u32);
        }

        let mut step = if near.is_some() { 0 } else { u32::MAX };
        while low < high {
            let entry = low + step.min((high - low) / 2);
            let is_below = match id {
                IdRef::Number(number) => self.number(entry, buffers)? < number,
                IdRef::Text(text) => {
                    self.strings.get(entry, MAX_ID_BYTES, &mut buffers.ids)? < text.as_bytes()
                }
            };
            if is_below {
                low = entry + 1;
            } else {
                high = entry;
            }
            step = step.saturating_mul(2) | 1;
        }
        let is_there = low < self.count && self.get(low, buffers)? == id;
        Ok(Sought { entry: low, is_there })
    }
}

/// Where an id is or would be.
pub struct Sought {
    /// The first entry whose id is not below it.
    pub entry: u32,
    pub is_there: bool,
}
