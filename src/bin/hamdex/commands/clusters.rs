use std::path::PathBuf;

use anyhow::Result;
use hamdex::{AnyId, Options};

use crate::args::recipe_of;
use crate::console;
use crate::input;
use crate::output::{Cell, Rows, Style};
use crate::threshold::{Threshold, pairs_among, warn_of_chance};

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
    style: Style,
}

impl Clusters {
    pub fn run(self, options: &Options) -> Result<()> {
        self.threshold.require()?;
        let view = input::snapshot(&self.index, options)?;
        let radius = self.threshold.radius(view.width(), recipe_of(&view.info()))?;
        warn_of_chance(view.width(), radius, pairs_among(view.len()));
        print_groups(view.query().radius(radius).clusters()?, self.style)
    }
}

pub fn print_groups(
    groups: impl IntoIterator<Item: IntoIterator<Item = AnyId>>,
    style: Style,
) -> Result<()> {
    console::clear_progress();
    let mut rows = Rows::new(style);
    for (group, members) in (0..).zip(groups) {
        for member in members {
            rows.print(&[("group", Cell::Number(group)), ("id", (&member).into())])?;
        }
    }
    rows.flush()
}
