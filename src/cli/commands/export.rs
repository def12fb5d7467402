use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use hamdex::formats::{AnyWriter, Format};
use hamdex::{AnyIndex, Options};

use crate::cli::args::{FormatName, NotationName};
use crate::cli::output::{self, Style};
use crate::cli::{console, interrupt};

/// Print every entry, in a form that load reads back
///
/// Entries come in the order of their ids. The formats npy, raw and raw-be hold no ids.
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
        let view = AnyIndex::open_read_only(&self.index, options)?.snapshot()?;
        let format = if self.style.json { Format::JsonLines } else { self.format.into() };
        let mut out = output::stdout();
        let mut writer =
            AnyWriter::new(&mut out, view.width(), format, self.notation.into(), view.len())
                .map_err(output::failed)?;
        for (done, entry) in (1..).zip(view.iter()) {
            let (id, fingerprint) = entry?;
            writer.write(&id, &fingerprint).map_err(output::failed)?;
            if done % (1 << 12) == 0 {
                interrupt::check()?;
                console::show_progress("exporting", done, Some(view.len()));
            }
        }
        out.flush().map_err(output::failed)
    }
}
