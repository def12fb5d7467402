//! `hamdex completions`.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

use crate::cli::output;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hamdex completions bash > ~/.local/share/bash-completion/completions/hamdex"
)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut parser: clap::Command) -> Result<()> {
        // The generator panics on a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut parser, "hamdex", &mut script);
        std::io::stdout().write_all(&script).map_err(output::failed)
    }
}
