//! Arguments that several commands share.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum};

use crate::cli::usage::{if_invalid, usage};
use crate::formats::{Column, Format, Notation, ReadOptions};
use crate::text::{By, Language, Recipe};
use crate::{IdKind, Info, Options, Width};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Memory for loading, merging, deduplication and results, such as 256M or 4G
    #[arg(long, global = true, value_name = "SIZE", default_value = "1G", value_parser = parse_size)]
    pub memory: usize,
    /// Read the index without a memory map, verifying each chunk at every use: slower
    #[arg(long, global = true)]
    pub no_map: bool,
    /// Give up after waiting so long for other writers [default: until Ctrl-C]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    pub wait: Option<Duration>,
    /// Print no progress and no summaries; warnings and errors remain
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

impl Global {
    pub fn options(&self) -> Options {
        let threads = self.threads.map_or(0, usize::from);
        let wait = self.wait.unwrap_or(Duration::MAX);
        Options::new().memory(self.memory).threads(threads).map(!self.no_map).wait(wait)
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds, such as 30 or 0.5")
}

fn parse_size(text: &str) -> Result<usize, String> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|known| *known == unit.trim_end_matches(['I', 'B']));
    match (number.trim().parse::<f64>(), power) {
        // A small bare number was surely meant with a unit.
        (Ok(number), Some(power)) if number > 0.0 && (number >= 65536.0 || !unit.is_empty()) => {
            Ok((number * 1024f64.powi(power as i32)) as usize)
        }
        _ => Err("expected a size with its unit, such as 256M or 4G".into()),
    }
}

