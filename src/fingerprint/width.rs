//! A fingerprint's width, and its two forms: bytes for callers, and words inside the index.

use std::fmt;

use crate::error::{Error, Result};

/// The words of the widest fingerprint.
pub(crate) const MAX_WORDS: usize = 64;

/// The width of a fingerprint, for programs that know it only at run time: a multiple of 8 bits
/// from 32 to 4,096.
///
/// ```
/// assert_eq!(hamdex::Width::new(144)?.bytes(), 18);
/// assert!(hamdex::Width::new(100).is_err());
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Width(u32);

impl Width {
    /// Fails with [`Error::InvalidArgument`] if there is no such width.
    pub fn new(bits: u32) -> Result<Self> {
        Self::checked(bits.into()).ok_or_else(|| {
            Error::invalid(format!(
                "fingerprints have a multiple of 8 bits from 32 to 4096, not {bits}"
            ))
        })
    }

    pub(crate) const fn checked(bits: u64) -> Option<Self> {
        if matches!(bits, 32..=4096) && bits.is_multiple_of(8) {
            Some(Self(bits as u32))
        } else {
            None
        }
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// The length of a fingerprint as a slice of bytes.
    #[inline]
    pub const fn bytes(self) -> usize {
        self.0 as usize / 8
    }

    #[inline]
    pub(crate) const fn words(self) -> usize {
        self.0.div_ceil(64) as usize
    }

    /// Whether `bytes` is one fingerprint of this width.
    #[inline]
    pub(crate) fn check(self, bytes: &[u8]) -> Result<()> {
        if bytes.len() == self.bytes() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a fingerprint of {self} bits has {} bytes, not {}",
            self.bytes(),
            bytes.len()
        )))
    }

    /// Calls `work` with the words of a caller's fingerprint.
    #[inline]
    pub(crate) fn with_words<T>(
        self,
        bytes: &[u8],
        work: impl FnOnce(&[u64]) -> Result<T>,
    ) -> Result<T> {
        self.check(bytes)?;
        if let Ok(word) = bytes.try_into() {
            return work(&[u64::from_be_bytes(word)]);
        }
        let words = &mut [0; MAX_WORDS][..self.words()];
        bytes_to_words(bytes, words);
        work(words)
    }

    /// The words of a caller's fingerprints, which lie one after another.
    pub(crate) fn words_of_all(self, bytes: &[u8]) -> Result<Vec<u64>> {
        if !bytes.len().is_multiple_of(self.bytes()) {
            return Err(Error::invalid(format!(
                "{} bytes are no whole number of {self}-bit fingerprints",
                bytes.len()
            )));
        }
        let mut all = vec![0; bytes.len() / self.bytes() * self.words()];
        for (bytes, words) in bytes.chunks(self.bytes()).zip(all.chunks_mut(self.words())) {
            bytes_to_words(bytes, words);
        }
        Ok(all)
    }

    pub(crate) fn to_bytes(self, words: &[u64]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes()];
        words_to_bytes(words, &mut bytes);
        bytes
    }
}

/// Displays the number of bits.
impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Both forms start with the most significant bit. What the last word has to spare is zero.
#[inline]
pub(crate) fn bytes_to_words(bytes: &[u8], words: &mut [u64]) {
    let (whole, rest) = bytes.as_chunks();
    words.iter_mut().zip(whole).for_each(|(word, bytes)| *word = u64::from_be_bytes(*bytes));
    if !rest.is_empty() {
        let tail = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        words[whole.len()] = tail << (64 - 8 * rest.len());
    }
}

#[inline]
pub(crate) fn words_to_bytes(words: &[u64], bytes: &mut [u8]) {
    let (whole, rest) = bytes.as_chunks_mut();
    whole.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_be_bytes());
    if !rest.is_empty() {
        rest.copy_from_slice(&words[whole.len()].to_be_bytes()[..rest.len()]);
    }
}

/// Turns `words` into its difference from `other`, and returns their distance.
#[inline]
pub(crate) fn differ(words: &mut [u64], other: &[u64]) -> u32 {
    words.iter_mut().zip(other).for_each(|(word, other)| *word ^= other);
    words.iter().map(|word| word.count_ones()).sum()
}
