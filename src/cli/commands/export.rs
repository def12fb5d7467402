//! `hamdex export`.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::args::{FormatName, NotationName};
use crate::cli::conditions::Conditions;
use crate::cli::output::{self, Style};
use crate::formats::{ExportOptions, Format, export};
use crate::{AnyIndex, Error, Options};

const OUTPUT: &str = "standard output";

/// Print every entry, in a form that load reads back
///
/// Entries come in the order of their ids. An item has a row for each fingerprint, all with its
/// attributes, and the first with its data. The formats npy, raw and raw-be hold fingerprints alone,
/// and are refused where that would lose something.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex export pages.hdx > pages.tsv\n  \
                        hamdex export pages.hdx --notation signed\n  \
                        hamdex export pages.hdx --format npy > pages.npy")]
pub struct Export {
    /// The index file
    index: PathBuf,
    /// The layout to write
    #[arg(long, default_value = "tsv", ignore_case = true, conflicts_with = "json", value_parser = writable_format())]
    format: FormatName,
    /// How to write fingerprints; signed suits SQL's bigint
    #[arg(long, default_value = "hex", ignore_case = true)]
    notation: NotationName,
    /// Leave out attributes and data, and in npy, raw and raw-be the ids
    #[arg(long)]
    fingerprints_only: bool,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    style: Style,
}

/// Without the aliases that reading has: `csv` would be a lie here.
fn writable_format() -> impl clap::builder::TypedValueParser<Value = FormatName> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    let names = PossibleValuesParser::new(["tsv", "jsonl", "parquet", "npy", "raw", "raw-be"]);
    names.try_map(|name| clap::ValueEnum::from_str(&name, true))
}

impl Export {
    pub fn run(self, options: &Options) -> Result<()> {
        let view = AnyIndex::open_read_only_with(&self.index, options)?.snapshot()?;
        let how = ExportOptions {
            format: if self.style.json { Format::JsonLines } else { self.format.into() },
            notation: self.notation.into(),
            fingerprints_only: self.fingerprints_only,
        };
        match export(&view, &self.conditions.filter(), OUTPUT, output::stdout(), &how) {
            Err(Error::Io { path, cause, .. }) if path.as_os_str() == OUTPUT => {
                Err(output::failed(cause))
            }
            outcome => Ok(outcome?),
        }
    }
}
