use std::path::PathBuf;

use anyhow::Result;
use hamdex::{AnyIndex, Options};
use indicatif::HumanBytes;

use crate::cli::{console, input};

/// Give an index's free space back
///
/// Needs room for an eighth of the file meanwhile, and fails while another program is querying the index.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex compact pages.hdx")]
pub struct Compact {
    /// The index file
    index: PathBuf,
}

impl Compact {
    pub fn run(self, options: &Options) -> Result<()> {
        let size = || HumanBytes(input::size(&self.index).unwrap_or(0));
        let before = size();
        AnyIndex::open(&self.index, options)?.compact()?;
        console::clear_progress();
        console::note(format_args!("{} went from {before} to {}", self.index.display(), size()));
        Ok(())
    }
}
