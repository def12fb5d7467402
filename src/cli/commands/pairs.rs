//! `hamdex pairs`.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::args::recipe_of;
use crate::cli::conditions::Conditions;
use crate::cli::input;
use crate::cli::output::{Printer, Style};
use crate::cli::threshold::{Matched, Threshold, pairs_among};
use crate::{Options, Pair};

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
    #[command(flatten)]
    matched: Matched,
    /// Pair with the entries of another index, of the same width and recipe
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    style: Style,
}

impl Pairs {
    pub fn run(self, options: &Options) -> Result<()> {
        self.threshold.require()?;
        let open = |path: &PathBuf| input::snapshot(path, options);
        let view = open(&self.index)?;
        let radius = self.threshold.radius(view.width(), recipe_of(&view.info()))?;
        let query = view
            .query()
            .radius(radius)
            .matched(self.matched.count)
            .matching(&self.conditions.filter());
        let other = self.against.as_ref().map(open).transpose()?;
        let pairs = match &other {
            None => query.pairs()?,
            Some(other) => query.pairs_against(other)?,
        };
        let comparisons = match &other {
            None => pairs_among(view.info().fingerprints),
            Some(other) => view.info().fingerprints as f64 * other.info().fingerprints as f64,
        };
        self.matched.warn(&view.info(), view.width(), radius, comparisons);
        let mut printer = Printer::new(self.style);
        for pair in pairs {
            let Pair { a, b, distance, .. } = &pair?;
            printer.print(&[("a", a.into()), ("b", b.into()), ("distance", (*distance).into())])?;
        }
        printer.flush()
    }
}
