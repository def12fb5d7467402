//! The named ways to turn a text into a fingerprint. A released recipe never changes its output.

use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use super::by::By;
use super::language::Language;
use super::parallel::for_each_record;
use super::record::Record;
use super::shingles::{self, Shingles};
use super::words::{Spelling, for_each_word};
use super::{grams, pypi};
use crate::fingerprint::ring::Ring;
use crate::fingerprint::simhash::{Votes, stretch};
use crate::fingerprint::typed::width_of;
use crate::support::progress::{Meter, Stage};
use crate::{Error, Fingerprint, Options, Result, Width};

/// A way to turn text into a fingerprint. Only fingerprints of one recipe can be compared.
///
/// It displays as a versioned name, such as `word-pairs@1`, `words@1:english` or `shingles@1:3`, and parses from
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
    /// Four bits of each of many MinHashes of the text's [`Shingles`], whose n-grams have this many
    /// words. Distance then estimates the Jaccard index, where the others' estimates a cosine.
    Shingles(u32),
    /// As [`Shingles`](Self::Shingles), but [by symbols](By::Symbols): `shingles@1:3:symbols`.
    SymbolShingles(u32),
    /// As [`Shingles`](Self::Shingles), but [by characters](By::Characters): `shingles@1:5:characters`.
    CharacterShingles(u32),
}

impl Recipe {
    /// The recipe `shingles` with these units. [`By::Exact`] has none.
    pub(crate) fn shingles_by(by: By, ngram: u32) -> Result<Self> {
        shingles::check_ngram(ngram)?;
        match by {
            By::Words => Ok(Self::Shingles(ngram)),
            By::Symbols => Ok(Self::SymbolShingles(ngram)),
            By::Characters => Ok(Self::CharacterShingles(ngram)),
            By::Exact => Err(Error::invalid(
                "a fingerprint is made by words, symbols or characters; exact is for dedup and compare",
            )),
        }
    }

    /// The units and the length of the n-grams, if it is a kind of `shingles`.
    pub(crate) fn shingles(self) -> Option<(By, u32)> {
        match self {
            Self::Shingles(ngram) => Some((By::Words, ngram)),
            Self::SymbolShingles(ngram) => Some((By::Symbols, ngram)),
            Self::CharacterShingles(ngram) => Some((By::Characters, ngram)),
            Self::WordPairs | Self::Words(_) | Self::PypiSimhash => None,
        }
    }

    /// The fingerprint of `text`, or `None` if it has no words. ([`Recipe::PypiSimhash`] gives
    /// such text that package's value.) Fails only if the recipe has no such width or n-gram.
    ///
    /// A narrow fingerprint of a recipe other than that one is the start of a wide one.
    pub fn fingerprint<F: Fingerprint>(self, text: &str) -> Result<Option<F>> {
        Ok(self.fingerprint_words(text, width_of::<F>())?.map(|words| F::from_words(&words)))
    }

    /// [`fingerprint`](Self::fingerprint) at a width that is known only at run time.
    pub fn fingerprint_bytes(self, text: &str, width: Width) -> Result<Option<Vec<u8>>> {
        Ok(self.fingerprint_words(text, width)?.map(|words| width.to_bytes(&words)))
    }

    /// [`fingerprint_bytes`](Self::fingerprint_bytes), but `None` whenever the text has no
    /// features, as it must be where a match removes something.
    pub fn features_fingerprint(self, text: &str, width: Width) -> Result<Option<Vec<u8>>> {
        let fingerprint = self.fingerprint_bytes(text, width)?;
        // Only this recipe gives a value to a text without features.
        if self == Self::PypiSimhash && !self.has_features(text) {
            return Ok(None);
        }
        Ok(fingerprint)
    }

