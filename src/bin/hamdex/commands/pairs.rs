use std::path::{Path, PathBuf};

use anyhow::Result;
use hamdex::{Fingerprint, Index, Info, Options, Snapshot};

use crate::output::{Rows, Style};
use crate::threshold::{Threshold, pairs_among, warn_of_chance};
use crate::typed::{CliId, with_ids, with_snapshot};

/// List every pair of entries within a radius
///
/// Prints both ids and their distance, each pair once, in no promised order.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hamdex pairs pages.hdx --radius 3\n  \
                        hamdex pairs train.hdx --against test.hdx --similarity 0.9")]
pub struct Pairs {
    /// The index file
    index: PathBuf,
    #[command(flatten)]
    threshold: Threshold,
    /// Pair with the entries of another index, of the same width and recipe
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,
    #[command(flatten)]
    style: Style,
}

impl Pairs {
    pub fn run(self, options: &Options) -> Result<()> {
        self.threshold.require()?;
        with_snapshot!(&self.index, options, view => match &self.against {
            None => self.within(&view),
            Some(other) => self.between(&view, other, options),
        })
    }

    fn within<F: Fingerprint, I: CliId>(&self, view: &Snapshot<F, I>) -> Result<()> {
        let radius = self.threshold.radius::<F>()?;
        warn_of_chance::<F>(radius, pairs_among(view.len()));
        self.print(view.pairs(radius)?)
    }

    fn between<F: Fingerprint, I: CliId>(
        &self,
        view: &Snapshot<F, I>,
        other: &Path,
        options: &Options,
    ) -> Result<()> {
        let radius = self.threshold.radius::<F>()?;
        with_ids!(Info::read(other)?.ids, J => {
            let other = Index::<F, J>::open_read_only_with(other, options)?.snapshot()?;
            warn_of_chance::<F>(radius, view.len() as f64 * other.len() as f64);
            self.print(view.pairs_against(&other, radius)?)
        })
    }

    fn print<I: CliId, J: CliId>(&self, pairs: hamdex::Pairs<I, J>) -> Result<()> {
        let mut rows = Rows::new(self.style);
        for pair in pairs {
            let pair = pair?;
            rows.print(&[
                ("a", pair.a.cell()),
                ("b", pair.b.cell()),
                ("distance", pair.distance.into()),
            ])?;
        }
        rows.flush()
    }
}
