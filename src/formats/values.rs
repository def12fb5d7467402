//! The notation and width of a column. Majorities decide, so that one bad cell is reported as bad
//! rather than changing how all the others are read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cell::{Cell, Likeness};
use super::notation::{Notation, USUAL_WIDTHS};

const ROUNDED: &str = "every long value ends in zeros after 15 digits, so a spreadsheet has probably rounded them; export the column again as text, or set `ReadOptions::notation` to decimal";
const AMBIGUOUS: &str = "the fingerprints are all digits, and could be hex or decimal; set `ReadOptions::notation` to hex or decimal";

pub struct Values<'a>(pub Vec<Cell<'a>>);

impl Values<'_> {
    pub fn count(&self, test: impl Fn(&Cell) -> bool) -> usize {
        self.0.iter().filter(|cell| test(cell)).count()
    }

    /// The digits of those that are numbers.
    pub fn numbers(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(|cell| cell.is_number()).map(|cell| cell.digits)
    }

    /// That of its likest cell, if at least half could be fingerprints.
    pub fn likeness(&self) -> Option<Likeness> {
        let could_be = self.count(|cell| cell.likeness != Likeness::None);
        let likest = self.0.iter().map(|cell| cell.likeness.max(Likeness::Digits)).max();
        likest.filter(|_| 2 * could_be >= self.0.len())
    }

    /// Whether its numbers hold only 0 and 1, and one has such a length.
    pub fn are_bits(&self, is_length: impl Fn(usize) -> bool) -> bool {
        self.numbers().flatten().all(|&digit| digit <= b'1')
            && self.0.iter().any(|cell| cell.notation.is_none() && is_length(cell.digits.len()))
    }

    /// The error is the cause of the doubt.
    pub fn notation(&self, bits: Option<u32>) -> Result<Notation, &'static str> {
        let (bits, numbers) = (bits.map(|bits| bits as usize), self.numbers().count());
        let proving = |notation| self.count(|cell| cell.notation == Some(notation));
        let bare = |test: &dyn Fn(usize, bool) -> bool| {
            let is_bare = |cell: &Cell| cell.notation.is_none() && cell.is_number();
            self.count(|cell| is_bare(cell) && test(4 * cell.digits.len(), cell.digits[0] == b'0'))
        };
        let is_full = |as_hex| bits.map_or(USUAL_WIDTHS.contains(&as_hex), |bits| bits == as_hex);
        // Nobody pads a decimal, least of all to the width of hex.
        let hex = proving(Notation::Hex);
        let padded = bare(&|as_hex, is_padded| is_padded && is_full(as_hex));
        let too_long = bare(&|n, is_padded| !is_padded && n > bits.unwrap_or(64) && !is_full(n));
        // 32, 48 and 56 digits are also a number of a usual width, which takes precedence.
        let is_bits = |n| bits == Some(n) || matches!(n, 40 | 64..) && bits != Some(4 * n);

        if proving(Notation::Base64) > numbers {
            Ok(Notation::Base64)
        } else if self.are_bits(is_bits) {
            Ok(Notation::Bits)
        } else if proving(Notation::Decimal) + too_long >= hex.max(1) {
            let ends = Vec::from_iter(self.numbers().filter(|n| n.len() >= 18).map(|n| &n[15..]));
            let is_rounded = ends.len() > 1 && ends.concat().iter().all(|&digit| digit == b'0');
            if is_rounded { Err(ROUNDED) } else { Ok(Notation::Decimal) }
        } else {
            let is_hex = hex + padded > 0 || bare(&|as_hex, _| is_full(as_hex)) == numbers;
            is_hex.then_some(Notation::Hex).ok_or(AMBIGUOUS)
        }
    }

    /// The width that most cells show, or else the usual one that most show.
    pub fn width(&self, notation: Notation) -> Option<u32> {
        let widths = || self.0.iter().map(|cell| cell.width(notation));
        let usual = widths().flatten().filter(|&bits| USUAL_WIDTHS.contains(&(bits as usize)));
        commonest(widths()).flatten().or_else(|| commonest(usual))
    }
}

/// Of equals, the first.
pub fn commonest<T: Copy + Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut votes = BTreeMap::new();
    for (position, value) in values.enumerate() {
        votes.entry(value).or_insert((0, Reverse(position))).0 += 1;
    }
    votes.into_iter().max_by_key(|&(_, rank)| rank).map(|(value, _)| value)
}
