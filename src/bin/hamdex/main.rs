//! The `hamdex` command.

mod args;
mod commands;
mod console;
mod documents;
mod input;
mod output;
mod target;
mod threshold;
mod typed;

use std::process::ExitCode;

use clap::Parser;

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

fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let outcome = console::start(&global).and_then(|()| command.run(global.options()));
    console::clear_progress();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(_) if console::is_interrupted() => {
            console::error("interrupted; nothing was left half done");
            ExitCode::FAILURE
        }
        Err(error) => {
            console::error(format_args!("{error:#}"));
            ExitCode::from(if error.is::<args::Usage>() { 2 } else { 1 })
        }
    }
}
