//! `hamdex compact`.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;

use crate::cli::{console, input};
use crate::{AnyIndex, Options};

/// Merge an index's segments, give its free space back, and upgrade an older format
///
/// Needs room for a second copy of the index meanwhile, and fails while another program is querying the index.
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
        AnyIndex::open_with(&self.index, options)?.compact()?;
        console::clear_progress();
        console::note(format_args!("{} went from {before} to {}", self.index.display(), size()));
        Ok(())
    }
}
