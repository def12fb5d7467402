//! The types that a handle takes and gives as fingerprints, and their conversion to words.

use std::borrow::Cow;
use std::fmt::Debug;

use super::typed::{Fingerprint, width_of, with_words, words_of};
use super::width::Width;
use crate::Result;

/// How an [`Index`](crate::Index) takes and gives fingerprints: as a [`Fingerprint`], whose width the
/// compiler knows, or as `Vec<u8>`, which has the width of whatever file is opened.
///
/// Bytes start with the most significant one. A slice of the wrong length is an error.
pub trait Bits: Owned + Clone + Debug + Send + Sync + 'static {
    /// How one fingerprint is passed to a method: by value, or as `&[u8]`.
    type Ref<'a>: Argument;

    /// What a batch is a slice of: whole fingerprints, or their bytes one after another.
    type Element: Element;

    /// This fingerprint as a method's argument.
    fn to_argument(&self) -> Self::Ref<'_>;
}

/// A fingerprint that a handle gives out, or that an item holds. It also seals [`Bits`].
pub trait Owned {
    /// `None` if only the file tells.
    const WIDTH: Option<Width>;

    fn unpack(words: &[u64], width: Width) -> Self;

    fn append_words(&self, width: Width, words: &mut Vec<u64>) -> Result<()>;
}

/// One fingerprint as an argument.
pub trait Argument: Copy {
    fn as_words<T>(self, width: Width, work: impl FnOnce(&[u64]) -> Result<T>) -> Result<T>;
}

/// An element of a batch.
pub trait Element: Copy {
    /// `None` for a byte.
    const WIDTH: Option<Width>;

    /// The words of all fingerprints, one after another.
    fn batch_words(batch: &[Self], width: Width) -> Result<Cow<'_, [u64]>>;
}

impl<F: Fingerprint> Bits for F {
    type Ref<'a> = F;
    type Element = F;

    #[inline]
    fn to_argument(&self) -> F {
        *self
    }
}

impl<F: Fingerprint> Owned for F {
    const WIDTH: Option<Width> = Some(width_of::<F>());

    #[inline]
    fn unpack(words: &[u64], _: Width) -> Self {
        F::from_words(words)
    }

    #[inline]
    fn append_words(&self, _: Width, words: &mut Vec<u64>) -> Result<()> {
        with_words(*self, |more| words.extend_from_slice(more));
        Ok(())
    }
}

impl<F: Fingerprint> Argument for F {
    #[inline]
    fn as_words<T>(self, _: Width, work: impl FnOnce(&[u64]) -> Result<T>) -> Result<T> {
        with_words(self, work)
    }
}

impl<F: Fingerprint> Element for F {
    const WIDTH: Option<Width> = Some(width_of::<F>());

    fn batch_words(batch: &[Self], _: Width) -> Result<Cow<'_, [u64]>> {
        Ok(words_of(batch))
    }
}

impl Bits for Vec<u8> {
    type Ref<'a> = &'a [u8];
    type Element = u8;

    #[inline]
    fn to_argument(&self) -> &[u8] {
        self
    }
}

impl Owned for Vec<u8> {
    const WIDTH: Option<Width> = None;

    #[inline]
    fn unpack(words: &[u64], width: Width) -> Self {
        width.to_bytes(words)
    }

    #[inline]
    fn append_words(&self, width: Width, words: &mut Vec<u64>) -> Result<()> {
        width.with_words(self, |more| {
            words.extend_from_slice(more);
            Ok(())
        })
    }
}

impl Argument for &[u8] {
    #[inline]
    fn as_words<T>(self, width: Width, work: impl FnOnce(&[u64]) -> Result<T>) -> Result<T> {
        width.with_words(self, work)
    }
}

impl Element for u8 {
    const WIDTH: Option<Width> = None;

    fn batch_words(batch: &[Self], width: Width) -> Result<Cow<'_, [u64]>> {
        width.words_of_all(batch).map(Cow::Owned)
    }
}
