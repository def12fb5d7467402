//! The numbers that a load gives to rows without ids.
//!
//! A load reads its rows before it has the turn, so another writer may use the same numbers meanwhile.
//! The load's then all move up, by one amount.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use crate::id::number_after;
use crate::{AnyId, Error, IdRef, Result};

#[derive(Default)]
pub struct Numbering {
    /// The numbers that were given out, ascending.
    given: Vec<RangeInclusive<u64>>,
    /// Those of the latest call that no row has had yet.
    unused: Option<RangeInclusive<u64>>,
    /// The highest number that a row has brought along.
    highest_brought: Option<u64>,
    /// A number that was given out, and that another row has then brought along.
    shared: Option<u64>,
}

impl Numbering {
    /// Gives out `count` numbers after `highest` and after all earlier ones, and returns the first.
    #[inline]
    pub fn give_out(&mut self, highest: Option<u64>, count: NonZeroU64) -> Result<u64> {
        let highest = highest.max(self.given.last().map(|latest| *latest.end()));
        let first = number_after(highest).ok_or_else(none_left)?;
        let last = first.checked_add(count.get() - 1).ok_or_else(none_left)?;
        match self.given.last_mut() {
            Some(latest) if Some(*latest.end()) == highest => *latest = *latest.start()..=last,
            _ => self.given.push(first..=last),
        }
        self.unused = Some(first..=last);
        Ok(first)
    }

    /// Notes the number of a row's id. Rows use the numbers that were given out in order, and once each.
    #[inline]
    pub fn note_row(&mut self, number: u64) {
        if let Some(unused) = self.unused.take_if(|unused| unused.contains(&number)) {
            self.unused = (number < *unused.end()).then(|| number + 1..=*unused.end());
        } else if self.was_given(number) {
            self.shared = Some(number);
        } else {
            self.highest_brought = self.highest_brought.max(Some(number));
        }
    }

    #[inline]
    fn was_given(&self, number: u64) -> bool {
        let after = self.given.partition_point(|range| *range.end() < number);
        self.given.get(after).is_some_and(|range| range.contains(&number))
    }

    /// How the numbers must move, if at all, now that the index has held ids up to `highest`.
    pub fn shift_past(&self, highest: Option<u64>) -> Result<Option<Shift<'_>>> {
        let (Some(earliest), Some(latest)) = (self.given.first(), self.given.last()) else {
            return Ok(None);
        };
        if highest < Some(*earliest.start()) {
            return Ok(None);
        }
        if let Some(number) = self.shared {
            return Err(Error::invalid(format!(
                "the id {number} went to a row that had none, and another writer has used such numbers meanwhile; give every row an id"
            )));
        }
        let first = number_after(highest.max(self.highest_brought)).ok_or_else(none_left)?;
        let amount = first - earliest.start();
        let last = latest.end().checked_add(amount).ok_or_else(none_left)?;
        Ok(Some(Shift { numbering: self, amount, first, last }))
    }
}

/// A move of the numbers that were given out, to where they are free.
pub struct Shift<'a> {
    numbering: &'a Numbering,
    amount: u64,
    /// The first and the last of them after the move.
    pub first: u64,
    pub last: u64,
}

impl Shift<'_> {
    /// The id in its new place, if it moves.
    pub fn moved(&self, id: IdRef) -> Option<AnyId> {
        let number = id.number().filter(|&number| self.numbering.was_given(number))? + self.amount;
        Some(match id {
            IdRef::Number(_) => AnyId::Number(number),
            IdRef::Text(_) => AnyId::Text(number.to_string()),
        })
    }
}

#[cold]
fn none_left() -> Error {
    Error::invalid("the highest id there is has been used, so its rows need ids of their own")
}
