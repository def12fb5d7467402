//! The languages of the recipe `words`, each with its stemmer and its stop words.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use rust_stemmers::{Algorithm, Stemmer};

use super::words::for_each_word;
use crate::{Error, Result};

/// What a language is called, and how its words are stemmed.
struct Definition {
    name: &'static str,
    /// Its two letters in ISO 639-1.
    code: &'static str,
    stemmer: Algorithm,
}

const LANGUAGES: [Definition; 18] = [
    Definition { name: "arabic", code: "ar", stemmer: Algorithm::Arabic },
    Definition { name: "danish", code: "da", stemmer: Algorithm::Danish },
    Definition { name: "dutch", code: "nl", stemmer: Algorithm::Dutch },
    Definition { name: "english", code: "en", stemmer: Algorithm::English },
    Definition { name: "finnish", code: "fi", stemmer: Algorithm::Finnish },
    Definition { name: "french", code: "fr", stemmer: Algorithm::French },
    Definition { name: "german", code: "de", stemmer: Algorithm::German },
    Definition { name: "greek", code: "el", stemmer: Algorithm::Greek },
    Definition { name: "hungarian", code: "hu", stemmer: Algorithm::Hungarian },
    Definition { name: "italian", code: "it", stemmer: Algorithm::Italian },
    Definition { name: "norwegian", code: "no", stemmer: Algorithm::Norwegian },
    Definition { name: "portuguese", code: "pt", stemmer: Algorithm::Portuguese },
    Definition { name: "romanian", code: "ro", stemmer: Algorithm::Romanian },
    Definition { name: "russian", code: "ru", stemmer: Algorithm::Russian },
    Definition { name: "spanish", code: "es", stemmer: Algorithm::Spanish },
    Definition { name: "swedish", code: "sv", stemmer: Algorithm::Swedish },
    Definition { name: "tamil", code: "ta", stemmer: Algorithm::Tamil },
    Definition { name: "turkish", code: "tr", stemmer: Algorithm::Turkish },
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
        Stemmer::create(LANGUAGES[self.0].stemmer)
    }

    /// Its stop words, split and folded as a text is, so that they match that text's words.
    pub(super) fn stop_words(self) -> &'static HashSet<String> {
        static SETS: [OnceLock<HashSet<String>>; LANGUAGES.len()] = [const { OnceLock::new() }; _];
        SETS[self.0].get_or_init(|| {
            let mut set = HashSet::new();
            for stop_word in stop_words::get(LANGUAGES[self.0].code) {
                for_each_word(stop_word, |word| {
                    set.insert(word.to_owned());
                });
            }
            set
        })
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(LANGUAGES[self.0].name)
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
        let is_named = |language: &Definition| {
            language.name.eq_ignore_ascii_case(text) || language.code.eq_ignore_ascii_case(text)
        };
        LANGUAGES.iter().position(is_named).map(Self).ok_or_else(|| {
            let names = LANGUAGES.map(|language| language.name).join(", ");
            Error::invalid(format!("there is no language {text:?}; use none, {names}"))
        })
    }
}
