//! Several fingerprints in one cell: in brackets, or just joined by commas.

use crate::MAX_FINGERPRINTS;
use crate::formats::notation::{is_rounded, unwrapped};
use crate::item::too_many_fingerprints;

/// The digits of the narrowest fingerprint. No group of thousands is as long.
pub const LEAST_DIGITS: usize = 8;

/// A cell that holds a list of values.
#[derive(Clone, Copy)]
pub struct List<'a> {
    inner: &'a [u8],
    pub has_brackets: bool,
    /// Whether it lacks its closing bracket, as in a cell that was cut.
    pub is_open: bool,
}

impl<'a> List<'a> {
    /// JSON and Python write square brackets, and PostgreSQL braces.
    pub fn parse(cell: &'a [u8]) -> Option<Self> {
        match cell.trim_ascii() {
            [b'[', inner @ .., b']'] | [b'{', inner @ .., b'}'] => {
                Some(Self { inner, has_brackets: true, is_open: false })
            }
            [b'[' | b'{', inner @ ..] => Some(Self { inner, has_brackets: true, is_open: true }),
            inner if inner.contains(&b',') && !is_rounded(inner) => {
                let list = Self { inner, has_brackets: false, is_open: false };
                list.values().any(|value| value.len() >= LEAST_DIGITS).then_some(list)
            }
            _ => None,
        }
    }

    pub fn values(self) -> impl Iterator<Item = &'a [u8]> {
        // Splitting an empty list would give one empty value.
        let is_empty = self.inner.trim_ascii().is_empty();
        let pieces = self.inner.split(|&byte| byte == b',').filter(move |_| !is_empty);
        pieces.map(|value| unwrapped(value.trim_ascii()))
    }
}

/// The fingerprints of one row, one after another.
pub struct RowFingerprints {
    bytes: Vec<u8>,
    /// The bytes in one fingerprint.
    pub size: usize,
}

impl RowFingerprints {
    pub fn new(size: usize) -> Self {
        Self { bytes: vec![0; size], size }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.size
    }

    /// Starts a row, and gives the room for its first.
    #[inline]
    pub fn first(&mut self) -> &mut [u8] {
        self.bytes.truncate(self.size);
        &mut self.bytes
    }

    /// Fills them from a cell that has one value or a list. The error is the cause, for a message.
    #[inline]
    pub fn fill(
        &mut self,
        cell: &[u8],
        parse: impl Fn(&[u8], &mut [u8]) -> Result<(), String>,
    ) -> Result<(), String> {
        let Err(cause) = parse(cell, self.first()) else { return Ok(()) };
        let Some(list) = List::parse(cell).filter(|list| !list.is_open) else { return Err(cause) };

        let mut values = list.values();
        let first = values.next().ok_or("the list of fingerprints is empty")?;
        parse(first, self.first())?;
        for value in values {
            if self.count() >= MAX_FINGERPRINTS {
                return Err(too_many_fingerprints());
            }
            parse(value, self.another())?;
        }
        Ok(())
    }

    /// Gives the room for one more.
    fn another(&mut self) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.resize(start + self.size, 0);
        &mut self.bytes[start..]
    }
}
