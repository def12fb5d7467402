//! `hamdex clusters`.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::args::recipe_of;
use crate::cli::conditions::Conditions;
use crate::cli::console;
use crate::cli::input;
use crate::cli::output::{Cell, Printer, Style};
use crate::cli::threshold::{Matched, Threshold, pairs_among};
use crate::{AnyId, Options};

/// List the groups of entries that pairs within a radius connect
///
/// Prints group and id. Groups count from 0, and entries without a match are left out.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex clusters pages.hdx --radius 3")]
pub struct Clusters {
    /// The index file
    index: PathBuf,
    #[command(flatten)]
    threshold: Threshold,
    #[command(flatten)]
    matched: Matched,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    style: Style,
}

impl Clusters {
    pub fn run(self, options: &Options) -> Result<()> {
        self.threshold.require()?;
        let view = input::snapshot(&self.index, options)?;
        let radius = self.threshold.radius(view.width(), recipe_of(&view.info()))?;
        self.matched.warn(
            &view.info(),
            view.width(),
            radius,
            pairs_among(view.info().fingerprints),
        );
        let mut printer = Printer::new(self.style);
        view.query()
            .radius(radius)
            .matched(self.matched.count)
            .matching(&self.conditions.filter())
            .stream_clusters(|group, id| print_member(&mut printer, group, &id))?;
        console::clear_progress();
        printer.flush()
    }
}

pub fn print_member(printer: &mut Printer, group: u64, id: &AnyId) -> Result<()> {
    console::clear_progress();
    printer.print(&[("group", Cell::Number(group)), ("id", id.into())])
}
