use std::path::PathBuf;

use anyhow::Result;
use hamdex::{AnyId, Options};

use crate::cli::args::recipe_of;
use crate::cli::conditions::Conditions;
use crate::cli::console;
use crate::cli::input;
use crate::cli::output::{Cell, Rows, Style};
use crate::cli::threshold::{Threshold, pairs_among, warn_of_chance};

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
    conditions: Conditions,
    #[command(flatten)]
    style: Style,
}

impl Clusters {
    pub fn run(self, options: &Options) -> Result<()> {
        self.threshold.require()?;
        let view = input::snapshot(&self.index, options)?;
        let radius = self.threshold.radius(view.width(), recipe_of(&view.info()))?;
        warn_of_chance(view.width(), radius, pairs_among(view.info().fingerprints));
        let mut rows = Rows::new(self.style);
        view.query()
            .radius(radius)
            .matching(&self.conditions.filter())
            .stream_clusters(|group, id| print_member(&mut rows, group, &id))?;
        console::clear_progress();
        rows.flush()
    }
}

pub fn print_member(rows: &mut Rows, group: u64, id: &AnyId) -> Result<()> {
    console::clear_progress();
    rows.print(&[("group", Cell::Number(group)), ("id", id.into())])
}
