//! `hamdex histogram`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cli::args::recipe_of;
use crate::cli::input;
use crate::cli::output::{Cell, Printer, Style};
use crate::cli::{console, interrupt};
use crate::index::any::AnySnapshot;
use crate::text::Recipe;
use crate::{Options, Width};

const BAR_WIDTH: u64 = 50;

/// Show how far entries are from their nearest neighbours
///
/// Prints distance, count, estimated similarity and a bar. Duplicates make a hump near 0 and
/// unrelated entries another farther out; a good radius lies in the valley between them.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex histogram pages.hdx")]
pub struct Histogram {
    /// The index file
    index: PathBuf,
    /// Look at about this many entries, spread evenly over the ids
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    sample: u64,
    #[command(flatten)]
    style: Style,
}

impl Histogram {
    pub fn run(self, options: &Options, memory: usize) -> Result<()> {
        let view = input::snapshot(&self.index, options)?;
        self.print(view.width(), recipe_of(&view.info()), &self.count(&view, memory)?)
    }

    fn count(&self, view: &AnySnapshot, memory: usize) -> Result<Vec<u64>> {
        ensure!(
            view.len() >= 2,
            "{} needs two entries or more for a histogram",
            self.index.display()
        );
        let total = view.info().fingerprints;
        let query = view.query().k(2).on_progress(console::observe);
        let mut counts = vec![0; view.width().bits() as usize + 1];
        let mut count_neighbours = |sample: &[u8]| {
            let mut latest = None;
            query.stream(sample, |number, hit| {
                // The nearest of all is the entry itself.
                if latest == Some(number) {
                    counts[hit.distance as usize] += 1;
                }
                latest = Some(number);
                anyhow::Ok(())
            })
        };
        let mut sample = Vec::new();
        let mut done = 0;
        for (position, entry) in (0..).zip(view.iter()) {
            let (_, fingerprint) = entry?;
            if position % total.div_ceil(self.sample) == 0 {
                interrupt::check()?;
                sample.extend(fingerprint);
                done += 1;
            }
            if sample.len() >= memory / 32 + (1 << 20) {
                count_neighbours(&std::mem::take(&mut sample))?;
            }
        }
        count_neighbours(&sample)?;
        console::clear_progress();
        console::note(format_args!(
            "distance, count and similarity for {done} of {total} {}",
            if total > view.len() { "fingerprints" } else { "entries" }
        ));
        Ok(counts)
    }

    fn print(&self, width: Width, recipe: Recipe, counts: &[u64]) -> Result<()> {
        let most = counts.iter().copied().max().unwrap_or(1);
        let end = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        let mut printer = Printer::new(self.style);
        for (distance, &count) in (0u32..).zip(&counts[..=end]) {
            let bar = "█".repeat((count * BAR_WIDTH).div_ceil(most) as usize);
            let cells = [
                ("distance", distance.into()),
                ("count", Cell::Number(count)),
                ("similarity", Cell::Fraction(recipe.estimated_similarity(width, distance))),
                ("bar", Cell::Text(&bar)),
            ];
            printer.print(&cells[..if self.style.json { 3 } else { 4 }])?;
        }
        printer.flush()
    }
}
