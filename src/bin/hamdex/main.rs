//! The `hamdex` command.

mod answers;
mod args;
mod commands;
mod console;
mod flags;
mod gate;
mod id_list;
mod input;
mod interrupt;
mod layout;
mod output;
mod place;
mod target;
mod threshold;
mod usage;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// Finds near-duplicate documents, and searches millions of fingerprints by Hamming distance
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Examples:\n  hamdex dedup pages/\n  hamdex load pages.hdx hashes.csv\n  \
                  hamdex query pages.hdx 95252712af93a816 --radius 3"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: args::Global,
}

fn run(Cli { command, global }: Cli) -> Result<()> {
    console::set_quiet(global.quiet);
    interrupt::start()?;
    command.run(global.options().on_progress(console::observe), &global, Cli::command)
}

fn main() -> ExitCode {
    let outcome = run(Cli::parse());
    console::clear_progress();
    layout::summarise("skipped");
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(_) if interrupt::is_raised() => {
            console::error(interrupt::MESSAGE);
            ExitCode::FAILURE
        }
        Err(error) => {
            console::error(format_args!("{error:#}"));
            ExitCode::from(if error.is::<usage::Usage>() { 2 } else { 1 })
        }
    }
}
