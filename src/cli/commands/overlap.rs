//! `hamdex overlap`.

use anyhow::{Result, anyhow};

use crate::cli::cleaning::{Cleaning, failed};
use crate::cli::console;
use crate::cli::layout::{self, DocumentArgs};
use crate::cli::output::{Cell, Closed, Printer, Style};
use crate::documents::OverlapReport;
use crate::overlap::{self, Counts, Passage};
use crate::text::By;
use crate::{AnyId, Error, Options};

/// Find the documents that contain a reference text, such as a benchmark's question
///
/// A document matches if it has at least half of a reference's word 5-grams, or --coverage, and at
/// least 9 of them or all. Each value of a record is a reference too. Paraphrases are not found. Prints
/// id, reference, coverage, and the start and end of the passage in characters.
///
/// --output keeps the documents without a match. Text that cannot be read is an error, or with
/// --skip-invalid is left out.
#[derive(clap::Args)]
#[command(mut_arg("against", |against| against.required(true)))]
#[command(after_help = "Examples:\n  \
    hamdex overlap train/ --against test.jsonl --against-field question --output clean/\n  \
    hamdex overlap code.parquet --against problems.jsonl --by symbols --report review.html")]
pub struct Overlap {
    #[command(flatten)]
    cleaning: Cleaning,
    /// The least share of a reference's n-grams that a document must have
    #[arg(long, value_name = "SHARE", default_value = "0.5")]
    coverage: f64,
    /// words, or for code symbols
    #[arg(long, value_name = "UNIT", default_value = "words")]
    by: By,
    /// The words in an n-gram, from 1 to 32
    #[arg(long, value_name = "N", default_value = "5")]
    ngram: u32,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: DocumentArgs,
}

impl Overlap {
    pub fn run(self, options: Options) -> Result<()> {
        let method = overlap::Overlap::new().coverage(self.coverage).by(self.by).ngram(self.ngram);
        let method = method.options(&options.on_progress(console::observe_to_commit));
        let mut printer = (!self.cleaning.takes_stdout()).then(|| Printer::new(self.style));
        let has_outputs = self.cleaning.outputs().next().is_some();
        // The library knows only that the callback has cancelled, so its error waits here.
        let mut failure = None;
        let print = |id: &AnyId, reference: &AnyId, passage: &Passage| {
            let Some(printer) = &mut printer else { return Ok(()) };
            // The matches are the record of what is removed, so they are out before any output is.
            print_match(printer, id, reference, passage, has_outputs).map_err(|error| {
                failure = Some(error);
                Error::Cancelled
            })
        };
        let outcome = self.cleaning.cleaner(&self.layout).overlap_report(&method, print);
        match failure {
            Some(error) if has_outputs && error.is::<Closed>() => {
                Err(anyhow!("{error}, so nothing was written"))
            }
            Some(error) => Err(error),
            None => {
                printer.iter_mut().try_for_each(Printer::flush)?;
                outcome.map(|report| self.summarise(&report)).map_err(failed)
            }
        }
    }

    fn summarise(&self, OverlapReport { counts, input, reference, .. }: &OverlapReport) {
        let Counts { texts, matched, references, found, too_short, too_common, .. } = *counts;
        let count = |number: usize, noun| console::count(number as u64, noun);
        console::clear_progress();
        layout::summarise("skipped");
        layout::describe("input", Some(input));
        layout::describe("reference", Some(reference));
        console::note(format_args!(
            "{matched} of {} matched; found {found} of {}",
            count(texts, "document"),
            count(references, "reference")
        ));
        if too_short > 0 {
            console::warn(format_args!(
                "{} of under 8 words can match only a document that has nothing else",
                count(too_short, "reference")
            ));
        }
        if counts.with_short_value > 0 {
            console::warn(format_args!(
                "in {} the first field has a value of under 8 words, which is found only with the rest of its record",
                count(counts.with_short_value, "reference")
            ));
        }
        if too_common > 0 {
            console::note(format_args!(
                "{} with fewer than 4 n-grams besides common ones can match only where they occur whole",
                count(too_common, "reference")
            ));
        }
    }
}

fn print_match(
    printer: &mut Printer,
    id: &AnyId,
    reference: &AnyId,
    passage: &Passage,
    must_flush: bool,
) -> Result<()> {
    printer.print(&[
        ("id", id.into()),
        ("reference", reference.into()),
        ("coverage", Cell::FineFraction(passage.coverage)),
        ("start", Cell::Number(passage.start as u64)),
        ("end", Cell::Number(passage.end as u64)),
    ])?;
    if must_flush { printer.flush() } else { Ok(()) }
}
