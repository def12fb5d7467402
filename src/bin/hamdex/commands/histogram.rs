use std::path::PathBuf;

use anyhow::{Result, ensure};
use hamdex::{Fingerprint, Id, Options, Snapshot, estimated_similarity};

use crate::console;
use crate::output::{Cell, Rows, Style};
use crate::typed::with_snapshot;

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
    pub fn run(self, options: &Options) -> Result<()> {
        with_snapshot!(&self.index, options, view => self.print::<F>(&self.count(&view)?))
    }

    fn count<F: Fingerprint, I: Id>(&self, view: &Snapshot<F, I>) -> Result<Vec<u64>> {
        ensure!(
            view.len() >= 2,
            "{} needs two entries or more for a histogram",
            self.index.display()
        );
        let mut sample = Vec::new();
        for (position, entry) in (0..).zip(view) {
            let (_, fingerprint) = entry?;
            if position % view.len().div_ceil(self.sample) == 0 {
                console::check_interrupt()?;
                sample.push(fingerprint);
            }
        }
        let (mut counts, mut done) = (vec![0; F::BITS as usize + 1], 0);
        for queries in sample.chunks(1024) {
            console::check_interrupt()?;
            console::show_progress("searching", done, Some(sample.len() as u64));
            // The nearest of all is the entry itself.
            for neighbour in view.nearest_batch(queries, 2)?.iter().filter_map(|hits| hits.get(1)) {
                counts[neighbour.distance as usize] += 1;
            }
            done += queries.len() as u64;
        }
        console::clear_progress();
        console::note(format_args!(
            "distance, count and similarity for {done} of {} entries",
            view.len()
        ));
        Ok(counts)
    }

    fn print<F: Fingerprint>(&self, counts: &[u64]) -> Result<()> {
        let most = counts.iter().copied().max().unwrap_or(1);
        let end = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        let mut rows = Rows::new(self.style);
        for (distance, &count) in (0u32..).zip(&counts[..=end]) {
            let bar = "█".repeat((count * BAR_WIDTH).div_ceil(most) as usize);
            let cells = [
                ("distance", distance.into()),
                ("count", Cell::Number(count)),
                ("similarity", Cell::Fraction(estimated_similarity::<F>(distance))),
                ("bar", Cell::Text(&bar)),
            ];
            rows.print(&cells[..if self.style.json { 3 } else { 4 }])?;
        }
        rows.flush()
    }
}
