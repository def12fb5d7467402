use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::words::for_each_word;
use crate::{Error, Result};

/// The name, ISO 639-1 code and stemmer of each language.
const LANGUAGES: [(&str, &str, Algorithm); 18] = [
    ("arabic", "ar", Algorithm::Arabic),
    ("danish", "da", Algorithm::Danish),
    ("dutch", "nl", Algorithm::Dutch),
    ("english", "en", Algorithm::English),
    ("finnish", "fi", Algorithm::Finnish),
    ("french", "fr", Algorithm::French),
    ("german", "de", Algorithm::German),
    ("greek", "el", Algorithm::Greek),
    ("hungarian", "hu", Algorithm::Hungarian),
    ("italian", "it", Algorithm::Italian),
    ("norwegian", "no", Algorithm::Norwegian),
    ("portuguese", "pt", Algorithm::Portuguese),
    ("romanian", "ro", Algorithm::Romanian),
    ("russian", "ru", Algorithm::Russian),
    ("spanish", "es", Algorithm::Spanish),
    ("swedish", "sv", Algorithm::Swedish),
    ("tamil", "ta", Algorithm::Tamil),
    ("turkish", "tr", Algorithm::Turkish),
];

/// A language with a Snowball stemmer and NLTK's stop words. It parses from its English name or
/// its two-letter code.
///
/// ```
/// let german: hamdex::text::Language = "de".parse()?;
/// assert_eq!(german.to_string(), "german");
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Language(usize);

impl Language {
    /// Every language, in alphabetical order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len()).map(Self)
    }

    pub(super) fn stemmer(self) -> Stemmer {
        Stemmer::create(LANGUAGES[self.0].2)
    }

    /// Split and folded as text is, so that they match it.
    pub(super) fn stop_words(self) -> &'static HashSet<String> {
        static SETS: [OnceLock<HashSet<String>>; LANGUAGES.len()] = [const { OnceLock::new() }; _];
        SETS[self.0].get_or_init(|| {
            let mut set = HashSet::new();
            for entry in stop_words::get(LANGUAGES[self.0].1) {
                for_each_word(entry, |word| set.extend([word.to_owned()]));
            }
            set
        })
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(LANGUAGES[self.0].0)
    }
}

impl fmt::Debug for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_named = |(name, code, _): &(&str, &str, _)| {
            [name, code].iter().any(|n| n.eq_ignore_ascii_case(text))
        };
        LANGUAGES.iter().position(is_named).map(Self).ok_or_else(|| {
            let names = LANGUAGES.map(|language| language.0).join(", ");
            Error::invalid(format!("there is no language {text:?}; use none, {names}"))
        })
    }
}
