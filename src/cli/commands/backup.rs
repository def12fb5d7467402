//! `hamdex backup`.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::console;
use crate::{AnyIndex, Info, Options};

/// Copy an index safely, beside a running writer too
///
/// Writes the latest commit to a new file, which appears whole or not at all.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex backup pages.hdx monday.hdx")]
pub struct Backup {
    /// The index file
    index: PathBuf,
    /// The file to create
    copy: PathBuf,
}

impl Backup {
    pub fn run(self, options: &Options) -> Result<()> {
        AnyIndex::open_read_only_with(&self.index, options)?.backup(&self.copy)?;
        console::clear_progress();
        let entries = console::count(Info::read(&self.copy)?.entries, "entry");
        console::note(format_args!("{} has {entries}", self.copy.display()));
        Ok(())
    }
}
