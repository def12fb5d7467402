//! The `hamdex` command: arguments in, and printed results out. The program and the Python package
//! both enter at [`run_command`].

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
mod removed_lines;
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
    matches!(error.downcast_ref(), Some(crate::Error::Cancelled))
}

/// Runs the `hamdex` command with these arguments, of which the first is the program's name, and returns
/// its exit status. It acts as the whole process: it prints, handles Ctrl-C, and may exit.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pages.hdx");
/// # drop(hamdex::Index::<u64>::create(&path)?);
/// assert_eq!(hamdex::run_command(["hamdex".into(), "check".into(), path.into()]), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run_command(arguments: impl IntoIterator<Item = OsString>) -> u8 {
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
            console::error(flags::error_with_flags(&error));
            if error.is::<usage::Usage>() { 2 } else { 1 }
        }
    }
}
