use std::path::PathBuf;

use anyhow::Result;
use hamdex::{AnyId, AnyIndex, AnySnapshot, Options};

use crate::console;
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
        let view = AnyIndex::open_read_only(&self.index, options)?.snapshot()?;
        let radius = self.threshold.radius(view.width())?;
        print_groups(&find_groups(&view, radius)?, Cell::from, self.style)
    }
}

pub fn find_groups(view: &AnySnapshot, radius: u32) -> Result<Vec<Vec<AnyId>>> {
    warn_of_chance(view.width(), radius, pairs_among(view.len()));
    let groups = view.query().radius(radius).clusters()?;
    console::clear_progress();
    Ok(groups)
}

pub fn print_groups<'a, I>(
    groups: &'a [Vec<I>],
    cell: impl Fn(&'a I) -> Cell<'a>,
    style: Style,
) -> Result<()> {
    let mut rows = Rows::new(style);
    for (group, members) in (0..).zip(groups) {
        for member in members {
            rows.print(&[("group", Cell::Number(group)), ("id", cell(member))])?;
        }
    }
    rows.flush()
}
