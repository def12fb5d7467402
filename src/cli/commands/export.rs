use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use hamdex::formats::{AnyWriter, Format};
use hamdex::{AnyIndex, Options};

use crate::cli::args::{FormatName, NotationName};
use crate::cli::conditions::Conditions;
use crate::cli::output::{self, Style};
use crate::cli::{console, interrupt};

/// Print every entry, in a form that load reads back
///
/// Entries come in the order of their ids. The formats npy, raw and raw-be hold no ids.
/// An item has a row for each fingerprint, all with its attributes, and the first with its data.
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
        let view = AnyIndex::open_read_only(&self.index, options)?.snapshot()?;
        let format = if self.style.json { Format::JsonLines } else { self.format.into() };
        let (info, filter) = (view.info(), self.conditions.filter());
        let (items, mut count) = (|| view.query().matching(&filter).items(), info.fingerprints);
        if !self.conditions.is_empty() {
            // These formats need the count first. For the others, this refuses an unknown name before any output.
            let most = if matches!(format, Format::Npy | Format::Parquet) { usize::MAX } else { 1 };
            let counts = items().take(most).map(|item| Ok(item?.1.fingerprints.len() as u64));
            count = counts
                .map(|count| interrupt::check().map_err(Into::into).and(count))
                .sum::<Result<_>>()?;
        }
        let mut out = output::stdout();
        let mut writer = AnyWriter::for_items(&mut out, &info, format, self.notation.into(), count)
            .map_err(output::failed)?;
        let mut done = 0u64;
        let mut advance = |written: std::io::Result<()>| -> Result<()> {
            written.map_err(output::failed)?;
            done += 1;
            if done.is_multiple_of(1 << 12) {
                interrupt::check()?;
                console::show_progress("exporting", done, Some(view.len()));
            }
            Ok(())
        };
        if info.multi || info.has_data || !info.attributes.is_empty() || !self.conditions.is_empty()
        {
            items().try_for_each(|item| {
                advance(item.map(|(id, item)| writer.write_item(&id, &item))?)
            })?;
        } else {
            view.iter()
                .try_for_each(|entry| advance(entry.map(|(id, own)| writer.write(&id, &own))?))?;
        }
        out.flush().map_err(output::failed)
    }
}
