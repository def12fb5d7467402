//! The flags that say how inputs divide into documents, and telling the user what was left out.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use clap::Args;

use crate::cli::flags::with_flags;
use crate::cli::usage::if_invalid;
use crate::cli::{console, input};
use crate::documents::{Corpus, DocumentOptions, Fingerprints};
use crate::text::Recipe;
use crate::{Message, Options, Width};

/// Documents that are reported one by one.
const NOTICES_SHOWN: u64 = 20;

/// How many documents were skipped.
static SKIPS: AtomicU64 = AtomicU64::new(0);
/// How many other notices there were.
static DOUBTS: AtomicU64 = AtomicU64::new(0);

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading documents")]
pub struct DocumentArgs {
    /// Take each line as a document; beside a flag for records, in the files that hold none
    #[arg(long)]
    lines: bool,
    /// Take each file as one document, whatever its name; beside a reference, on the side that has no records
    #[arg(long, conflicts_with_all = ["lines", "no_header"])]
    pub whole: bool,
    /// Take each line as a JSON record; implied by a name in .jsonl or .ndjson, and by the field flags
    #[arg(long, conflicts_with = "csv")]
    jsonl: bool,
    /// Take each row of a table with a header as a record; implied by a name in .csv or .tsv
    #[arg(long)]
    csv: bool,
    /// Take tables as having no header; their fields are then named by their positions, from 1
    #[arg(long, conflicts_with = "jsonl")]
    no_header: bool,
    /// A field or column whose text counts; repeat it for several; a path such as messages[role=user].content reaches inside [default: text]
    #[arg(long, value_name = "FIELD")]
    text_field: Vec<String>,
    /// The field or column that holds a record's id [default: id]
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// Take each file, line or field as HTML; implied where one starts with a doctype or <html, but for --by symbols and exact
    #[arg(long)]
    html: bool,
    /// In CSV and TSV, take a quote as an ordinary character
    #[arg(long)]
    no_quotes: bool,
    /// In folders, read only the files that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// In folders, read hidden files and folders too
    #[arg(long)]
    hidden: bool,
    /// The encoding of every file without a byte-order mark or a declared charset, such as latin1 or shift_jis
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Skip and report malformed records or rows, and damaged shards, rather than fail
    #[arg(long)]
    pub skip_invalid: bool,
}

impl DocumentArgs {
    pub fn options(&self) -> DocumentOptions {
        DocumentOptions {
            lines: self.lines,
            whole: self.whole,
            jsonl: self.jsonl,
            csv: self.csv,
            no_header: self.no_header,
            text_fields: self.text_field.clone(),
            id_field: self.id_field.clone(),
            html: self.html,
            no_quotes: self.no_quotes,
            include: self.include.clone(),
            hidden: self.hidden,
            encoding: self.encoding.clone(),
            skip_invalid: self.skip_invalid,
            on_notice: Some(Arc::new(show_doubt)),
            on_skip: Some(|notice| report(with_flags(&notice))),
            ..DocumentOptions::default()
        }
    }

    /// `index` is no document, though it may lie among them.
    pub fn open(&self, paths: &[PathBuf], index: Option<&PathBuf>) -> Result<Corpus> {
        Corpus::open_without(input::or_stdin(paths), &self.options(), index).map_err(if_invalid)
    }
}

fn show_doubt(notice: Message) {
    if DOUBTS.fetch_add(1, Ordering::Relaxed) < NOTICES_SHOWN {
        console::warn(with_flags(&notice));
    }
}

pub fn fingerprints(
    corpus: Corpus,
    recipe: Recipe,
    width: Width,
    options: &Options,
) -> Result<Fingerprints> {
    corpus.fingerprints(recipe, width, options).map_err(if_invalid)
}

/// Says what the files were understood to be.
pub fn describe(side: &str, census: Option<impl Display>) {
    if let Some(census) = census {
        console::note(format_args!("{side}: {census}"));
    }
}

/// Shows the first few of what may be said of every document, and counts them all.
pub fn report(notice: impl Display) {
    if SKIPS.fetch_add(1, Ordering::Relaxed) < NOTICES_SHOWN {
        console::warn(notice);
    }
}

pub fn summarise(verb: &str) {
    let count = SKIPS.swap(0, Ordering::Relaxed);
    if count > NOTICES_SHOWN {
        console::warn(format_args!("{verb} {} in all", console::count(count, "document")));
    }
    if let more @ 1.. = DOUBTS.swap(0, Ordering::Relaxed).saturating_sub(NOTICES_SHOWN) {
        console::warn(format_args!("{} not shown", console::count(more, "more warning")));
    }
}
