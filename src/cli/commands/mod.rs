//! One file for each command.

mod add;
mod backup;
mod check;
mod clusters;
mod compact;
mod compare;
mod completions;
mod dedup;
mod export;
mod filter;
mod hash;
mod histogram;
mod info;
mod load;
mod overlap;
mod pairs;
mod query;
mod remove;
mod update;

use anyhow::Result;
use clap::Subcommand;

use crate::Options;
use crate::cli::args::Global;

#[derive(Subcommand)]
pub enum Command {
    Dedup(dedup::Dedup),
    Overlap(overlap::Overlap),
    Filter(filter::Filter),
    Hash(hash::Hash),
    Compare(compare::Compare),
    Add(add::Add),
    Load(load::Load),
    Query(query::Query),
    Pairs(pairs::Pairs),
    Clusters(clusters::Clusters),
    Histogram(histogram::Histogram),
    Update(update::Update),
    Remove(remove::Remove),
    Export(export::Export),
    Info(info::Describe),
    Check(check::Check),
    Backup(backup::Backup),
    Compact(compact::Compact),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(
        self,
        options: Options,
        global: &Global,
        parser: fn() -> clap::Command,
    ) -> Result<()> {
        match self {
            Self::Dedup(command) => command.run(options),
            Self::Overlap(command) => command.run(options),
            Self::Filter(command) => command.run(options),
            Self::Hash(command) => command.run(&options),
            Self::Compare(command) => command.run(),
            Self::Add(command) => command.run(options),
            Self::Load(command) => command.run(options, global.memory),
            Self::Query(command) => command.run(options, global.memory),
            Self::Pairs(command) => command.run(&options),
            Self::Clusters(command) => command.run(&options),
            Self::Histogram(command) => command.run(&options, global.memory),
            Self::Update(command) => command.run(&options),
            Self::Remove(command) => command.run(&options),
            Self::Export(command) => command.run(&options),
            Self::Info(command) => command.run(&options),
            Self::Check(command) => command.run(&options),
            Self::Backup(command) => command.run(&options),
            Self::Compact(command) => command.run(&options),
            Self::Completions(command) => command.run(parser()),
        }
    }
}
