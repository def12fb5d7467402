//! `hamdex dedup`.

use std::path::PathBuf;

use anyhow::Result;

use super::clusters::print_member;
use crate::cli::args::{RecipeArgs, bits_parser};
use crate::cli::cleaning::{Cleaning, failed};
use crate::cli::console;
use crate::cli::layout::{self, DocumentArgs};
use crate::cli::output::{self, Printer, Style};
use crate::cli::threshold::{Threshold, note_spared, pairs_among, warn_of_chance};
use crate::cli::usage::usage;
use crate::dedup::{Decisions, Prefer};
use crate::documents::{Cleaner, Report};
use crate::text::By;
use crate::{Options, Width};

/// Find near-duplicate documents, and write a corpus without them; needs no index
///
/// A document is removed only once it is verified to share at least 70% of its word 3-grams, or
/// --jaccard, with one that is kept. That must hold for each value of a record too, and texts of under
/// 100 words must have the same numbers and signs. Without --output it prints group and id, the kept
/// document first. The documents of --against count as kept. They are compared whole; to find one inside
/// a longer document, use overlap.
///
/// --radius and --similarity select SimHash instead, of 128 bits unless --bits says otherwise. A
/// document is then removed if it lies within the radius of a kept one, and nothing is verified.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("earlier").args(["against", "seen"]).multiple(true))]
#[command(mut_arg("output", |output| output.conflicts_with("json")))]
#[command(after_help = "Examples:\n  hamdex dedup pages/\n  \
                        hamdex dedup corpus.jsonl --output unique.jsonl --report review.html\n  \
                        hamdex dedup shards/ --output clean/ --jaccard 0.9 --prefer longest\n  \
                        hamdex dedup week7.parquet --seen crawl.hdx --batch week7 --output clean.parquet")]
pub struct Dedup {
    #[command(flatten)]
    cleaning: Cleaning,
    #[command(flatten)]
    threshold: Threshold,
    /// Let the n-grams of the whole texts alone decide, whatever their values, numbers and signs; for logs, and lists of sentences
    #[arg(long)]
    loose: bool,
    /// Write id, kept and similarity for each removed document; as JSON Lines with --json or a name in .jsonl
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
    /// Which of two duplicates is kept: first, longest, max:FIELD or min:FIELD [default: first]
    #[arg(long, value_name = "ORDER")]
    prefer: Option<Prefer>,
    /// Count the documents that this index remembers as kept
    #[arg(long, value_name = "INDEX")]
    seen: Option<PathBuf>,
    /// Remember the kept documents in that index, with their texts, under this name; a name that it has already is a repeat
    #[arg(long, value_name = "NAME", requires = "seen")]
    batch: Option<String>,
    /// Compare the input with the reference and --seen alone, not with itself
    #[arg(long, requires = "earlier")]
    against_only: bool,
    /// The width of the fingerprints: a multiple of 8 from 32 to 4096
    #[arg(long, value_parser = bits_parser())]
    bits: Option<Width>,
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    layout: DocumentArgs,
}

impl Dedup {
    pub fn run(self, options: Options) -> Result<()> {
        let options = options.on_progress(console::observe_to_commit);
        let cleaner = self.cleaning.cleaner(&self.layout);
        let report = match self.threshold.is_estimate() {
            true => self.estimate(&cleaner, &options)?,
            false => self.verify(cleaner, &options)?,
        };
        let groups = report.decisions.groups();
        let is_stdout_free = self.cleaning.output.is_none()
            && !self.cleaning.takes_stdout()
            && !self.audit.as_deref().is_some_and(output::is_stdout);
        if is_stdout_free {
            let mut printer = Printer::new(self.style);
            for (group, members) in (0..).zip(&groups) {
                for &member in members {
                    print_member(&mut printer, group, &report.id(member)?)?;
                }
            }
            printer.flush()?;
        }
        self.summarise(&report, groups.len());
        Ok(())
    }