    /// Shows `take` the [`fingerprint_bytes`](Self::fingerprint_bytes) of each text, in order, and
    /// stops at the first error. Takes the threads and the progress callback from `options`.
    ///
    /// The texts are read and `take` is called on the caller's thread, so neither need be `Send`.
    /// Only a few batches of texts are in memory at once.
    ///
    /// ```
    /// use hamdex::text::Recipe;
    /// use hamdex::{Options, Width};
    ///
    /// let texts = ["The ferry leaves at nine.", "?!", "the FERRY leaves at nine"];
    /// let options = Options::new().threads(2);
    /// let mut fingerprints = Vec::new();
    /// Recipe::WordPairs.fingerprint_each(texts, Width::new(128)?, &options, |fingerprint| {
    ///     fingerprints.push(fingerprint);
    ///     Ok(())
    /// })?;
    /// assert_eq!(fingerprints[0].as_ref().map(Vec::len), Some(16));
    /// assert_eq!(fingerprints[1], None);
    /// assert_eq!(fingerprints[2], fingerprints[0]);
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn fingerprint_each(
        self,
        texts: impl IntoIterator<Item: Into<Record>>,
        width: Width,
        options: &Options,
        mut take: impl FnMut(Option<Vec<u8>>) -> Result<()>,
    ) -> Result<()> {
        // A width or an n-gram that the recipe lacks is an error even if there are no texts.
        self.fingerprint_words("", width)?;

        let meter = Meter::new(options.observer.as_deref(), Stage::Reading, None);
        for_each_record(
            texts,
            options.thread_count(),
            move |record| self.fingerprint_bytes(record.text(), width),
            |fingerprint| {
                take(fingerprint?)?;
                meter.advance(1)
            },
        )
    }

    /// The fingerprint as 64-bit words.
    fn fingerprint_words(self, text: &str, width: Width) -> Result<Option<Vec<u64>>> {
        match self {
            Self::WordPairs => Ok(word_pairs(text, width)),
            Self::Words(None) => Ok(single_words(text, width)),
            // A text of stop words alone is still a text.
            Self::Words(Some(language)) => {
                Ok(stems(text, language, width).or_else(|| single_words(text, width)))
            }
            Self::PypiSimhash => pypi::fingerprint(text, width).map(Some),
            Self::Shingles(ngram) => min_hashed(text, By::Words, ngram, width),
            Self::SymbolShingles(ngram) => min_hashed(text, By::Symbols, ngram, width),
            Self::CharacterShingles(ngram) => min_hashed(text, By::Characters, ngram, width),
        }
    }

    /// The width that the command takes if none is given: 768 bits for shingles, and else 64.
    pub fn default_width(self) -> Width {
        match self.shingles() {
            Some(_) => const { Width::checked(768).unwrap() },
            None => width_of::<u64>(),
        }
    }

    /// Has `options` record this recipe, and give a new index of this width the tables that suit it.
    ///
    /// ```
    /// use hamdex::text::Recipe;
    /// use hamdex::{AnyIndex, Options};
    ///
    /// let recipe = Recipe::Shingles(3);
    /// let options = recipe.options(Options::new(), recipe.default_width());
    /// let info = AnyIndex::temporary(std::env::temp_dir(), &options)?.snapshot()?.info();
    /// assert_eq!((info.bits, info.tables), (768, 32));
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn options(self, options: Options, width: Width) -> Options {
        options.recipe(self).width(width).tables(self.default_tables(width))
    }

    fn default_tables(self, width: Width) -> u32 {
        const SHINGLES_BLOCK_BITS: u32 = 24;
        if self.shingles().is_none() {
            return Ring::default_tables(width);
        }
        let allowed = Ring::allowed_tables(width);
        (width.bits() / SHINGLES_BLOCK_BITS).clamp(*allowed.start(), *allowed.end())
    }

    /// The radius within which 99% of the pairs with this similarity lie, in the recipe's own
    /// measure: the Jaccard index for shingles, and else [the cosine](crate::radius_for_similarity).
    pub fn radius_for_similarity(self, width: Width, similarity: f64) -> Result<u32> {
        let for_cosine = width.radius_for_similarity(similarity)?;
        Ok(match self.shingles() {
            Some(_) => shingles::radius_holding(0.99, width, similarity),
            None => for_cosine,
        })
    }

    /// The similarity, in the recipe's own measure, at which `distance` is the expected distance.
    pub fn estimated_similarity(self, width: Width, distance: u32) -> f64 {
        match self.shingles() {
            Some(_) => shingles::estimated_jaccard(width, distance),
            None => width.estimated_similarity(distance),
        }
    }

    /// Whether `text` has anything that this recipe counts.
    pub(crate) fn has_features(self, text: &str) -> bool {
        if self == Self::PypiSimhash {
            return text.chars().any(pypi::is_kept);
        }
        if let Self::SymbolShingles(_) = self {
            return !grams::units(text, By::Symbols, Spelling::AsWritten).is_empty();
        }
        let mut has_words = false;
        for_each_word(text, |_| has_words = true);
        has_words
    }
}

