use std::path::PathBuf;

use anyhow::Result;
use hamdex::{Index, Info, Options};
use indicatif::HumanBytes;

use crate::typed::{with_ids, with_width};
use crate::{console, input};

/// Give an index's free space back
///
/// Needs room for a second copy meanwhile, and fails while another program is querying the index.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex compact pages.hdx")]
pub struct Compact {
    /// The index file
    index: PathBuf,
}

impl Compact {
    pub fn run(self, options: &Options) -> Result<()> {
        let size = || HumanBytes(input::size(&self.index).unwrap_or(0));
        let (info, before) = (Info::read(&self.index)?, size());
        with_width!(info.bits, F => with_ids!(info.ids, I => Index::<F, I>::open_with(&self.index, options)?.compact()?));
        console::clear_progress();
        console::note(format_args!("{} went from {before} to {}", self.index.display(), size()));
        Ok(())
    }
}
