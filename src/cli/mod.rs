//! The `hamdex` command. It uses only the public API, and is part of the program and of the Python
//! package, but of no Rust user's library.

mod answers;
mod args;
mod cleaning;
mod commands;
mod conditions;
mod console;
mod flags;
mod gate;
mod id_list;
mod input;
mod interrupt;
mod layout;
mod near_lines;
mod output;
mod shown;
mod target;
mod threshold;
mod usage;

use std::ffi::OsString;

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
    let options =
        global.options().on_progress(console::observe).on_merge_failure(console::warn_of_merge);
    command.run(options, &global, Cli::command)
}

fn is_cancellation(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(hamdex::Error::Cancelled))
}

/// Returns the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = run(Cli::parse_from(arguments));
    console::clear_progress();
    layout::summarise("skipped");
    match outcome {
        Ok(()) => 0,
        Err(error) if error.is::<output::Closed>() => 0,
        Err(error) if interrupt::stops_work() || is_cancellation(&error) => {
            console::error(interrupt::message());
            1
        }
        Err(error) => {
            console::error(format_args!("{error:#}"));
            if error.is::<usage::Usage>() { 2 } else { 1 }
        }
    }
}