/// The recipe `word-pairs`. A text of one word has that word for its only feature.
fn word_pairs(text: &str, width: Width) -> Option<Vec<u64>> {
    let mut votes = Votes::new(width);
    let mut previous = 0u64;
    let mut count = 0u64;
    for_each_word(text, |word| {
        let hash = xxh3_64(word.as_bytes());
        if count > 0 {
            votes.add(stretch(previous.rotate_left(21).wrapping_add(hash)));
        }
        previous = hash;
        count += 1;
    });
    if count == 1 {
        votes.add(stretch(previous));
    }
    (count > 0).then(|| votes.finish())
}

/// Adds a word to the votes, which are `None` until the first.
fn add_word(votes: &mut Option<Votes>, word: &str, width: Width) {
    votes.get_or_insert_with(|| Votes::new(width)).add(stretch(xxh3_64(word.as_bytes())));
}

/// The recipe `words` without a language.
fn single_words(text: &str, width: Width) -> Option<Vec<u64>> {
    let mut votes = None;
    for_each_word(text, |word| add_word(&mut votes, word, width));
    votes.as_ref().map(Votes::finish)
}

/// The recipe `words` with a language, or `None` if the text has only stop words.
fn stems(text: &str, language: Language, width: Width) -> Option<Vec<u64>> {
    /// Longer "words" are data, on which a stemmer's time could grow faster than their length.
    const LONGEST_STEMMED: usize = 128;

    let stop_words = language.stop_words();
    let stemmer = language.stemmer();
    let mut votes = None;
    for_each_word(text, |word| {
        if !stop_words.contains(word) {
            let stem = if word.len() <= LONGEST_STEMMED { stemmer.stem(word) } else { word.into() };
            add_word(&mut votes, &stem, width);
        }
    });
    votes.as_ref().map(Votes::finish)
}

/// The recipe `shingles`.
fn min_hashed(text: &str, by: By, ngram: u32, width: Width) -> Result<Option<Vec<u64>>> {
    let set = Shingles::with_spelling(text, by, ngram, Spelling::AsWritten)?;
    if set.is_empty() {
        return Ok(None);
    }
    let minima = shingles::min_hashes(&set.features, shingles::minhash_count(width));
    Ok(Some(shingles::fingerprint(&minima, width)))
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WordPairs => f.write_str("word-pairs@1"),
            Self::Words(Some(language)) => write!(f, "words@1:{language}"),
            Self::Words(None) => f.write_str("words@1:none"),
            Self::PypiSimhash => f.write_str("pypi-simhash@1"),
            Self::Shingles(ngram) => write!(f, "shingles@1:{ngram}"),
            Self::SymbolShingles(ngram) => write!(f, "shingles@1:{ngram}:symbols"),
            Self::CharacterShingles(ngram) => write!(f, "shingles@1:{ngram}:characters"),
        }
    }
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let (versioned, parameters) = match lower.split_once(':') {
            Some((versioned, parameters)) => (versioned, Some(parameters)),
            None => (lower.as_str(), None),
        };
        let base = versioned.strip_suffix("@1").unwrap_or(versioned);
        match (base, parameters) {
            ("word-pairs", None) => Ok(Self::WordPairs),
            ("words", Some("none")) => Ok(Self::Words(None)),
            ("words", language) => Ok(Self::Words(Some(language.unwrap_or("english").parse()?))),
            ("pypi-simhash", None) => Ok(Self::PypiSimhash),
            ("shingles", None) => Ok(Self::Shingles(3)),
            ("shingles", Some(parameters)) => parse_shingles(name, parameters),
            _ => Err(unknown_recipe(name)),
        }
    }
}

/// Parses what follows `shingles:` in `name`, such as `3`, `symbols` or `5:characters`.
fn parse_shingles(name: &str, parameters: &str) -> Result<Recipe> {
    let (first, units) = parameters.split_once(':').unwrap_or((parameters, "words"));
    let first_names_units = units == "words" && first.starts_with(char::is_alphabetic);
    if first_names_units {
        let by: By = first.parse().map_err(|_| unknown_recipe(name))?;
        return Recipe::shingles_by(by, by.default_ngram());
    }
    let by = units.parse()?;
    let ngram = first.parse().map_err(|_| unknown_recipe(name))?;
    Recipe::shingles_by(by, ngram)
}

fn unknown_recipe(name: &str) -> Error {
    Error::invalid(format!(
        "there is no recipe {name:?}; use word-pairs, words, shingles or pypi-simhash"
    ))
}
