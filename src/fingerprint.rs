use std::fmt::Debug;
use std::hash::Hash;

/// A fingerprint of any width: most significant word first, unused words zero.
pub(crate) type Words = [u64; 4];

/// The widths that an index can hold.
pub(crate) const WIDTHS: [u32; 3] = [64, 128, 256];

/// A fingerprint: `u64`, `u128`, or `[u8; 32]` with its first byte most significant.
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
        ones(&xor(&self.to_words(), &other.to_words()))
    }
}

pub trait Sealed {
    fn to_words(self) -> Words;
    fn from_words(words: Words) -> Self;
}

impl Fingerprint for u64 {
    const BITS: u32 = 64;
}

impl Sealed for u64 {
    #[inline]
    fn to_words(self) -> Words {
        [self, 0, 0, 0]
    }

    #[inline]
    fn from_words(words: Words) -> Self {
        words[0]
    }
}

impl Fingerprint for u128 {
    const BITS: u32 = 128;
}

impl Sealed for u128 {
    #[inline]
    fn to_words(self) -> Words {
        [(self >> 64) as u64, self as u64, 0, 0]
    }

    #[inline]
    fn from_words(words: Words) -> Self {
        u128::from(words[0]) << 64 | u128::from(words[1])
    }
}

impl Fingerprint for [u8; 32] {
    const BITS: u32 = 256;
}

impl Sealed for [u8; 32] {
    #[inline]
    fn to_words(self) -> Words {
        bytemuck::cast::<_, Words>(self).map(u64::from_be)
    }

    #[inline]
    fn from_words(words: Words) -> Self {
        bytemuck::cast(words.map(u64::to_be))
    }
}

#[inline]
pub(crate) fn xor(a: &Words, b: &Words) -> Words {
    std::array::from_fn(|word| a[word] ^ b[word])
}

#[inline]
pub(crate) fn ones(words: &Words) -> u32 {
    words.iter().map(|word| word.count_ones()).sum()
}
