//! The choice of units that texts are compared by.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// How a text is cut into the units that its n-grams are made of.
///
/// It displays as, and parses from, `words`, `symbols`, `characters` and `exact`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum By {
    /// For prose. Case, punctuation and symbols do not count, so `2+2` equals `2*2`.
    #[default]
    Words,
    /// For code and mathematics. Words keep their case, and each other visible character is a word too.
    Symbols,
    /// For OCR and typing errors: the characters of the [words](Self::Words), joined by one space.
    Characters,
    /// The whole text, character for character, known by a hash of 128 bits. It has no n-grams.
    Exact,
}

impl By {
    /// The usual length of an n-gram: 5 for characters, 1 for the whole text, and else 3.
    pub(crate) fn default_ngram(self) -> u32 {
        match self {
            Self::Characters => 5,
            Self::Exact => 1,
            Self::Words | Self::Symbols => 3,
        }
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Words => "words",
            Self::Symbols => "symbols",
            Self::Characters => "characters",
            Self::Exact => "exact",
        })
    }
}

impl FromStr for By {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        for by in [Self::Words, Self::Symbols, Self::Characters, Self::Exact] {
            if by.to_string().eq_ignore_ascii_case(name) {
                return Ok(by);
            }
        }
        Err(Error::invalid(format!(
            "texts are compared by words, symbols, characters or exact, not by {name:?}"
        )))
    }
}
