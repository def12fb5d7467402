//! Fingerprints whose width the compiler knows.

use std::borrow::Cow;
use std::fmt::Debug;
use std::hash::Hash;

use crate::fingerprint::width::{MAX_WORDS, Width, bytes_to_words, words_to_bytes};

/// A fingerprint: `u64`, `u128`, or `[u8; N]` with its first byte most significant. `[u8; 8]` opens
/// the same files as `u64`, and `[u8; 16]` the same as `u128`.
///
/// `N` is from 4 to 512. Any other does not compile:
///
/// ```compile_fail,E0080
/// hamdex::Index::<[u8; 3]>::open("short.hdx");
/// ```
pub trait Fingerprint: Sealed + Copy + Ord + Hash + Debug + Send + Sync + 'static {
    /// The width in bits.
    const BITS: u32;

    /// The number of bits in which two fingerprints differ.
    ///
    /// ```
    /// use hamdex::Fingerprint;
    /// assert_eq!(0b1011u64.distance(0b0001), 2);
    /// ```
    fn distance(self, other: Self) -> u32 {
        let count = |a: &[u64], b: &[u64]| a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum();
        with_words(self, |ours| with_words(other, |theirs| count(ours, theirs)))
    }
}

/// Its methods are in scope wherever a caller is generic, so a new name could clash with theirs.
pub trait Sealed: Sized {
    fn to_words(self, words: &mut [u64]);
    fn from_words(words: &[u64]) -> Self;

    /// The slice itself, if it has the layout of words already.
    fn cast_to_words(_: &[Self]) -> Option<&[u64]> {
        None
    }
}

#[inline]
pub(crate) const fn width_of<F: Fingerprint>() -> Width {
    const { Width::checked(F::BITS as u64).unwrap() }
}

#[inline]
pub(crate) fn with_words<F: Fingerprint, T>(fingerprint: F, work: impl FnOnce(&[u64]) -> T) -> T {
    let mut narrow;
    let mut wide;
    // Clearing the large buffer would show in the time of a narrow query.
    let words = match width_of::<F>().words() {
        count @ ..=4 => {
            narrow = [0; 4];
            &mut narrow[..count]
        }
        count => {
            wide = [0; MAX_WORDS];
            &mut wide[..count]
        }
    };
    fingerprint.to_words(words);
    work(words)
}

impl Fingerprint for u64 {
    const BITS: u32 = 64;
}

impl Sealed for u64 {
    #[inline]
    fn to_words(self, words: &mut [u64]) {
        words[0] = self;
    }

    #[inline]
    fn from_words(words: &[u64]) -> Self {
        words[0]
    }

    fn cast_to_words(fingerprints: &[Self]) -> Option<&[u64]> {
        Some(fingerprints)
    }
}

impl Fingerprint for u128 {
    const BITS: u32 = 128;
}

impl Sealed for u128 {
    #[inline]
    fn to_words(self, words: &mut [u64]) {
        words.copy_from_slice(&[(self >> 64) as u64, self as u64]);
    }

    #[inline]
    fn from_words(words: &[u64]) -> Self {
        u128::from(words[0]) << 64 | u128::from(words[1])
    }
}

impl<const N: usize> Fingerprint for [u8; N] {
    const BITS: u32 =
        Width::checked(8 * N as u64).expect("a fingerprint has 4 to 512 bytes").bits();
}

impl<const N: usize> Sealed for [u8; N] {
    #[inline]
    fn to_words(self, words: &mut [u64]) {
        bytes_to_words(&self, words);
    }

    #[inline]
    fn from_words(words: &[u64]) -> Self {
        let mut bytes = [0; N];
        words_to_bytes(words, &mut bytes);
        bytes
    }
}

/// The words of them all, one after another.
pub(crate) fn words_of<F: Fingerprint>(fingerprints: &[F]) -> Cow<'_, [u64]> {
    if let Some(words) = F::cast_to_words(fingerprints) {
        return Cow::Borrowed(words);
    }
    let count = width_of::<F>().words();
    let mut all = vec![0; fingerprints.len() * count];
    for (fingerprint, words) in fingerprints.iter().zip(all.chunks_exact_mut(count)) {
        fingerprint.to_words(words);
    }
    Cow::Owned(all)
}
