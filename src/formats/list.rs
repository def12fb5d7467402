//! Several fingerprints in one cell: in brackets, or just joined by commas.

use super::notation::{is_rounded, unwrapped};

/// The digits of the narrowest fingerprint. No group of thousands is as long.
pub const LEAST_DIGITS: usize = 8;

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
        let list = |inner, has_brackets, is_open| Self { inner, has_brackets, is_open };
        match cell.trim_ascii() {
            [b'[', inner @ .., b']'] | [b'{', inner @ .., b'}'] => Some(list(inner, true, false)),
            [b'[' | b'{', inner @ ..] => Some(list(inner, true, true)),
            bare if bare.contains(&b',') && !is_rounded(bare) => Some(list(bare, false, false))
                .filter(|list| list.values().any(|value| value.len() >= LEAST_DIGITS)),
            _ => None,
        }
    }

    pub fn values(self) -> impl Iterator<Item = &'a [u8]> {
        let values =
            self.inner.split(|&byte| byte == b',').map(|value| unwrapped(value.trim_ascii()));
        values.filter(move |_| !self.inner.trim_ascii().is_empty())
    }
}

/// The fingerprints of one row, one after another.
pub struct RowFingerprints {
    bytes: Vec<u8>,
    /// The bytes of each.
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

    pub fn another(&mut self) -> &mut [u8] {
        let start = self.bytes.len();
        self.bytes.resize(start + self.size, 0);
        &mut self.bytes[start..]
    }
}