pub fn bits_parser() -> impl TypedValueParser<Value = Width> {
    clap::value_parser!(u32).try_map(Width::new)
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FormatName {
    /// Rows of cells; for reading, the separator is worked out
    #[value(aliases = ["text", "csv", "pdq"])]
    Tsv,
    /// JSON Lines
    #[value(aliases = ["json", "ndjson"])]
    Jsonl,
    /// A NumPy array
    Npy,
    /// A Parquet file
    Parquet,
    /// Bare fingerprints: little-endian at 64 and 128 bits
    Raw,
    /// Bare fingerprints, most significant byte first
    RawBe,
}

impl From<FormatName> for Format {
    fn from(name: FormatName) -> Self {
        match name {
            FormatName::Tsv => Self::Delimited,
            FormatName::Jsonl => Self::JsonLines,
            FormatName::Npy => Self::Npy,
            FormatName::Parquet => Self::Parquet,
            FormatName::Raw => Self::Raw,
            FormatName::RawBe => Self::RawBigEndian,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum NotationName {
    Hex,
    #[value(alias = "unsigned")]
    Decimal,
    Signed,
    Bits,
    Base64,
}

impl From<NotationName> for Notation {
    fn from(name: NotationName) -> Self {
        match name {
            NotationName::Hex => Self::Hex,
            NotationName::Decimal => Self::Decimal,
            NotationName::Signed => Self::SignedDecimal,
            NotationName::Bits => Self::Bits,
            NotationName::Base64 => Self::Base64,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum IdsName {
    Number,
    Text,
}

impl From<IdsName> for IdKind {
    fn from(name: IdsName) -> Self {
        match name {
            IdsName::Number => Self::Number,
            IdsName::Text => Self::Text,
        }
    }
}

/// How to read a file of fingerprints.
#[derive(Args)]
#[command(next_help_heading = "Reading fingerprints (worked out from the file unless given)")]
pub struct Columns {
    /// The file's layout
    #[arg(long, ignore_case = true)]
    format: Option<FormatName>,
    /// How fingerprints are written
    #[arg(long, ignore_case = true)]
    pub notation: Option<NotationName>,
    /// Whether ids are numbers or text
    #[arg(long, ignore_case = true)]
    pub ids: Option<IdsName>,
    /// The fingerprints' column or JSON key: its name, or its position from 1
    #[arg(long, value_name = "COLUMN", value_parser = parse_column)]
    fingerprint_column: Option<Column>,
    /// The ids' column or JSON key: its name, its position from 1, or none
    #[arg(long, value_name = "COLUMN", value_parser = parse_column)]
    id_column: Option<Column>,
}

fn parse_column(text: &str) -> Result<Column, std::convert::Infallible> {
    let named = || if text == "none" { Column::Absent } else { Column::Named(text.to_owned()) };
    Ok(text.parse().map_or_else(|_| named(), Column::Position))
}

impl Columns {
    pub fn read_options(&self, width: Option<Width>, skip_invalid: bool) -> ReadOptions {
        ReadOptions {
            format: self.format.map(Format::from),
            notation: self.notation.map(Notation::from),
            ids: self.ids.map(IdKind::from),
            fingerprint_column: self.fingerprint_column.clone(),
            id_column: self.id_column.clone(),
            bits: width.map(Width::bits),
            skip_invalid,
            ..ReadOptions::default()
        }
    }
}

#[derive(Args)]
pub struct RecipeArgs {
    /// How text becomes a fingerprint: word-pairs, words, shingles or pypi-simhash
    /// [default: the index's; else shingles for dedup and --jaccard, and word-pairs for the rest]
    #[arg(long, value_name = "NAME")]
    recipe: Option<Recipe>,
    /// For the recipe words: the language of its stop words and stemming, or none [default: english]
    #[arg(long, value_name = "NAME")]
    language: Option<String>,
    /// For the recipe shingles, which it implies: words; symbols, for code; characters, for OCR and typing
    /// errors; or in dedup, filter and compare, exact [default: words]
    #[arg(long, value_name = "UNIT", conflicts_with = "language")]
    by: Option<By>,
    /// For the recipe shingles, which it implies: the length of an n-gram, from 1 to 32 [default: 3, or 5 characters]
    #[arg(long, value_name = "N", conflicts_with = "language", value_parser = clap::value_parser!(u32).range(1..=32))]
    ngram: Option<u32>,
}

impl RecipeArgs {
    pub fn is_named(&self) -> bool {
        self.recipe.is_some()
    }

    /// Whether a flag asks for a SimHash.
    pub fn names_simhash(&self) -> bool {
        self.language.is_some() || self.recipe.is_some_and(|recipe| recipe.shingles().is_none())
    }

    /// What texts are compared by where that is verified, if the flags say so.
    pub fn units(&self) -> Result<Option<(By, u32)>> {
        if self.is_exact()? {
            return Ok(Some((By::Exact, 1)));
        }
        Ok(self.given()?.and_then(Recipe::shingles))
    }

    /// Whether whole texts are compared, for which there is no recipe.
    pub fn is_exact(&self) -> Result<bool> {
        let is_exact = self.by == Some(By::Exact);
        if is_exact && (self.ngram.is_some() || self.is_named()) {
            return Err(usage("--by exact takes no --ngram or --recipe"));
        }
        Ok(is_exact)
    }

    /// The recipe that the flags name, if they name one.
    pub fn given(&self) -> Result<Option<Recipe>> {
        if self.by.is_some() || self.ngram.is_some() {
            return self.shingles().map(Some);
        }
        match (self.recipe, self.language.as_deref()) {
            (recipe, None) => Ok(recipe),
            (None | Some(Recipe::Words(_)), Some(name)) => {
                let language =
                    (!name.eq_ignore_ascii_case("none")).then(|| name.parse::<Language>());
                Ok(Some(Recipe::Words(language.transpose().map_err(if_invalid)?)))
            }
            _ => Err(usage("--language goes with --recipe words")),
        }
    }

    /// The recipe that `--by` or `--ngram` implies.
    fn shingles(&self) -> Result<Recipe> {
        let named = match self.recipe.map(Recipe::shingles) {
            Some(None) => return Err(usage("--ngram and --by go with --recipe shingles")),
            // The bare name stands for 3 words, which must not decide for another unit.
            Some(Some((By::Words, 3))) | None => None,
            Some(units) => units,
        };
        let (named_by, named_ngram) = named.unzip();
        let by = self.by.or(named_by).unwrap_or_default();
        let ngram = self.ngram.or(named_ngram).unwrap_or(by.default_ngram());
        Recipe::shingles_by(by, ngram).map_err(if_invalid)
    }

    /// The recipe for text that is to be compared with an index, or with none yet. Opening the
    /// index with it refuses a conflict.
    pub fn resolve(&self, index: Option<&Info>) -> Result<Recipe> {
        self.resolve_or(index, Recipe::default())
    }

    pub fn resolve_or(&self, index: Option<&Info>, default: Recipe) -> Result<Recipe> {
        match (self.given()?, index.and_then(|info| info.recipe.as_deref())) {
            (Some(recipe), _) => Ok(recipe),
            (None, Some(recorded)) if recorded.starts_with("seen@") => Err(anyhow!(
                "the index holds remembered documents, and is for dedup --seen and filter --jaccard"
            )),
            (None, Some(recorded)) => recorded.parse().map_err(|_| {
                anyhow!("the index was made with the recipe {recorded:?}, which this hamdex lacks")
            }),
            (None, None) if index.is_some_and(|info| info.entries > 0) => Err(anyhow!(
                "the index does not record how its fingerprints were made; pass --recipe"
            )),
            (None, None) => Ok(default),
        }
    }
}

/// The recipe that an index records. One that is not ours counts as a SimHash.
pub fn recipe_of(index: &Info) -> Recipe {
    index.recipe.as_deref().and_then(|name| name.parse().ok()).unwrap_or_default()
}