    fn verify(&self, mut cleaner: Cleaner, options: &Options) -> Result<Report> {
        if self.recipe.names_simhash() || self.bits.is_some() && !self.recipe.is_named() {
            return Err(usage(
                "--bits, --language and any --recipe but shingles are for SimHash, which verifies nothing; \
                 leave them out, or choose it with --radius or --similarity, such as --similarity 0.94",
            ));
        }
        let units = self.recipe.units()?.unwrap_or((By::Words, 3));
        let mut method =
            self.threshold.verified(units, self.loose)?.against_only(self.against_only);
        if let Some(index) = &self.seen {
            method = method.seen(index);
        }
        if let Some(name) = &self.batch {
            method = method.batch(name);
        }
        if let Some(width) = self.bits {
            method = method.width(width);
        }
        if let Some(order) = &self.prefer {
            method = method.prefer(order.clone());
        }
        if let Some(path) = &self.audit {
            cleaner = cleaner.audit(path, self.style.json);
        }
        cleaner.dedup(&method.options(options)).map_err(failed)
    }

    fn estimate(&self, cleaner: &Cleaner, options: &Options) -> Result<Report> {
        if self.recipe.units()?.is_some()
            || self.loose
            || self.prefer.is_some()
            || self.audit.is_some()
            || self.seen.is_some()
            || self.cleaning.report.is_some()
            || !self.cleaning.against.is_empty()
        {
            return Err(usage(MIXED));
        }
        let width = self.bits.map_or_else(|| Width::new(128), Ok)?;
        let recipe = self.recipe.resolve(None)?;
        let radius = self.threshold.radius(width, recipe)?;
        let report = cleaner.dedup_within_radius(recipe, width, radius, options).map_err(failed)?;
        let Decisions { leaders, skipped, .. } = &report.decisions;
        warn_of_chance(width, radius, pairs_among((leaders.len() - skipped) as u64));
        if self.cleaning.output.is_some() {
            console::warn(
                "SimHash is an estimate, and nothing was verified, so distinct documents may be \
                 gone; --jaccard in place of these flags proves each removal",
            );
        }
        Ok(report)
    }

    fn summarise(&self, report: &Report, groups: usize) {
        let Report { decisions, is_verified, input, reference, .. } = report;
        let Decisions { leaders, skipped, capped, spared, .. } = decisions;
        let read = leaders.len();
        let removed = decisions.removed().count();
        let count = |number: usize, noun| console::count(number as u64, noun);
        console::clear_progress();
        layout::summarise("skipped");
        layout::describe("input", Some(input));
        layout::describe("reference", reference.as_ref());
        console::note(format_args!(
            "{}: {} in {}",
            count(read - skipped, "document"),
            count(removed, "duplicate"),
            count(groups, "group")
        ));
        let capped =
            if *is_verified { format!("; candidates capped for {capped}") } else { String::new() };
        console::note(format_args!(
            "read {read}, kept {}, removed {removed}; skipped {skipped}, which are kept{capped}",
            read - removed
        ));
        if *is_verified && removed > 0 {
            note_similarities(decisions);
        }
        note_spared(*spared as u64, "document");
        if let Some((index, batch)) = self.seen.as_ref().zip(self.batch.as_ref()) {
            console::note(format_args!(
                "{} remembers what is kept as the batch {batch:?}",
                index.display()
            ));
        }
        if read == 1
            && !self.layout.whole
            && self.cleaning.against.is_empty()
            && self.seen.is_none()
        {
            console::warn(
                "the input was one document; to compare its parts, pass --lines or --jsonl, or --csv",
            );
        }
    }
}

/// Says how many of the removed lie in each tenth of similarity.
fn note_similarities(decisions: &Decisions) {
    let mut tenths = [0; 11];
    for removed in decisions.removed() {
        tenths[(decisions.similarities[removed] * 10.0) as usize] += 1;
    }
    let describe = |(tenth, count)| match tenth {
        10 => format!("{count} at 1"),
        _ => format!("{count} from 0.{tenth}"),
    };
    let from_lowest = tenths.into_iter().enumerate().skip_while(|&(_, count)| count == 0);
    let counts = Vec::from_iter(from_lowest.map(describe)).join(", ");
    console::note(format_args!("similarity of the removed: {counts}"));
}

const MIXED: &str = "--radius and --similarity select SimHash, which does not go with --jaccard, --by, \
                     --ngram, --recipe shingles, --loose, --prefer, --against, --seen, --audit or --report";
