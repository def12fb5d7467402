//! `hamdex check`.

use std::path::PathBuf;

use anyhow::Result;

use crate::Options;
use crate::cli::console;

/// Verify a whole index; the exit status is 1 if it is damaged
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex check pages.hdx")]
pub struct Check {
    /// The index file
    index: PathBuf,
}

impl Check {
    pub fn run(self, options: &Options) -> Result<()> {
        let entries = console::count(crate::check(&self.index, options)?.entries, "entry");
        console::clear_progress();
        console::note(format_args!("{} is sound: {entries}", self.index.display()));
        Ok(())
    }
}
