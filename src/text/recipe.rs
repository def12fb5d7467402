use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use super::words::for_each_word;
use super::{Language, pypi};
use crate::fingerprint::width_of;
use crate::simhash::{Tally, stretch};
use crate::{Error, Fingerprint, Result, Width};

/// A way to turn text into a fingerprint. Only fingerprints of one recipe can be compared.
///
/// It displays as a versioned name, such as `word-pairs@1` or `words@1:english`, and parses from
/// that name with or without the version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Recipe {
    /// Pairs of neighbouring words, in any language. Case, spacing, punctuation and the encoding
    /// of accents do not matter.
    #[default]
    WordPairs,
    /// Words by their frequency, in any order. With a language, without its stop words and stemmed.
    Words(Option<Language>),
    /// Bit for bit the PyPI package `simhash` 2.1.2. For 64 and 128 bits only.
    PypiSimhash,
}

impl Recipe {
    /// The fingerprint of `text`, or `None` if it has no words. ([`Recipe::PypiSimhash`] gives
    /// such text that package's value.) Fails only if the recipe has no such width.
    ///
    /// A narrow fingerprint of a recipe other than that one is the start of a wide one.
    pub fn fingerprint<F: Fingerprint>(self, text: &str) -> Result<Option<F>> {
        Ok(self.words(text, width_of::<F>())?.map(|words| F::from_words(&words)))
    }

    /// [`fingerprint`](Self::fingerprint) at a width that is known only at run time.
    pub fn fingerprint_bytes(self, text: &str, width: Width) -> Result<Option<Vec<u8>>> {
        Ok(self.words(text, width)?.map(|words| width.to_bytes(&words)))
    }

    fn words(self, text: &str, width: Width) -> Result<Option<Vec<u64>>> {
        Ok(match self {
            Self::WordPairs => word_pairs(text, width),
            // A text of stop words alone is still a text.
            Self::Words(Some(language)) => {
                stems(text, language, width).or_else(|| single_words(text, width))
            }
            Self::Words(None) => single_words(text, width),
            Self::PypiSimhash => Some(pypi::fingerprint(text, width)?),
        })
    }

    /// Whether `text` has anything that this recipe counts.
    pub fn has_features(self, text: &str) -> bool {
        if self == Self::PypiSimhash {
            return text.chars().any(pypi::is_kept);
        }
        let mut has_words = false;
        for_each_word(text, |_| has_words = true);
        has_words
    }
}

fn word_pairs(text: &str, width: Width) -> Option<Vec<u64>> {
    let (mut tally, mut previous, mut count) = (Tally::new(width), 0u64, 0u64);
    for_each_word(text, |word| {
        let hash = xxh3_64(word.as_bytes());
        if count > 0 {
            tally.add(stretch(previous.rotate_left(21).wrapping_add(hash)));
        }
        (previous, count) = (hash, count + 1);
    });
    if count == 1 {
        tally.add(stretch(previous));
    }
    (count > 0).then(|| tally.finish())
}

fn add_word(tally: &mut Option<Tally>, word: &str, width: Width) {
    tally.get_or_insert_with(|| Tally::new(width)).add(stretch(xxh3_64(word.as_bytes())));
}

fn single_words(text: &str, width: Width) -> Option<Vec<u64>> {
    let mut tally = None;
    for_each_word(text, |word| add_word(&mut tally, word, width));
    tally.as_ref().map(Tally::finish)
}

fn stems(text: &str, language: Language, width: Width) -> Option<Vec<u64>> {
    /// Longer "words" are data, on which a stemmer's time could grow faster than their length.
    const LONGEST_STEMMED: usize = 128;
    let (stop_words, stemmer, mut tally) = (language.stop_words(), language.stemmer(), None);
    for_each_word(text, |word| {
        if !stop_words.contains(word) {
            let stem = if word.len() <= LONGEST_STEMMED { stemmer.stem(word) } else { word.into() };
            add_word(&mut tally, &stem, width);
        }
    });
    tally.as_ref().map(Tally::finish)
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WordPairs => f.write_str("word-pairs@1"),
            Self::Words(Some(language)) => write!(f, "words@1:{language}"),
            Self::Words(None) => f.write_str("words@1:none"),
            Self::PypiSimhash => f.write_str("pypi-simhash@1"),
        }
    }
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let (base, language) = lower.split_once(':').map_or((&*lower, None), |(a, b)| (a, Some(b)));
        match (base.strip_suffix("@1").unwrap_or(base), language) {
            ("word-pairs", None) => Ok(Self::WordPairs),
            ("words", Some("none")) => Ok(Self::Words(None)),
            ("words", language) => Ok(Self::Words(Some(language.unwrap_or("english").parse()?))),
            ("pypi-simhash", None) => Ok(Self::PypiSimhash),
            _ => Err(Error::InvalidArgument(format!(
                "there is no recipe {name:?}; use word-pairs, words or pypi-simhash"
            ))),
        }
    }
}
